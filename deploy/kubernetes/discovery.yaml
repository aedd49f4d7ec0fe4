apiVersion: apps/v1
kind: Deployment
metadata: {name: discovery, namespace: fleet}
spec:
  replicas: 2
  selector:
    matchLabels: {app: discovery}
  template:
    metadata:
      labels: {app: discovery}
    spec:
      serviceAccountName: discovery
      enableServiceLinks: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: discovery}}
      containers:
        - name: discovery
          image: fleet-discovery
          args: [--config, /etc/fleet/discovery.json, --store, "redis://discovery-redis:6379", --log-format, json]
          env:
            - name: FLEET_REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: discovery-redis, key: redis-password}}
            # Where an ingress may call from, so that each player has a rate limit of their own. Narrow it if you can.
            - {name: FLEET_TRUSTED_PROXY, value: "10.0.0.0/8,100.64.0.0/10,172.16.0.0/12,192.168.0.0/16,fc00::/7"}
          ports: [{name: http, containerPort: 9350}]
          # /health fails while Redis is away, which a restart would only make worse: instances put its data back.
          readinessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: http}}
          lifecycle: {preStop: {sleep: {seconds: 5}}} # Until the ingress has stopped sending it calls.
          resources: {requests: {cpu: 250m, memory: 256Mi}}
          securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts: [{name: config, mountPath: /etc/fleet}]
      volumes:
        - name: config
          configMap: {name: discovery}
---
apiVersion: v1
kind: Service
metadata: {name: discovery, namespace: fleet}
spec:
  selector: {app: discovery}
  ports: [{name: http, port: 9350}]
