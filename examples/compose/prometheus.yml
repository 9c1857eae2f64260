global:
  scrape_interval: 30s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: slotscope
    # With a name, Prometheus is the same scraper to slotscope whatever its address.
    params:
      scraper: [prometheus]
    authorization:
      credentials_file: /run/secrets/read_token
    static_configs:
      - targets: ["slotscope:9770"]
