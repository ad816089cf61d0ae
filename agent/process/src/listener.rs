//! An HTTP listener that is bound first and served later, so that a taken port stops a program at its start.

use std::{net::SocketAddr, time::Duration};

use anyhow::Context;
use poem::{
    Endpoint,
    listener::{AcceptorExt, BoxAcceptor, TcpAcceptor},
};
use tokio::net::TcpSocket;
use tokio_util::sync::CancellationToken;
use trunkline_tls::Identity;

use crate::tls::TlsAcceptor;

pub struct Listener {
    pub url: String,
    acceptor: BoxAcceptor,
}

impl Listener {
    /// Port 0 picks a free one.
    pub async fn bind(address: SocketAddr, tls: Option<Identity>) -> anyhow::Result<Self> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            // Connections inherit it. The tail of a long reply would otherwise wait for an acknowledgement.
            socket.set_nodelay(true)?;
            socket.bind(address)?;
            socket.listen(1024)
        };
        let socket =
            bind().with_context(|| format!("cannot listen on {address}; choose another address with --listen"))?;
        let (address, tcp) = (socket.local_addr()?, TcpAcceptor::from_tokio(socket)?);
        if tls.is_none() && !address.ip().is_loopback() {
            tracing::warn!("{address} is served without TLS; set --tls-cert and --tls-key, unless a proxy adds it");
        }
        Ok(match tls {
            None => Self { url: format!("http://{address}"), acceptor: tcp.boxed() },
            Some(tls) => Self { url: format!("https://{address}"), acceptor: TlsAcceptor::new(tcp, tls).boxed() },
        })
    }

    /// After `stop`, the requests in flight are still answered.
    pub async fn serve(self, routes: impl Endpoint + 'static, stop: CancellationToken) {
        let server = poem::Server::new_with_acceptor(self.acceptor);
        let grace = Some(Duration::from_secs(10));
        if let Err(error) = server.run_with_graceful_shutdown(routes, stop.cancelled_owned(), grace).await {
            tracing::error!(%error, "the HTTP server failed");
        }
    }
}
