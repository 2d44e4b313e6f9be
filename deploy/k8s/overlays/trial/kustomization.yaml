# Fanline with one Postgres and one Redis of its own, neither replicated nor backed up. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fanline
resources:
  - ../../base
  - postgres.yaml
  - redis.yaml
  - network.yaml
images:
  - name: fanline
    newTag: dev
replicas:
  - {name: fanline-api, count: 1}
  - {name: fanline-scheduler, count: 1}
patches:
  - target: {kind: Deployment, name: fanline-api|fanline-worker}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 100m}
