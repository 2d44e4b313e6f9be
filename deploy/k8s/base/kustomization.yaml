apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# namespace.yaml is applied by itself, or `kubectl delete -k` would take the Secret and any volumes with it.
resources:
  - migrate.yaml
  - api.yaml
  - worker.yaml
  - scheduler.yaml
  - network.yaml
labels:
  - pairs: {app.kubernetes.io/part-of: fanline}
    includeTemplates: true
patches:
  - path: every-pod.yaml
    target: {kind: Deployment|Job}
  - path: every-service.yaml
    target: {kind: Deployment}
# Its name carries a hash of its content, so changing a setting rolls the pods.
configMapGenerator:
  - name: fanline
    literals:
      - FANLINE_LISTEN=:8080
      - FANLINE_ADMIN_LISTEN=:9090
