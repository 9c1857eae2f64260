# From this folder: SLOTSCOPE_TOKEN=choose-one SLOTSCOPE_READ_TOKEN=choose-another docker compose up --build
# Grafana is then on http://localhost:3000 and slotscope on http://localhost:9770, whose password is either token.
services:
  slotscope:
    build: { context: ../.., dockerfile: examples/compose/Dockerfile, target: slotscope }
    environment:
      SLOTSCOPE_TOKEN: ${SLOTSCOPE_TOKEN:?choose a token for uploads}
      SLOTSCOPE_READ_TOKEN: ${SLOTSCOPE_READ_TOKEN:?choose a token for Prometheus and the pages}
    ports: ["127.0.0.1:9770:9770"]
    volumes: ["slotscope:/data"]

  prometheus:
    build: { context: ../.., dockerfile: examples/compose/Dockerfile, target: prometheus }
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=100d
    secrets: [read_token]
    volumes: ["prometheus:/prometheus"]

  grafana:
    build: { context: ../.., dockerfile: examples/compose/Dockerfile, target: grafana }
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    ports: ["127.0.0.1:3000:3000"]

secrets:
  read_token:
    environment: SLOTSCOPE_READ_TOKEN

volumes:
  slotscope:
  prometheus:
