//! Sends a compact log to a slotscope server.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Client, StatusCode, Url};

use super::client::{PushError, Tls, below, client, http_url, send};

const TIMEOUT: Duration = Duration::from_secs(120);
/// Pauses between tries, in seconds: enough to ride out a restart of the server.
const PAUSES: [u64; 4] = [1, 2, 4, 8];

pub struct Server {
    client: Client,
    url: Url,
    token: Option<String>,
}

impl Server {
    pub fn new(base: &str, token: Option<String>, tls: &Tls) -> Result<Self, PushError> {
        let url = below(http_url(base)?, "api/v1/runs");
        Ok(Self { client: client(&url, tls, TIMEOUT)?, url, token })
    }

    /// Uploads one run, and returns whether it was new. Trying again is safe, since a run counts once.
    /// An error comes with whether the server stayed unreachable or busy, rather than refusing this run.
    pub async fn upload(&self, run_id: &str, log: Bytes) -> Result<bool, (PushError, bool)> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let request = self.client.post(self.url.clone()).body(log.clone());
            let reply = send(self.token.iter().fold(request, |request, token| request.bearer_auth(token))).await;
            let (reason, may_pass) = match reply {
                Err(reason) => (reason, true),
                Ok(reply) => match (reply.status(), String::from_utf8_lossy(reply.body())) {
                    (status, body) if status.is_success() && body.contains(run_id) => {
                        return Ok(status == StatusCode::CREATED);
                    }
                    (status, _) if status.is_success() => {
                        (format!("HTTP {status}, but the reply is not a slotscope server's"), false)
                    }
                    (status, body) => (format!("HTTP {status}: {body}"), matches!(status.as_u16(), 429 | 502..=504)),
                },
            };
            match pauses.next().filter(|_| may_pass) {
                Some(pause) => tokio::time::sleep(Duration::from_secs(pause)).await,
                None => {
                    return Err((PushError::refused(&self.url, &reason, self.token.as_slice()), may_pass));
                }
            }
        }
    }
}
