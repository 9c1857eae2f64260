apiVersion: 1
datasources:
  - name: slotscope
    type: prometheus
    access: proxy
    # Grafana reads this from its own environment.
    url: $PROMETHEUS_URL
