//! A run's labels as OpenTelemetry's semantic conventions name them.

use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_sdk::Resource;

use crate::metrics::Identity;
use crate::model::{Labels, without_credentials};

pub fn scope() -> InstrumentationScope {
    InstrumentationScope::builder("slotscope").with_version(env!("CARGO_PKG_VERSION")).build()
}

/// `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES` win over what the labels give.
pub fn resource(labels: &Labels, identity: Identity) -> Resource {
    // Some back ends copy the resource onto every series, so what changes with each run goes only where `run_id` does.
    let per_run = |name| labels.get(name).filter(|_| identity == Identity::PerRun);
    let ours = [
        ("service.name", Some("slotscope")),
        ("test.suite.name", Some(labels.suite())),
        ("cicd.pipeline.task.name", labels.get("build").map(|_| labels.suite())),
        ("cicd.pipeline.run.id", per_run("build")),
        ("cicd.pipeline.run.url.full", per_run("url")),
        ("vcs.ref.head.name", labels.get("branch")),
        ("vcs.ref.head.revision", per_run("commit")),
    ];
    let detected = Resource::builder().build();
    let detected = detected.iter().filter(|(_, value)| !value.as_str().starts_with("unknown_service"));
    Resource::builder_empty()
        .with_attributes(ours.into_iter().filter_map(|(key, value)| Some(KeyValue::new(key, value?.to_owned()))))
        .with_attributes(detected.map(|(key, value)| KeyValue::new(key.clone(), without_credentials(&value.as_str()))))
        .build()
}
