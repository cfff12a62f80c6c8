# One server. It needs the secret `fpd`, made of the files that `fpd-server init` writes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fpd
resources: [namespace.yaml, server.yaml, services.yaml]
images:
  - {name: fpd, newName: fpd, newTag: 0.1.0}
