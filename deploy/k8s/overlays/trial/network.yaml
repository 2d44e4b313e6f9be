apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fanline-to-stores
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: fanline}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: store}
      ports: [{port: 5432}, {port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stores
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: store}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: fanline}
      ports: [{port: store}]
