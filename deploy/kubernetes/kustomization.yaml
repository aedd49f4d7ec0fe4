# See docs/kubernetes.md: add a token to discovery.json, write secrets.env, and name your registry and your host.
resources: [namespaces.yaml, access.yaml, budget.yaml, redis.yaml, discovery.yaml, ingress.yaml]

images:
  - {name: fleet-discovery, newName: fleet-discovery, newTag: 0.2.0}

configMapGenerator:
  - name: discovery
    namespace: fleet
    files: [discovery.json]
    options: {disableNameSuffixHash: true} # Discovery reads it again by itself.

secretGenerator:
  - name: discovery-redis
    namespace: fleet
    envs: [secrets.env]
