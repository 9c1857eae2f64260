# From this folder: SLOTSCOPE_TOKEN=choose-one docker compose up --build
# Grafana is then on http://localhost:3000 and slotscope on http://localhost:9770, whose password is the token.
services:
  slotscope:
    build: { context: ../.., dockerfile: examples/compose/Dockerfile, target: slotscope }
    environment:
      SLOTSCOPE_TOKEN: ${SLOTSCOPE_TOKEN:?choose a token for uploads and pages}
    ports: ["127.0.0.1:9770:9770"]
    volumes: ["slotscope:/data"]

  prometheus:
    build: { context: ../.., dockerfile: examples/compose/Dockerfile, target: prometheus }
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=100d
    volumes: ["prometheus:/prometheus"]

  grafana:
    build: { context: ../.., dockerfile: examples/compose/Dockerfile, target: grafana }
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    ports: ["127.0.0.1:3000:3000"]

volumes:
  slotscope:
  prometheus:
