//! One client's connection, within its limits.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::watch::Receiver;
use tokio::time::{sleep, timeout};

use super::reply::Refusal;
use super::routes;
use super::state::State;

const MAX_CONNECTIONS: usize = 512;
/// This many more are told that the server is full; any beyond are just closed.
const MAX_TURNED_AWAY: usize = 128;
/// A connection takes no new request after this long, and is cut after twice that.
const LIFETIME: Duration = Duration::from_secs(600);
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

pub async fn serve(stream: TcpStream, admission: Admission, state: Arc<State>, stopped: Receiver<bool>) {
    let patience = if admission == Admission::Served { state.config.client_timeout } else { BRIEF };
    let _ = stream.set_nodelay(true);
    match &state.config.tls {
        None => converse(stream, admission, patience, &state, stopped).await,
        Some(tls) => {
            if let Ok(Ok(stream)) = timeout(patience, tls.accept(stream)).await {
                converse(stream, admission, patience, &state, stopped).await;
            }
        }
    }
}

async fn converse(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    admission: Admission,
    patience: Duration,
    state: &Arc<State>,
    mut stopped: Receiver<bool>,
) {
    let service = service_fn(|request| async move {
        let result = match admission {
            Admission::Served => routes::answer(state, request).await,
            Admission::TurnedAway => Err(Refusal(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("over the limit of {MAX_CONNECTIONS} connections"),
            )),
        };
        Ok::<_, Infallible>(routes::counted(state, result))
    });
    {
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(patience)
            .keep_alive(admission == Admission::Served)
            .half_close(true);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        let is_over = tokio::select! {
            _ = &mut connection => true,
            _ = stopped.changed() => false,
            () = sleep(LIFETIME) => false,
        };
        if !is_over {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(LIFETIME, connection).await;
            return;
        }
    }
    // Closing with a refused body still unread would reset the connection before the client has seen the reason.
    let _ = timeout(BRIEF, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
