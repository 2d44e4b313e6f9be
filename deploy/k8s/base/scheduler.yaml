apiVersion: apps/v1
kind: Deployment
metadata:
  name: fanline-scheduler
  labels: {app.kubernetes.io/name: fanline-scheduler}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fanline-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fanline-scheduler}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: fanline-scheduler}
      containers:
        - name: fanline
          command: [scheduler]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}
          env:
            - {name: GOMEMLIMIT, value: 200MiB}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fanline-scheduler
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: fanline-scheduler}
