# A fixed host port means one of these servers to a node. For more, add a StatefulSet for each further port.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: game
spec:
  serviceName: game
  replicas: 3
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete} # Retire a server and let its match end before its pod is replaced.
  selector:
    matchLabels: {app: game}
  template:
    metadata:
      labels: {app: game}
    spec:
      terminationGracePeriodSeconds: 180
      # A service named "fleet" would otherwise set FLEET_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      containers:
        - name: game
          image: fleet-example:0.1.0
          env:
            - {name: FLEET_DISCOVERY, value: "http://discovery:9350"}
            - {name: FLEET_PORT, value: "7777"}
            - {name: FLEET_GAME_VERSION, value: "0.1.0"}
            - {name: FLEET_STATUS_LISTEN, value: "0.0.0.0:9360"}
            - name: FLEET_SERVER_ID
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: FLEET_ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            - name: FLEET_TOKEN
              valueFrom: {secretKeyRef: {name: fleet-secrets, key: agent-token}}
          ports:
            - {name: game, containerPort: 7777, hostPort: 7777, protocol: UDP}
            - {name: status, containerPort: 9360}
          livenessProbe: {httpGet: {path: /healthz, port: status}}
          readinessProbe: {httpGet: {path: /readyz, port: status}, periodSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 32Mi}}
          securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
