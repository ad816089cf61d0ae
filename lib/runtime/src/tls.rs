//! Defines the TLS settings, and accepts connections with TLS.

use std::{io, path::PathBuf, time::Duration};

use poem::{
    http::uri::Scheme,
    listener::{Acceptor, TcpAcceptor},
    web::{LocalAddr, RemoteAddr},
};
use tokio::{net::TcpStream, task::JoinSet, time::timeout};
use tokio_rustls::server::TlsStream;
use trunkline_tls::{Identity, Trust};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct TlsOptions {
    /// Serves HTTPS with this certificate, followed by its chain. A renewed file is picked up
    #[arg(
        long,
        env = "TRUNKLINE_TLS_CERT",
        requires = "tls_key",
        value_name = "FILE"
    )]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(
        long,
        env = "TRUNKLINE_TLS_KEY",
        requires = "tls_cert",
        value_name = "FILE"
    )]
    tls_key: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct TrustOption {
    /// The authorities to trust for https:// and rediss:// [default: the system's]
    #[arg(long, env = "TRUNKLINE_CA_FILE", global = true, value_parser = Trust::read, value_name = "FILE")]
    ca_file: Option<Trust>,
    /// Lets a token go unencrypted, over http://, to another machine
    #[arg(long, env = "TRUNKLINE_ALLOW_PLAIN_HTTP", global = true)]
    allow_plain_http: bool,
}

/// Runs many handshakes at once, so that a silent client does not hold up the others.
pub(crate) struct TlsAcceptor {
    tcp: TcpAcceptor,
    tls: tokio_rustls::TlsAcceptor,
    handshakes: JoinSet<Option<Accepted>>,
}

type Accepted = (TlsStream<TcpStream>, LocalAddr, RemoteAddr, Scheme);

impl TlsOptions {
    /// Loads the certificate and its key. Returns `None` if the settings ask for no TLS.
    pub fn identity(&self) -> anyhow::Result<Option<Identity>> {
        let files = self.tls_cert.clone().zip(self.tls_key.clone());
        files
            .map(|(certificate, key)| Identity::read(certificate, key))
            .transpose()
    }
}

impl TrustOption {
    pub fn get(&self) -> Trust {
        self.ca_file
            .clone()
            .unwrap_or_default()
            .allowing_plain_http(self.allow_plain_http)
    }
}

impl TlsAcceptor {
    pub fn new(tcp: TcpAcceptor, identity: Identity) -> Self {
        Self {
            tcp,
            tls: identity.0.into(),
            handshakes: JoinSet::new(),
        }
    }
}

impl Acceptor for TlsAcceptor {
    type Io = TlsStream<TcpStream>;

    fn local_addr(&self) -> Vec<LocalAddr> {
        self.tcp.local_addr()
    }

    async fn accept(&mut self) -> io::Result<Accepted> {
        loop {
            tokio::select! {
                accepted = self.tcp.accept() => {
                    let (stream, local, remote, _) = accepted?;
                    let handshake = timeout(HANDSHAKE_TIMEOUT, self.tls.accept(stream));
                    self.handshakes.spawn(async move {
                        let result = handshake.await.ok()?;
                        let stream = result.inspect_err(|error| {
                            tracing::debug!(%remote, %error, "no TLS handshake")
                        });
                        Some((stream.ok()?, local, remote, Scheme::HTTPS))
                    });
                }
                Some(handshake) = self.handshakes.join_next() => {
                    if let Ok(Some(accepted)) = handshake {
                        return Ok(accepted);
                    }
                }
            }
        }
    }
}
