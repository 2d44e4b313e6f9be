# New pods refuse an older schema, so they restart until this is done while the old ones serve.
apiVersion: batch/v1
kind: Job
metadata:
  name: fanline-migrate
  labels: {app.kubernetes.io/name: fanline-migrate}
spec:
  backoffLimit: 8
  ttlSecondsAfterFinished: 600 # a Job cannot be edited, so it makes way for the next release's
  template:
    metadata:
      labels: {app.kubernetes.io/name: fanline-migrate}
    spec:
      restartPolicy: Never
      containers:
        - name: fanline
          command: [fanline, migrate]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 128Mi}
