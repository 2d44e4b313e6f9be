# Fanline's pods may use DNS and be scraped. Every other connection needs a policy of its own;
# the overlays add the way to Postgres and Redis.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fanline
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: fanline}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {fanline/monitoring: "true"}
      ports: [{port: admin}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to: # OTLP over HTTP
        - namespaceSelector:
            matchLabels: {fanline/monitoring: "true"}
      ports: [{port: 4318}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fanline-clients
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: fanline-api}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {fanline/client: "true"}
      ports: [{port: http}]
