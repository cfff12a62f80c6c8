# Environments spread over replicas, behind HAProxy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fpd
resources: [../single, proxy.yaml]
replicas:
  - {name: fpd, count: 3}  # As many as replicas.cfg lists.
patches:
  - path: server.yaml
  - target: {kind: Service, name: fpd}
    patch: |
      - {op: replace, path: /spec/selector, value: {app.kubernetes.io/name: fpd-proxy}}
configMapGenerator:
  # Under a fixed name a change reaches the running pods, and restarts none.
  - name: fpd-routing
    files: [environments.map, haproxy.cfg, replicas.cfg, proxy.sh]
    options: {disableNameSuffixHash: true}
