//! Loads a server's certificate and key. They are read again when their files change, so a renewal
//! needs no restart.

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

/// The TLS settings of a server, with its certificate and key.
#[derive(Clone)]
pub struct Identity(pub Arc<ServerConfig>);

/// Supplies the certificate for each handshake, after checking whether its files have changed.
#[derive(Debug)]
struct ReloadingResolver {
    certificate_path: PathBuf,
    key_path: PathBuf,
    current: Mutex<Current>,
}

#[derive(Debug)]
struct Current {
    /// The stamps that the two files had at the last attempt to load them, even if it failed.
    stamps: [Option<FileStamp>; 2],
    /// The last pair that could be loaded.
    certified_key: Arc<CertifiedKey>,
}

/// The metadata that changes when a file is written to, replaced or given other permissions.
#[derive(Debug, PartialEq)]
struct FileStamp {
    inode: u64,
    size: u64,
    ctime: i64,
    ctime_nsec: i64,
}

impl Identity {
    pub fn read(certificate_path: PathBuf, key_path: PathBuf) -> anyhow::Result<Self> {
        let current = Current {
            stamps: [stamp(&certificate_path), stamp(&key_path)],
            certified_key: load(&certificate_path, &key_path)?,
        };
        let resolver = ReloadingResolver {
            certificate_path,
            key_path,
            current: Mutex::new(current),
        };
        let config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(resolver));
        Ok(Self(config.into()))
    }
}

impl ResolvesServerCert for ReloadingResolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let stamps = [stamp(&self.certificate_path), stamp(&self.key_path)];
        let mut current = self.current.lock().ok()?;
        if current.stamps != stamps {
            current.stamps = stamps;
            match load(&self.certificate_path, &self.key_path) {
                Ok(renewed) => {
                    tracing::info!("the TLS certificate was read again");
                    current.certified_key = renewed;
                }
                // A renewal may have written only one of the two files so far.
                Err(error) => {
                    tracing::warn!("the last good TLS certificate stays in use: {error:#}")
                }
            }
        }
        Some(current.certified_key.clone())
    }
}

fn stamp(path: &Path) -> Option<FileStamp> {
    let metadata = fs::metadata(path).ok()?;
    Some(FileStamp {
        inode: metadata.ino(),
        size: metadata.len(),
        ctime: metadata.ctime(),
        ctime_nsec: metadata.ctime_nsec(),
    })
}

fn load(certificate_path: &Path, key_path: &Path) -> anyhow::Result<Arc<CertifiedKey>> {
    let read = |flag, path: &Path| {
        fs::read(path).with_context(|| format!("{flag}: cannot read {}", path.display()))
    };
    let certificate_pem = read("--tls-cert", certificate_path)?;
    let chain = CertificateDer::pem_slice_iter(&certificate_pem)
        .collect::<Result<Vec<_>, _>>()
        .ok()
        .filter(|chain| !chain.is_empty())
        .with_context(|| {
            format!(
                "--tls-cert: {} must hold certificates in PEM format",
                certificate_path.display()
            )
        })?;
    let key_pem = read("--tls-key", key_path)?;
    // The parser's own error is dropped, because it may quote the key.
    let private_key = PrivateKeyDer::from_pem_slice(&key_pem)
        .ok()
        .with_context(|| {
            format!(
                "--tls-key: {} must hold a key in PEM format, with no passphrase",
                key_path.display()
            )
        })?;
    CertifiedKey::from_der(chain, private_key, &default_provider())
        .map(Arc::new)
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                anyhow!("--tls-key is not the key of the first certificate in --tls-cert")
            }
            error => anyhow!("--tls-cert and --tls-key cannot be used: {error}"),
        })
}
