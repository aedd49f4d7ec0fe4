apiVersion: v1
kind: Namespace
metadata:
  name: fleet
---
# Apart from Discovery's, since whoever may deploy can read every secret that is beside the games.
apiVersion: v1
kind: Namespace
metadata:
  name: games
  labels:
    pod-security.kubernetes.io/enforce: privileged # The other levels forbid host ports.
