FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock README.md ./
COPY src src
COPY dashboards dashboards
RUN cargo install --locked --path . --root /usr/local && slotscope dashboards /etc/slotscope

FROM prom/prometheus:v3.5.0 AS prometheus
COPY examples/compose/prometheus.yml /etc/prometheus/
COPY --from=build /etc/slotscope/alerts.yml /etc/prometheus/

FROM grafana/grafana:12.1.0 AS grafana
COPY --from=build /etc/slotscope/dashboards /etc/slotscope/dashboards
COPY --from=build /etc/slotscope/provisioning /etc/grafana/provisioning

FROM debian:bookworm-slim AS slotscope
COPY --from=build /usr/local/bin/slotscope /usr/local/bin/
RUN install -d -o nobody /data
USER nobody
EXPOSE 9770
ENTRYPOINT ["slotscope"]
CMD ["serve", "--listen", "0.0.0.0:9770", "--data-dir", "/data"]
