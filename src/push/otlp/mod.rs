//! Metrics and traces over OTLP.
//!
//! opentelemetry-otlp encodes, compresses and retries, but it reports success for a partial success or a login page, and
//! hides the receiver's reason for a refusal. `reply` listens in on each exchange to learn both.

mod destination;
mod metrics;
mod reply;
mod resource;
mod traces;

pub use destination::{Otlp, Protocol, is_disabled};
pub use metrics::MetricSender;
pub use traces::TraceSender;
