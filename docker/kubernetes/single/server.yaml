apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fpd
spec:
  serviceName: fpd-replicas
  replicas: 1
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: fpd-server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fpd-server}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # They would define conflicting FPD_ variables.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: fpd
          env:
            - {name: FPD_SECRETS, value: /secrets}
            - {name: FPD_HTTP, value: "0.0.0.0:8080"}
            - name: FPD_THREADS
              valueFrom:
                resourceFieldRef: {resource: limits.cpu}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: https, containerPort: 8080}
          startupProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 2
            failureThreshold: 150
          # The health check fails while the disk is full, which a restart would not fix.
          livenessProbe:
            tcpSocket: {port: grpc}
          readinessProbe:
            exec: {command: [fpd-server, health]}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: fpd, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    # Block storage: SQLite's write-ahead log does not work on a network filesystem.
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
