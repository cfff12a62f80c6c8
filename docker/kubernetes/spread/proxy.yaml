apiVersion: apps/v1
kind: Deployment
metadata:
  name: fpd-proxy
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fpd-proxy}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fpd-proxy}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 99
        runAsGroup: 99
        fsGroup: 99
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: proxy
          image: haproxy:2.6
          command: [bash, /routing/proxy.sh]
          env:
            - {name: FPD_LISTEN, value: "0.0.0.0:50051"}
            - {name: FPD_SECRETS, value: /secrets}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: grpc, containerPort: 50051}
          livenessProbe:
            tcpSocket: {port: grpc}
          readinessProbe:
            tcpSocket: {port: grpc}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: routing, mountPath: /routing, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: routing
          configMap: {name: fpd-routing}
        - name: secrets
          secret:
            secretName: fpd
            defaultMode: 0440
            items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
