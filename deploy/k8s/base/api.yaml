apiVersion: apps/v1
kind: Deployment
metadata:
  name: fanline-api
  labels: {app.kubernetes.io/name: fanline-api}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fanline-api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fanline-api}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: fanline-api}
      containers:
        - name: fanline
          command: [api]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          env:
            - {name: GOMEMLIMIT, value: 800MiB}
            - name: FANLINE_API_KEYS
              valueFrom: {secretKeyRef: {name: fanline, key: api-keys}}
            - name: FANLINE_TOKEN_SECRETS
              valueFrom: {secretKeyRef: {name: fanline, key: token-secrets, optional: true}}
          ports:
            - {name: http, containerPort: 8080}
          lifecycle:
            preStop: # keep listening until the Service has stopped sending requests here
              sleep: {seconds: 5}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fanline-api
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: fanline-api}
---
apiVersion: v1
kind: Service
metadata:
  name: fanline-api
spec:
  selector: {app.kubernetes.io/name: fanline-api}
  ports:
    - {name: http, port: 80, targetPort: http}
