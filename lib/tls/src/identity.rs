//! A server's certificate and key. They are read again when their files change, so a renewal needs no restart.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Context, anyhow};
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

#[derive(Clone)]
pub struct Identity(pub Arc<ServerConfig>);

#[derive(Debug)]
struct Renewing {
    certificate: PathBuf,
    key: PathBuf,
    current: Mutex<([Stamp; 2], Arc<CertifiedKey>)>,
}

/// Differs once a file is written to, replaced or given other permissions.
type Stamp = Option<(u64, u64, i64, i64)>;

impl Identity {
    pub fn read(certificate: PathBuf, key: PathBuf) -> anyhow::Result<Self> {
        let current = Mutex::new((
            [stamp(&certificate), stamp(&key)],
            load(&certificate, &key)?,
        ));
        let builder = ServerConfig::builder_with_provider(default_provider().into());
        let builder = builder
            .with_safe_default_protocol_versions()?
            .with_no_client_auth();
        Ok(Self(
            builder
                .with_cert_resolver(Arc::new(Renewing {
                    certificate,
                    key,
                    current,
                }))
                .into(),
        ))
    }
}

impl ResolvesServerCert for Renewing {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let stamps = [stamp(&self.certificate), stamp(&self.key)];
        let mut current = self.current.lock().ok()?;
        if std::mem::replace(&mut current.0, stamps) != stamps {
            match load(&self.certificate, &self.key) {
                Ok(renewed) => {
                    tracing::info!("the TLS certificate was read again");
                    current.1 = renewed;
                }
                // A renewal may have written only one of the two files so far.
                Err(error) => {
                    tracing::warn!("the last good TLS certificate stays in use: {error:#}")
                }
            }
        }
        Some(current.1.clone())
    }
}

fn stamp(path: &Path) -> Stamp {
    fs::metadata(path)
        .ok()
        .map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

fn load(certificate: &Path, key: &Path) -> anyhow::Result<Arc<CertifiedKey>> {
    let read = |flag, path: &Path| {
        fs::read(path).with_context(|| format!("{flag}: cannot read {}", path.display()))
    };
    let chain = CertificateDer::pem_slice_iter(&read("--tls-cert", certificate)?)
        .collect::<Result<Vec<_>, _>>();
    let chain = (chain.ok().filter(|chain| !chain.is_empty())).with_context(|| {
        format!(
            "--tls-cert: {} must hold certificates in PEM format",
            certificate.display()
        )
    })?;
    // The parser's own message may quote the key.
    let private =
        (PrivateKeyDer::from_pem_slice(&read("--tls-key", key)?).ok()).with_context(|| {
            format!(
                "--tls-key: {} must hold a key in PEM format, with no passphrase",
                key.display()
            )
        })?;
    CertifiedKey::from_der(chain, private, &default_provider())
        .map(Arc::new)
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                anyhow!("--tls-key is not the key of the first certificate in --tls-cert")
            }
            other => anyhow!("--tls-cert and --tls-key cannot be used: {other}"),
        })
}
