# An OpenTelemetry Collector between `slotscope push` and a store that takes Prometheus remote write.
receivers:
  otlp:
    protocols:
      http:
        endpoint: 127.0.0.1:4318
      grpc:
        endpoint: 127.0.0.1:4317

exporters:
  prometheusremotewrite:
    endpoint: ${env:REMOTE_WRITE_URL}
    # slotscope sends the final names.
    add_metric_suffixes: false

service:
  pipelines:
    metrics:
      receivers: [otlp]
      exporters: [prometheusremotewrite]
