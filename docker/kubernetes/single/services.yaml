# What plants connect to.
apiVersion: v1
kind: Service
metadata:
  name: fpd
spec:
  selector: {app.kubernetes.io/name: fpd-server}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
# Each replica by name, also while it is unhealthy, so that an admin can reach it to free disk space.
apiVersion: v1
kind: Service
metadata:
  name: fpd-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: fpd-server}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: https, port: 8080, targetPort: https}
