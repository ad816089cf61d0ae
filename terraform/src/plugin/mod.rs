//! Runs the provider as Terraform's plugin. Terraform starts the program, reads one line that says
//! where it listens, and then calls it by gRPC.

mod calls;
mod conversions;
mod messages;

use std::{
    convert::Infallible,
    env,
    os::unix::{fs::PermissionsExt, process::parent_id},
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{ServerConfig, crypto::aws_lc_rs::default_provider, pki_types::PrivatePkcs8KeyDer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::UnixListener,
    signal::unix::{SignalKind, signal},
};
use tokio_rustls::TlsAcceptor;

use self::calls::Plugin;

/// Serves Terraform's calls until it says goodbye or dies.
pub async fn serve() -> anyhow::Result<()> {
    anyhow::ensure!(
        env::var_os("TF_PLUGIN_MAGIC_COOKIE").is_some(),
        "Terraform and OpenTofu start this program themselves; run `terraform-provider-trunkline install` so that they find it"
    );
    // Ctrl-C reaches the whole process group. Terraform needs the provider in order to stop cleanly.
    let _ignored = signal(SignalKind::interrupt())?;

    // Whoever can reach the socket can order with the user's token, so only the user may enter its folder.
    let folder = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()?;
    let socket = folder.path().join("socket");
    let listener = UnixListener::bind(&socket)?;
    let (acceptor, certificate) = self_signed()?;
    // Terraform offers a certificate of its own unless its user has turned TLS off.
    let acceptor = env::var_os("PLUGIN_CLIENT_CERT").map(|_| acceptor);
    let certificate = if acceptor.is_some() {
        certificate.as_str()
    } else {
        ""
    };
    println!("1|6|unix|{}|grpc|{certificate}", socket.display());

    let plugin = Arc::new(Plugin::new());
    tokio::select! {
        result = accept_all(listener, acceptor, &plugin) => result,
        () = plugin.dismissed.cancelled() => Ok(()),
        () = orphaned() => Ok(()),
    }
}

async fn accept_all(
    listener: UnixListener,
    acceptor: Option<TlsAcceptor>,
    plugin: &Arc<Plugin>,
) -> anyhow::Result<()> {
    loop {
        let (stream, _) = listener.accept().await?;
        match &acceptor {
            Some(acceptor) => tokio::spawn(serve_connection(
                acceptor.accept(stream).await?,
                plugin.clone(),
            )),
            None => tokio::spawn(serve_connection(stream, plugin.clone())),
        };
    }
}

async fn serve_connection(stream: impl AsyncRead + AsyncWrite + Unpin, plugin: Arc<Plugin>) {
    let service = service_fn(move |request| {
        let plugin = plugin.clone();
        async move { Ok::<_, Infallible>(plugin.answer(request).await) }
    });
    // Terraform notices a broken connection itself, and there is nobody else to tell.
    let _ = http2::Builder::new(TokioExecutor::new())
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

/// Returns a TLS server with a new certificate, and that certificate as Terraform wants to be told it.
fn self_signed() -> anyhow::Result<(TlsAcceptor, String)> {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let certificate = identity.cert.der();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.clone()], key.into())?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok((
        Arc::new(config).into(),
        BASE64_STANDARD_NO_PAD.encode(certificate),
    ))
}

/// Returns when Terraform has died. Nobody would record what the provider did after that.
async fn orphaned() {
    let terraform = parent_id();
    while parent_id() == terraform {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
