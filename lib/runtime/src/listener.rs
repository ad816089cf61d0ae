//! Listens for HTTP. Binding and serving are separate steps, so that a port that is in use stops a
//! program at its start.

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use poem::{
    Endpoint,
    listener::{Acceptor, AcceptorExt, BoxAcceptor, TcpAcceptor},
};
use tokio::{net::TcpSocket, task::JoinSet};
use tokio_util::sync::CancellationToken;
use trunkline_tls::Identity;

use crate::tls::TlsAcceptor;

/// How long a connection may be idle, or may take to send a request's headers. Load balancers
/// usually keep an idle connection for a minute. This is longer, so that they are the ones to close
/// it.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
/// How long the requests in flight get to finish when the program stops.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

pub struct Listener {
    pub url: String,
    acceptor: BoxAcceptor,
}

impl Listener {
    /// With port 0, the system picks a free port, which `url` then shows.
    pub async fn bind(address: SocketAddr, tls: Option<Identity>) -> anyhow::Result<Self> {
        let bind = || {
            let socket = if address.is_ipv4() {
                TcpSocket::new_v4()
            } else {
                TcpSocket::new_v6()
            }?;
            socket.set_reuseaddr(true)?;
            // Accepted connections inherit this option. Without it, the tail of a long reply would
            // wait for an acknowledgement.
            socket.set_nodelay(true)?;
            socket.bind(address)?;
            socket.listen(1024)
        };
        let socket = bind().with_context(|| {
            format!("cannot listen on {address}; choose another address with --listen")
        })?;
        let address = socket.local_addr()?;
        let tcp = TcpAcceptor::from_tokio(socket)?;
        if tls.is_none() && !address.ip().is_loopback() {
            tracing::warn!(
                "{address} is served without TLS; set --tls-cert and --tls-key, unless a proxy adds it"
            );
        }
        Ok(match tls {
            None => Self {
                url: format!("http://{address}"),
                acceptor: tcp.boxed(),
            },
            Some(tls) => Self {
                url: format!("https://{address}"),
                acceptor: TlsAcceptor::new(tcp, tls).boxed(),
            },
        })
    }

    /// Serves until `stop` is cancelled. The requests in flight then get `SHUTDOWN_GRACE` to
    /// finish.
    pub async fn serve(self, routes: impl Endpoint + 'static, stop: CancellationToken) {
        self.serve_with(routes, stop, HEADER_TIMEOUT).await;
    }

    /// This runs hyper's server directly, because poem's has no timeout for a request's headers.
    async fn serve_with(
        mut self,
        routes: impl Endpoint + 'static,
        stop: CancellationToken,
        header_timeout: Duration,
    ) {
        let routes = Arc::new(routes);
        let graceful = GracefulShutdown::new();
        let mut connections = JoinSet::new();
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(header_timeout);
        while let Some(accepted) = stop.run_until_cancelled(self.acceptor.accept()).await {
            let Ok((stream, local, remote, scheme)) =
                accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept"))
            else {
                // The usual cause is the limit on open files, which takes a moment to pass.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let routes = routes.clone();
            let answer = service_fn(move |request| {
                let request =
                    poem::Request::from((request, local.clone(), remote.clone(), scheme.clone()));
                let routes = routes.clone();
                async move {
                    Ok::<_, Infallible>(hyper::Response::from(routes.get_response(request).await))
                }
            });
            connections.spawn(graceful.watch(http.serve_connection(TokioIo::new(stream), answer)));
            // Forget the connections that have ended, so that the set does not grow for ever.
            while connections.try_join_next().is_some() {}
        }
        drop(self.acceptor);
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, graceful.shutdown()).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
        sync::Notify,
    };

    use super::*;

    #[tokio::test]
    async fn an_idle_client_and_half_a_head_are_cut_off_and_a_long_poll_is_not() {
        let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), None)
            .await
            .unwrap();
        let address = listener.url.replace("http://", "");
        let news = Arc::new(Notify::new());
        let awaited = news.clone();
        let long_poll = poem::endpoint::make(move |_| {
            let awaited = awaited.clone();
            async move {
                awaited.notified().await;
                "news"
            }
        });
        tokio::spawn(listener.serve_with(
            long_poll,
            CancellationToken::new(),
            Duration::from_millis(200),
        ));
        let send = async |text: &str| {
            let mut client = TcpStream::connect(&address).await.unwrap();
            client.write_all(text.as_bytes()).await.unwrap();
            client
        };
        let until_closed = async |mut client: TcpStream| {
            let mut reply = String::new();
            tokio::time::timeout(Duration::from_secs(60), client.read_to_string(&mut reply))
                .await
                .unwrap()
                .unwrap();
            reply
        };

        let polling = send("GET / HTTP/1.1\r\nHost: here\r\n\r\n").await;
        for text in ["", "GET / HTTP/1.1\r\nHo"] {
            assert_eq!(until_closed(send(text).await).await, "");
        }
        news.notify_one();
        assert!(until_closed(polling).await.ends_with("news"));
    }
}
