//! Where one signal goes and how, from the options and the `OTEL_EXPORTER_OTLP_*` variables.

use std::time::Duration;

use opentelemetry_otlp::{RetryPolicy, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::error::OTelSdkResult;
use reqwest::Url;
use tokio::time::timeout;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::reply::{CheckedClient, Replies};
use crate::push::client::{PushError, Tls, below, client, http_url, quoted};

/// How long a receiver may put an export off with `Retry-After`, whatever the timeout.
const THROTTLED: Duration = Duration::from_secs(90);
/// What a timeout of 0 stands for.
const NO_LIMIT: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Http,
    Grpc,
}

/// The options that win over the environment.
#[derive(Clone, Debug, Default)]
pub struct Otlp {
    /// A base URL.
    pub endpoint: Option<String>,
    pub protocol: Option<Protocol>,
}

pub struct Destination {
    pub protocol: Protocol,
    endpoint: Url,
    tls: Tls,
    timeout: Duration,
    /// The words of the header values, which must not appear in a message.
    secrets: Vec<String>,
    replies: Replies,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_EXPORTER_OTLP_{name}")).ok().filter(|value| !value.is_empty())
}

/// Whether the environment has turned OpenTelemetry off.
pub fn is_disabled() -> bool {
    std::env::var("OTEL_SDK_DISABLED").is_ok_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

impl Otlp {
    /// Whether the options or the environment say where metrics go.
    pub fn has_endpoint(&self) -> bool {
        self.endpoint.is_some() || variable("METRICS_ENDPOINT").or(variable("ENDPOINT")).is_some()
    }

    /// The destination of `metrics` or of `traces`.
    pub(super) fn destination(&self, signal: &str) -> Result<Destination, PushError> {
        let own = |name: &str| variable(&format!("{}_{name}", signal.to_uppercase()));
        let setting = |name: &str| own(name).or_else(|| variable(name));
        let protocol = match (self.protocol, setting("PROTOCOL").map(|name| name.to_lowercase()).as_deref()) {
            (Some(protocol), _) => protocol,
            (None, Some("grpc")) => Protocol::Grpc,
            (None, None | Some("http/protobuf" | "http/json")) => Protocol::Http,
            (None, Some(other)) => {
                return Err(PushError::Setup(format!("unknown OTLP protocol {other:?}; use grpc or http/protobuf")));
            }
        };
        let (endpoint, is_base) = match (self.endpoint.clone(), own("ENDPOINT"), variable("ENDPOINT")) {
            (Some(base), ..) | (None, None, Some(base)) => (base, true),
            (None, Some(whole), _) => (whole, false),
            _ => return Err(PushError::Setup(format!("no destination for {signal}; pass --otlp-endpoint"))),
        };
        let endpoint = match protocol {
            Protocol::Http if is_base => below(http_url(&endpoint)?, &format!("v1/{signal}")),
            Protocol::Grpc if !endpoint.contains("://") => {
                let insecure = setting("INSECURE").is_some_and(|value| value.eq_ignore_ascii_case("true"));
                http_url(&format!("{}://{endpoint}", if insecure { "http" } else { "https" }))?
            }
            _ => http_url(&endpoint)?,
        };
        let pem = |name: &str| {
            let read = |path: String| {
                std::fs::read(&path)
                    .map_err(|error| PushError::Setup(format!("OTEL_EXPORTER_OTLP_{name}: {path}: {error}")))
            };
            setting(name).map(read).transpose()
        };
        let identity = match (pem("CLIENT_CERTIFICATE")?, pem("CLIENT_KEY")?) {
            (Some(_), None) | (None, Some(_)) => {
                return Err(PushError::Setup("a client certificate and its key must be given together".into()));
            }
            (certificate, key) => certificate.zip(key),
        };
        Ok(Destination {
            protocol,
            endpoint,
            tls: Tls { authority: pem("CERTIFICATE")?, identity },
            timeout: match setting("TIMEOUT").and_then(|millis| millis.parse().ok()).unwrap_or(10_000) {
                0 => NO_LIMIT,
                millis => Duration::from_millis(millis).min(NO_LIMIT),
            },
            secrets: secrets(&setting("HEADERS").unwrap_or_default()),
            replies: Replies::default(),
        })
    }
}

/// The last word of each value in a list of headers, unless it is too short to be a token.
fn secrets(headers: &str) -> Vec<String> {
    let query = headers.replace(',', "&").replace('+', "%2B");
    let words = url::form_urlencoded::parse(query.as_bytes())
        .filter_map(|(_, value)| Some(value.split_whitespace().last()?.to_owned()));
    words.filter(|word| word.len() > 5).collect()
}

fn retries() -> RetryPolicy {
    RetryPolicy::default()
        .with_max_retries(5)
        .with_initial_delay(Duration::from_millis(200))
        .with_max_delay(Duration::from_secs(3))
}

pub fn setup_error(error: opentelemetry_otlp::ExporterBuildError) -> PushError {
    PushError::Setup(error.to_string())
}

impl Destination {
    /// The library gets the endpoint without credentials, since its errors quote it.
    fn common<B: WithExportConfig>(&self, builder: B) -> B {
        builder.with_endpoint(self.endpoint.origin().ascii_serialization())
    }

    pub fn http<B: WithExportConfig + WithHttpConfig>(&self, builder: B) -> Result<B, PushError> {
        let client = client(&self.endpoint, &self.tls, self.timeout)?;
        let client = CheckedClient { client, url: self.endpoint.clone(), replies: self.replies.clone() };
        let builder = self.common(builder).with_protocol(opentelemetry_otlp::Protocol::HttpBinary);
        Ok(builder.with_timeout(self.timeout.max(THROTTLED)).with_retry_policy(retries()).with_http_client(client))
    }

    pub fn grpc<B: WithExportConfig + WithTonicConfig>(&self, builder: B) -> B {
        let builder = self.common(builder).with_timeout(self.timeout).with_retry_policy(retries());
        if self.endpoint.scheme() == "http" {
            return builder;
        }
        let mut tls = ClientTlsConfig::new()
            .with_native_roots()
            .ca_certificates(self.tls.authority.iter().map(Certificate::from_pem));
        if let Some((certificate, key)) = &self.tls.identity {
            tls = tls.identity(Identity::from_pem(certificate, key));
        }
        builder.with_tls_config(tls)
    }

    /// Runs one export. It succeeds only if the receiver accepted everything, and returns any warning that came with that.
    pub async fn deliver(&self, export: impl Future<Output = OTelSdkResult>) -> Result<Option<String>, PushError> {
        let mut export = std::pin::pin!(self.replies.listen(export));
        // The library puts no limit on connecting. The margin lets a request's own timeout speak first.
        let mut result = timeout(self.timeout + Duration::from_millis(100), &mut export).await;
        if result.is_err() && self.replies.is_throttled() {
            result = timeout(THROTTLED, export).await;
        }
        let reply = self.replies.take();
        let reason = match (result, reply.refusal) {
            (Ok(Ok(())), None) => return Ok(reply.warning.map(|words| quoted(&words, &self.endpoint, &self.secrets))),
            // A failure to connect over gRPC has its cause only in the library's error.
            (Ok(Err(error)), Some(reason)) => match error.to_string().split_once("transport error") {
                Some((_, cause)) => format!("gRPC{cause}"),
                None => reason,
            },
            (_, Some(reason)) => reason,
            (Ok(Err(error)), None) => error.to_string(),
            (Err(_), None) => "timed out waiting for an answer".into(),
        };
        Err(PushError::refused(&self.endpoint, &reason, &self.secrets))
    }
}
