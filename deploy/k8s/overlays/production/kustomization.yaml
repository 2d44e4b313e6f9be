# Fanline on a Postgres and a Redis that you run elsewhere. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fanline
resources:
  - ../../base
  - network.yaml
components:
  - ../../autoscaling/keda # or ../../autoscaling/hpa
patches:
  - path: standbys.yaml
images:
  - name: fanline
    newName: registry.example.com/fanline
    newTag: dev
replicas:
  - {name: fanline-api, count: 3}
configMapGenerator:
  - name: fanline
    behavior: merge
    literals:
      - FANLINE_LARGE_ABOVE=20000
      - FANLINE_PULL_ABOVE=100000
      - FANLINE_PUSH_BELOW=80000
