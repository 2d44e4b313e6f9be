# The parts to merge into the configuration of a Prometheus in the cluster.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # Pods, not endpoints: one that is not ready must still be scraped.
  - job_name: fanline
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [fanline]}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: admin, action: keep}
      - {source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name], target_label: job}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}
