//! One client's connection: its time limits, and whether the client took in the last scrape that it was sent.
//!
//! Writing a reply proves nothing, since the system buffers it. It has been read once the client sends another request,
//! or closes the connection in order: closing with data unread makes TCP reset the connection instead.

use std::future::poll_fn;
use std::io;
use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_io_timeout::TimeoutStream;
use tower_service::Service;

use super::scrape::Client;
use super::state::State;

pub const MAX_CONNECTIONS: usize = 512;
/// This many more are told that the server is full; any beyond are just closed.
const MAX_TURNED_AWAY: usize = 128;
/// No request may take longer, and no reply.
const LONGEST_EXCHANGE: Duration = Duration::from_secs(1200);
/// A scraper may keep its connection idle for this long, since that is all that tells it from a twin.
const LONGEST_SCRAPE_INTERVAL: Duration = Duration::from_secs(660);
const BRIEF: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Admission {
    Served,
    TurnedAway,
}

pub fn admit(open: usize) -> Option<Admission> {
    (open < MAX_CONNECTIONS + MAX_TURNED_AWAY).then_some(if open < MAX_CONNECTIONS {
        Admission::Served
    } else {
        Admission::TurnedAway
    })
}

/// What every connection needs.
#[derive(Clone)]
pub struct Site {
    pub state: Arc<State>,
    pub router: Router,
    pub stopped: watch::Receiver<bool>,
}

impl Site {
    pub async fn serve(self, mut stream: TcpStream, address: IpAddr, admission: Admission) {
        let patience = if admission == Admission::Served { self.state.config.client_timeout } else { BRIEF };
        let client = Arc::new(Client::new(self.state.clone(), address));
        let _ = stream.set_nodelay(true);
        let mut limited = TimeoutStream::new(&mut stream);
        limited.set_write_timeout(Some(patience));
        let limited = pin!(limited);
        let ended_well = match &self.state.config.tls {
            None => self.converse(limited, &client, admission, patience).await,
            Some(tls) => match timeout(patience, tls.accept(limited)).await {
                Ok(Ok(secure)) => self.converse(secure, &client, admission, patience).await,
                _ => false,
            },
        };
        let closed_in_order = matches!(timeout(BRIEF, close(&mut stream)).await, Ok(Ok(())));
        if ended_well && closed_in_order {
            client.confirm_last_scrape();
        }
    }

    /// Answers requests until either side has had enough. Returns whether every reply was written.
    async fn converse(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        client: &Arc<Client>,
        admission: Admission,
        patience: Duration,
    ) -> bool {
        let first_deadline = Instant::now() + patience;
        let (deadline, mut deadlines) = watch::channel(first_deadline);
        let service = service_fn(|mut request: Request<Incoming>| {
            let (deadline, mut router) = (&deadline, self.router.clone());
            Box::pin(async move {
                deadline.send_replace(Instant::now() + LONGEST_EXCHANGE);
                client.confirm_last_scrape();
                request.extensions_mut().insert(admission);
                request.extensions_mut().insert(client.clone());
                let response = router.call(request).await;
                let idle = if client.holds_a_name() { LONGEST_SCRAPE_INTERVAL } else { patience };
                deadline.send_replace(Instant::now() + idle);
                response
            })
        });
        let mut connection = http1::Builder::new()
            .header_read_timeout(None)
            .keep_alive(admission == Admission::Served)
            .half_close(true)
            .serve_connection(TokioIo::new(&mut stream), service);
        let mut stopped = self.stopped.clone();
        let mut result = loop {
            let due = *deadlines.borrow_and_update();
            tokio::select! {
                result = poll_fn(|context| connection.poll_without_shutdown(context)) => break Some(result),
                _ = deadlines.changed() => {}
                () = sleep_until(due) => if *deadlines.borrow() == due { break None },
                _ = stopped.changed() => break None,
            }
        };
        if result.is_none() {
            // This closes an idle connection at once, and lets a reply that is under way go out.
            Pin::new(&mut connection).graceful_shutdown();
            let has_had_a_request = *deadlines.borrow() != first_deadline;
            let limit = if has_had_a_request { LONGEST_EXCHANGE } else { Duration::ZERO };
            result = timeout(limit, poll_fn(|context| connection.poll_without_shutdown(context))).await.ok();
        }
        drop(connection);
        // TLS's own farewell would lie unread at a client that has all it wants, and look like a lost scrape.
        if !client.awaits_confirmation() {
            let _ = timeout(BRIEF, stream.shutdown()).await;
        }
        matches!(result, Some(Ok(())))
    }
}

/// Closes our side, and waits for the client to close its own. It fails if the connection has been reset.
///
/// Closing with a refused body still unread would also reset the connection before the client has seen the reason.
async fn close(stream: &mut TcpStream) -> io::Result<()> {
    // tokio's `shutdown` hides the error that shows an earlier reset.
    let shut = socket2::SockRef::from(&*stream).shutdown(std::net::Shutdown::Write);
    tokio::io::copy(stream, &mut tokio::io::sink()).await?;
    // A client that closed before the reply arrived answers it with a reset, which may be on its way still.
    while stream.peer_addr().is_ok() {
        sleep(Duration::from_millis(10)).await;
    }
    stream.take_error()?.map_or(shut, Err)
}
