# A patch on the three services.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-service
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    spec:
      terminationGracePeriodSeconds: 30 # requests get 20 s to finish, and jobs 10 s
      containers:
        - name: fanline
          envFrom:
            - configMapRef: {name: fanline}
          env:
            - name: FANLINE_REDIS_URL
              valueFrom: {secretKeyRef: {name: fanline, key: redis-url}}
            - name: FANLINE_QUEUE_REDIS_URL
              valueFrom: {secretKeyRef: {name: fanline, key: queue-redis-url, optional: true}}
          ports:
            - {name: admin, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe: # depends on nothing, so an outage restarts no pod
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe: # needs Postgres but not Redis
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
