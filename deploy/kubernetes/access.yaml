apiVersion: v1
kind: ServiceAccount
metadata: {name: discovery, namespace: fleet}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: fleet-discovery, namespace: games}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, create, patch, delete]}
  # For `fleetctl logs`, since a sidecar does not see its game's output.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # It ends every pod's token, so that a pod's spec is not enough to be its server.
  - {apiGroups: [""], resources: [secrets], resourceNames: [fleet-pod-key], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleet-discovery, namespace: games}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleet-discovery}
subjects: [{kind: ServiceAccount, name: discovery, namespace: fleet}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleet-discovery}
rules:
  # For their addresses, and to see a cordon.
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  # The games' namespace owns their pods, so Discovery needs its uid.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [games], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fleet-discovery}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleet-discovery}
subjects: [{kind: ServiceAccount, name: discovery, namespace: fleet}]
