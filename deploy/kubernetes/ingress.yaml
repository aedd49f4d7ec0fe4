# For your backend, fleetctl and the server list. The games' pods use the service.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: discovery
  namespace: fleet
  annotations:
    # An allocation may wait for 60 s, and logs are streams. Traefik needs neither of these.
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
spec:
  tls: [{hosts: [discovery.example.com], secretName: discovery-tls}]
  rules:
    - host: discovery.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: discovery, port: {name: http}}}}
