global:
  scrape_interval: 30s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: slotscope
    static_configs:
      - targets: ["slotscope:9770"]
