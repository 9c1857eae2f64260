//! Where one signal goes and how, from the options and the `OTEL_EXPORTER_OTLP_*` variables.

use std::time::Duration;

use opentelemetry_otlp::{RetryPolicy, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::error::OTelSdkResult;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::reply::{CheckedClient, Replies};
use crate::export::client::{PushError, Tls, client, http_url};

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
    endpoint: String,
    tls: Tls,
    timeout: Duration,
    /// The words of the header values, which must not appear in a message.
    secrets: Vec<String>,
    replies: Replies,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_EXPORTER_OTLP_{name}")).ok().filter(|value| !value.is_empty())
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
        let from_base = |base: String| match protocol {
            Protocol::Http => format!("{}/v1/{signal}", base.trim_end_matches('/')),
            Protocol::Grpc => base,
        };
        let endpoint = self
            .endpoint
            .clone()
            .map(from_base)
            .or_else(|| own("ENDPOINT"))
            .or_else(|| variable("ENDPOINT").map(from_base));
        let mut endpoint =
            endpoint.ok_or_else(|| PushError::Setup(format!("no destination for {signal}; pass --otlp-endpoint")))?;
        if protocol == Protocol::Grpc && !endpoint.contains("://") {
            let insecure = setting("INSECURE").is_some_and(|value| value.eq_ignore_ascii_case("true"));
            endpoint.insert_str(0, if insecure { "http://" } else { "https://" });
        }
        http_url(&endpoint)?;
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
        let headers = setting("HEADERS").unwrap_or_default();
        let values = form_urlencoded::parse(headers.replace(',', "&").replace('+', "%2B").as_bytes())
            .into_owned()
            .collect::<Vec<_>>();
        Ok(Destination {
            protocol,
            endpoint,
            tls: Tls { authority: pem("CERTIFICATE")?, identity },
            timeout: Duration::from_millis(
                setting("TIMEOUT")
                    .and_then(|millis| millis.parse().ok())
                    .filter(|&millis| millis > 0)
                    .unwrap_or(10_000),
            ),
            secrets: values
                .iter()
                .filter_map(|(_, value)| Some(value.split_whitespace().last()?.into()))
                .filter(|word: &String| word.len() > 5)
                .collect(),
            replies: Replies::default(),
        })
    }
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
    pub fn http<B: WithExportConfig + WithHttpConfig>(&self, builder: B) -> Result<B, PushError> {
        let client = CheckedClient {
            client: client(&http_url(&self.endpoint)?, &self.tls, self.timeout)?,
            replies: self.replies.clone(),
        };
        let builder = builder.with_protocol(opentelemetry_otlp::Protocol::HttpBinary).with_endpoint(&self.endpoint);
        Ok(builder.with_timeout(self.timeout).with_retry_policy(retries()).with_http_client(client))
    }

    pub fn grpc<B: WithExportConfig + WithTonicConfig>(&self, builder: B) -> B {
        let builder = builder.with_endpoint(&self.endpoint).with_timeout(self.timeout).with_retry_policy(retries());
        if self.endpoint.starts_with("http://") {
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
        // The last retry may begin just before the timeout, and the library puts no limit on connecting.
        let result = tokio::time::timeout(2 * self.timeout, self.replies.listen(export)).await;
        let reply = self.replies.take();
        let reason = match (result, reply.refusal) {
            (Ok(Ok(())), None) => return Ok(reply.warning),
            (Ok(_), Some(reason)) => reason,
            (Ok(Err(error)), None) => error.to_string(),
            (Err(_), _) => "timed out waiting for an answer".into(),
        };
        Err(PushError::refused(&self.endpoint, &reason, self.secrets.iter().map(String::as_str)))
    }
}
