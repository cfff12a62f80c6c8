apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fpd
spec:
  template:
    spec:
      containers:
        - name: server
          env:
            - {name: FPD_MAP, value: /routing/environments.map}
            - name: FPD_REPLICA
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          volumeMounts:
            - {name: routing, mountPath: /routing, readOnly: true}
      volumes:
        - name: routing
          configMap: {name: fpd-routing}
