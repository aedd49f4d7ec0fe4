# No pod that is in use can be evicted. maxUnavailable would need a controller with a scale, which these pods lack.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: servers-in-use, namespace: games}
spec:
  minAvailable: 1000000
  selector:
    matchLabels: {fleet-discovery/in-use: "true"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: discovery, namespace: fleet}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: discovery}
