//! Runs as OTLP metrics: the exposition's names and labels, cumulative, and stamped now.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry_otlp::MetricExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::reader::MetricReader;
use opentelemetry_sdk::metrics::{
    Aggregation, Instrument, InstrumentKind, ManualReader, Pipeline, SdkMeterProvider, Stream, Temporality,
};

use super::destination::{Destination, Otlp, Protocol, setup_error};
use super::resource::{resource, scope};
use crate::metrics::{Identity, Metric, RUN, Series, Value};
use crate::model::Summary;
use crate::push::client::PushError;

pub struct MetricSender {
    destination: Destination,
    exporter: MetricExporter,
}

impl MetricSender {
    pub fn new(otlp: &Otlp) -> Result<Self, PushError> {
        let destination = otlp.destination("metrics")?;
        let builder = MetricExporter::builder().with_temporality(Temporality::Cumulative);
        let exporter = match destination.protocol {
            Protocol::Http => destination.http(builder.with_http())?.build(),
            Protocol::Grpc => destination.grpc(builder.with_tonic()).build(),
        };
        Ok(Self { exporter: exporter.map_err(setup_error)?, destination })
    }

    /// Sends the runs, and returns the receiver's warnings.
    pub async fn send(&self, runs: &[Summary], identity: Identity) -> Result<Vec<String>, PushError> {
        let mut warnings = Vec::new();
        // Each run has a resource of its own, and the exporter sends one resource a request.
        for series in &identity.series(runs) {
            let metrics = collect(series, resource(series.source.run_id, &series.source.labels, identity));
            warnings.extend(self.destination.deliver(async { self.exporter.export(&metrics?).await }).await?);
        }
        Ok(warnings)
    }
}

/// Passes samples through the SDK, which alone can build the exporter's input.
fn collect(
    series: &Series<Summary>,
    resource: Resource,
) -> Result<ResourceMetrics, opentelemetry_sdk::error::OTelSdkError> {
    let reader = SharedReader(Arc::new(ManualReader::builder().with_temporality(Temporality::Cumulative).build()));
    let provider = SdkMeterProvider::builder()
        .with_reader(reader.clone())
        .with_resource(resource)
        .with_view(buckets(series.source))
        .build();
    let meter = provider.meter_with_scope(scope());
    RUN.iter().for_each(|metric| record(&meter, metric, series));
    let mut metrics = ResourceMetrics::default();
    reader.collect(&mut metrics).map(|()| metrics)
}

/// Gives each histogram its bounds, and no minimum or maximum, which the figures do not keep.
fn buckets(run: &Summary) -> impl Fn(&Instrument) -> Option<Stream> + use<> {
    let bounds = |metric: &Metric<Summary>| match (metric.read)(run).first()?.value {
        Value::Histogram(values) => {
            Some((metric.about.name, values.buckets.iter().filter_map(|bucket| bucket.le).collect()))
        }
        Value::Number(_) => None,
    };
    let bounds: HashMap<_, Vec<_>> = RUN.iter().filter_map(bounds).collect();
    move |instrument| {
        let boundaries = bounds.get(instrument.name())?.clone();
        Stream::builder()
            .with_aggregation(Aggregation::ExplicitBucketHistogram { boundaries, record_min_max: false })
            .build()
            .ok()
    }
}

fn record(meter: &Meter, metric: &Metric<Summary>, series: &Series<Summary>) {
    let about = &metric.about;
    let (mut gauge, mut histogram) = (None, None);
    for (labels, value) in metric.samples(series) {
        let attributes: Vec<_> = labels.map(|(name, value)| KeyValue::new(name.to_owned(), value.to_owned())).collect();
        match value {
            Value::Number(number) => gauge
                .get_or_insert_with(|| {
                    meter.f64_gauge(about.name).with_description(about.help).with_unit(about.unit()).build()
                })
                .record(number, &attributes),
            Value::Histogram(values) => {
                let build =
                    || meter.f64_histogram(about.name).with_description(about.help).with_unit(about.unit()).build();
                // Binding makes the point exist even if nothing is recorded.
                let histogram = histogram.get_or_insert_with(build).bind(&attributes);
                // A bucket's mean, once for each of its values, gives the same counts and the same sum.
                for bucket in &values.buckets {
                    let mean = (bucket.sum / f64::from(bucket.count)).min(bucket.le.unwrap_or(f64::MAX));
                    (0..bucket.count).for_each(|_| histogram.record(mean));
                }
            }
        }
    }
}

/// The provider takes its reader by value, and the caller needs it too.
#[derive(Clone, Debug)]
struct SharedReader(Arc<ManualReader>);

impl MetricReader for SharedReader {
    fn register_pipeline(&self, pipeline: Weak<Pipeline>) {
        self.0.register_pipeline(pipeline);
    }

    fn collect(&self, metrics: &mut ResourceMetrics) -> OTelSdkResult {
        self.0.collect(metrics)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn temporality(&self, kind: InstrumentKind) -> Temporality {
        self.0.temporality(kind)
    }
}
