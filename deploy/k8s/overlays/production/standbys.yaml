# If the Secret lists Postgres hot standbys, they take the API's heavy reads. See docs/backends.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fanline-api
spec:
  template:
    spec:
      containers:
        - name: fanline
          env:
            - name: FANLINE_POSTGRES_REPLICA_URLS
              valueFrom: {secretKeyRef: {name: fanline, key: postgres-replica-urls, optional: true}}
