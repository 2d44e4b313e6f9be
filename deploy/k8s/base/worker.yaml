apiVersion: apps/v1
kind: Deployment
metadata:
  name: fanline-worker
  labels: {app.kubernetes.io/name: fanline-worker}
spec:
  # No replicas: the autoscaler owns that field.
  selector:
    matchLabels: {app.kubernetes.io/name: fanline-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fanline-worker}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: fanline-worker}
      containers:
        - name: fanline
          command: [worker]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 256Mi}
          env:
            - {name: GOMEMLIMIT, value: 200MiB}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fanline-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: fanline-worker}
