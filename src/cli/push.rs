//! `slotscope push`.

use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, ValueEnum};

use super::args::{Analysis, Labelling, Token};
use super::console::{Status, complain, say};
use super::inputs;
use crate::engine::analyze;
use crate::export::client::{PushError, Tls};
use crate::export::otlp::{self, MetricSender, Otlp, TraceSender};
use crate::export::upload::Server;
use crate::ingest::compact;
use crate::model::{Run, Summary, counted};

const EXAMPLES: &str = "\
The OTEL_EXPORTER_OTLP_* variables set the endpoint, protocol, headers, timeout, compression and certificates.
Exit status 0 means that the destination accepted everything; otherwise it is 3.

Examples:
  slotscope push --otlp-endpoint http://localhost:4318 --suite api slotscope.jsonl
  slotscope push --otlp-endpoint http://localhost:4317 --protocol grpc --traces slotscope.jsonl
  slotscope push --server https://slotscope.example.com --token-file token slotscope.jsonl";

/// Send runs to an OTLP receiver, or to a slotscope server
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Push {
    /// Logs: files, folders, or - for standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The base URL of an OTLP receiver [default: $OTEL_EXPORTER_OTLP_ENDPOINT, unless only --server is given]
    #[arg(long, value_name = "URL")]
    otlp_endpoint: Option<String>,
    /// The OTLP transport [default: $OTEL_EXPORTER_OTLP_PROTOCOL, else http]
    #[arg(long, value_enum)]
    protocol: Option<Protocol>,
    /// Also send each run as a trace, under $TRACEPARENT if it is set
    #[arg(long)]
    traces: bool,
    /// The most attempts in one trace, failed and longest first; 0 lifts the cap
    #[arg(long, value_name = "N", default_value_t = 5000, requires = "traces")]
    max_spans: usize,
    /// The URL of a slotscope server. It gets a compact log, without captured output
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// A PEM file with the authority that signed that server's certificate
    #[arg(long, value_name = "FILE", requires = "server")]
    server_ca: Option<PathBuf>,
    #[command(flatten)]
    token: Token,
    #[command(flatten)]
    analysis: Analysis,
    #[command(flatten)]
    labelling: Labelling,
}

#[derive(Clone, Copy, ValueEnum)]
enum Protocol {
    Http,
    Grpc,
}

impl Push {
    pub fn run(self) -> anyhow::Result<Status> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.push())
    }

    async fn push(self) -> anyhow::Result<Status> {
        let protocol = self.protocol.map(|protocol| match protocol {
            Protocol::Http => otlp::Protocol::Http,
            Protocol::Grpc => otlp::Protocol::Grpc,
        });
        let otlp = Otlp { endpoint: self.otlp_endpoint.clone(), protocol };
        // A variable that was set for other tools does not add a second destination.
        let metrics = (otlp.has_endpoint() && (self.server.is_none() || otlp.endpoint.is_some()))
            .then(|| MetricSender::new(&otlp))
            .transpose()?;
        let traces = self.traces.then(|| TraceSender::new(&otlp, std::env::var("TRACEPARENT").ok())).transpose()?;
        let authority = self
            .server_ca
            .as_ref()
            .map(|path| std::fs::read(path).with_context(|| path.display().to_string()))
            .transpose()?;
        let server = match &self.server {
            Some(url) => Some(Server::new(url, self.token.read()?, &Tls { authority, identity: None })?),
            None => None,
        };
        let needs_runs = traces.is_some() || server.is_some();
        anyhow::ensure!(
            needs_runs || metrics.is_some(),
            "no destination: pass --otlp-endpoint or --server, or set OTEL_EXPORTER_OTLP_ENDPOINT"
        );

        let reader = self.labelling.reader(&self.analysis)?;
        let (read, mut status) =
            inputs::read(&self.logs, &reader, |run, _| (analyze(&run).summary, needs_runs.then_some(run)));
        let (summaries, runs): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        let runs: Vec<_> = runs.into_iter().flatten().collect();
        if summaries.is_empty() {
            return Ok(status);
        }
        let mut settle = |result: Result<(), PushError>| {
            result.unwrap_or_else(|error| status = complain(Status::NotAccepted, error))
        };
        if let Some(sender) = metrics {
            settle(sender.send(&summaries, self.labelling.identity()).await.map(|warnings| {
                warn(&warnings);
                say(format_args!("sent the metrics of {}", counted(summaries.len(), "run")));
            }));
        }
        if let Some(sender) = traces {
            settle(self.send_traces(sender, &runs, &summaries).await);
        }
        if let Some(server) = server {
            for run in &runs {
                let result = server.upload(&run.id, compact(run)?.into()).await;
                // Once the server has proved unreachable, the other runs would only wait as long again.
                let is_hopeless = matches!(result, Err((_, true)));
                let outcome = |is_new| {
                    say(format_args!("run {} {}", run.id, if is_new { "is stored" } else { "was already stored" }))
                };
                settle(result.map(outcome).map_err(|(error, _)| error));
                if is_hopeless {
                    break;
                }
            }
        }
        Ok(status)
    }

    async fn send_traces(&self, mut sender: TraceSender, runs: &[Run], summaries: &[Summary]) -> Result<(), PushError> {
        let cap = if self.max_spans == 0 { usize::MAX } else { self.max_spans };
        for (run, Summary { figures, .. }) in runs.iter().zip(summaries) {
            if figures.concurrency.is_none() {
                say(format_args!("run {} has no usable times, and so no trace", run.id));
                continue;
            }
            warn(&sender.send(run, figures, cap).await?);
            let (kept, left_out) = (run.attempts.len().min(cap), run.attempts.len().saturating_sub(cap));
            let rest = if left_out > 0 {
                format!("; {left_out} shorter ones were left out (--max-spans 0 sends all)")
            } else {
                String::new()
            };
            say(format_args!("sent the trace of run {} with {}{rest}", run.id, counted(kept, "attempt")));
        }
        Ok(())
    }
}

fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| say(format_args!("the receiver warns: {warning}")));
}
