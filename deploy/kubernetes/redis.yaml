apiVersion: apps/v1
kind: StatefulSet
metadata: {name: discovery-redis, namespace: fleet}
spec:
  serviceName: discovery-redis
  selector:
    matchLabels: {app: discovery-redis}
  template:
    metadata:
      labels: {app: discovery-redis}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999}
      containers:
        - name: redis
          image: redis:7
          args: [--appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, $(REDIS_PASSWORD)]
          env:
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: discovery-redis, key: redis-password}}
          ports: [{name: redis, containerPort: 6379}]
          readinessProbe: {tcpSocket: {port: redis}, periodSeconds: 2}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 2Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: discovery-redis, namespace: fleet}
spec:
  selector: {app: discovery-redis}
  ports: [{name: redis, port: 6379}]
