# The game as it would run on Agones. `fleetctl import` makes a deployment of it: see docs/kubernetes.md.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 2
  template:
    metadata:
      labels: {mode: duel}
    spec:
      ports:
        - {name: game, portPolicy: Passthrough}
      lists:
        players: {capacity: 4}
      template:
        spec:
          containers:
            - name: game
              image: node-game:1
              resources: {requests: {cpu: 100m, memory: 96Mi}}
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: arena
spec:
  fleetName: arena
  policy:
    type: Buffer
    buffer: {bufferSize: 2, maxReplicas: 10}
