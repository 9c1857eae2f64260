//! `slotscope serve`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::args::{AnalysisOptions, Labelling, Token, duration, read_token};
use crate::export::text::printable;
use crate::push::client::cryptography;
use crate::server::{self, Config, Tokens};
use crate::store::Store;

const EXAMPLES: &str = "\
Examples:
  slotscope serve slotscope.jsonl              follow one log as pytest writes and rewrites it
  slotscope serve --data-dir data 'logs/*/'    follow folders, and keep the history
  slotscope serve --listen 0.0.0.0:9770 --data-dir data --token-file token";

/// Serve /metrics and trend pages for followed and uploaded logs
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    /// Files, folders and glob patterns to follow; they need not exist yet
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The address to listen on. Beyond loopback, only /metrics and the health routes work without a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9770")]
    listen: String,
    /// Where to keep the history; uploads need it [default: slotscope-data, or memory if a PATH is given]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// How much compact logs may take before the oldest are dropped [default: 10240, or 64 in memory]
    #[arg(long, value_name = "MIB")]
    log_budget: Option<u32>,
    /// The most samples in one scrape. Keep it under the scraper's sample_limit
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = clap::value_parser!(u32).range(200..=1_000_000))]
    max_samples: u32,
    /// How long a run stays on /metrics after a scraper first received it, if there is room
    #[arg(long, value_name = "SECONDS", default_value = "900", value_parser = duration)]
    expose_for: Duration,
    /// How long an unfinished log may be quiet, with no writer in sight, before it is stored as incomplete
    #[arg(long, value_name = "SECONDS", default_value = "1800", value_parser = duration)]
    abandon_after: Duration,
    /// How long a client may take over its headers, or pause in sending or reading
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = duration)]
    client_timeout: Duration,
    /// The largest upload, after decompression
    #[arg(long, value_name = "MIB", default_value_t = 2048)]
    max_upload: u32,
    #[command(flatten)]
    token: Token,
    /// A file with a second token, which only allows scraping and reading [default: $SLOTSCOPE_READ_TOKEN]
    #[arg(long, value_name = "FILE")]
    read_token_file: Option<PathBuf>,
    /// Answer /metrics without a token even when there is one. It shows branches, commits and CI addresses
    #[arg(long)]
    public_metrics: bool,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    analysis: AnalysisOptions,
    #[command(flatten)]
    labelling: Labelling,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<()> {
        tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).log_internal_errors(false).init();
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(self.serve());
        runtime.shutdown_timeout(Duration::from_secs(1));
        result
    }

    async fn serve(self) -> anyhow::Result<()> {
        let folder = self.data_dir.or_else(|| self.paths.is_empty().then(|| "slotscope-data".into()));
        let config = Config {
            reader: self.labelling.reader(&self.analysis)?,
            paths: self.paths,
            durable: folder.is_some(),
            identity: self.labelling.identity(),
            expose_for: self.expose_for,
            max_samples: self.max_samples as usize,
            abandon_after: self.abandon_after,
            client_timeout: self.client_timeout,
            max_upload_bytes: u64::from(self.max_upload) << 20,
            tokens: Tokens {
                full: self.token.read()?,
                read_only: read_token(self.read_token_file.as_deref(), "SLOTSCOPE_READ_TOKEN")?,
                public_metrics: self.public_metrics,
            },
            tls: self.tls_cert.zip(self.tls_key).map(|(chain, key)| tls(&chain, &key)).transpose()?,
        };
        let stop = stop_signal()?;
        let listener =
            TcpListener::bind(&self.listen).await.with_context(|| format!("cannot listen on {}", self.listen))?;
        let place = folder.as_ref().map_or("memory".into(), |folder| printable(&folder.display().to_string()));
        let budget = u64::from(self.log_budget.unwrap_or(if config.durable { 10_240 } else { 64 })) << 20;
        let store =
            Store::open(folder.as_deref(), budget).with_context(|| format!("cannot open the store in {place}"))?;

        let address = listener.local_addr()?;
        tracing::info!(
            "listening on {}://{address} with the history in {place}",
            if config.tls.is_some() { "https" } else { "http" }
        );
        if config.tokens.full.is_none() && config.tokens.read_only.is_none() && !address.ip().is_loopback() {
            tracing::warn!("no token is set, so only /metrics and the health routes will answer");
        }
        for path in config.paths.iter().filter(|path| !path.exists()) {
            tracing::info!("watching for {}", printable(&path.display().to_string()));
        }
        server::serve(listener, config, store, stop).await?;
        tracing::info!("stopped");
        Ok(())
    }
}

fn tls(chain: &Path, key: &Path) -> anyhow::Result<TlsAcceptor> {
    let certificates = CertificateDer::pem_file_iter(chain)
        .and_then(Iterator::collect)
        .with_context(|| chain.display().to_string())?;
    let key = PrivateKeyDer::from_pem_file(key).with_context(|| key.display().to_string())?;
    let builder =
        rustls::ServerConfig::builder_with_provider(cryptography().into()).with_safe_default_protocol_versions()?;
    let config = builder.with_no_client_auth().with_single_cert(certificates, key);
    Ok(Arc::new(config.context("cannot use --tls-cert with --tls-key")?).into())
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future> {
    Ok(tokio::signal::ctrl_c())
}
