apiVersion: apps/v1
kind: Deployment
metadata:
  name: discovery
spec:
  replicas: 2
  selector:
    matchLabels: {app: discovery}
  template:
    metadata:
      labels: {app: discovery}
    spec:
      enableServiceLinks: false
      containers:
        - name: discovery
          image: fleet-discovery:0.1.0
          args: [--config, /etc/fleet/discovery.json, --store, "redis://discovery-redis:6379", --log-format, json]
          env:
            - name: FLEET_REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: fleet-secrets, key: redis-password}}
          ports: [{name: http, containerPort: 9350}]
          # /health fails while Redis is away, which a restart would only make worse: instances put its data back.
          readinessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: http}}
          resources: {requests: {cpu: 250m, memory: 256Mi}}
          securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts: [{name: config, mountPath: /etc/fleet}]
      volumes:
        - name: config
          configMap: {name: discovery}
---
apiVersion: v1
kind: Service
metadata:
  name: discovery
spec:
  selector: {app: discovery}
  ports: [{name: http, port: 9350}]
