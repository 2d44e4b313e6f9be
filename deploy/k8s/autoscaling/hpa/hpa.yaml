# For clusters without KEDA. It needs only metrics-server.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: fanline-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: fanline-worker}
  minReplicas: 2
  maxReplicas: 8 # each may open 20 Postgres connections
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
