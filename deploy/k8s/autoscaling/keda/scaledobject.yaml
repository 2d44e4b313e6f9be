# The backlog waits in Postgres and the queues are kept shallow, so their length says little.
# Lag misleads too: a throttled author's posts are late however many workers there are.
# Chunks stay open only when workers are behind, so this adds workers until they stop piling up.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: fanline-worker
spec:
  scaleTargetRef: {name: fanline-worker}
  minReplicaCount: 2
  maxReplicaCount: 8 # each may open 20 Postgres connections
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          policies: [{type: Percent, value: 100, periodSeconds: 60}]
  triggers:
    - type: prometheus
      metricType: Value
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Zero while no worker can reach Redis, which more workers would not cure.
        query: max(avg_over_time(fanline_open_chunks[1m])) * max(fanline_redis_up{job="fanline-worker"})
        threshold: "128" # half of FANLINE_QUEUE_DEPTH
    - type: cpu
      metricType: Utilization
      metadata: {value: "70"}
