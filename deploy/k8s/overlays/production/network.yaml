# These ports on any host. Add `to:` with your servers' addresses, and change the ports if yours differ.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fanline-to-stores
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: fanline}
  policyTypes: [Egress]
  egress:
    - ports:
        - port: 5432 # Postgres and its standbys
        - port: 6432 # PgBouncer
        - port: 6379 # Redis
        - port: 6380 # Redis with TLS
        - port: 26379 # Sentinel
