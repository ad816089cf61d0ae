//! The authorities that a program trusts, and HTTP clients that trust them.

use std::sync::Arc;

use reqwest::{Certificate, ClientBuilder, Url, redirect::Policy};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

/// The authorities in one file, or by default the system's.
#[derive(Clone, Default)]
pub struct Trust(Option<Arc<[u8]>>);

impl Trust {
    /// Parses a setting.
    pub fn read(path: &str) -> Result<Self, String> {
        let pem = std::fs::read(path).map_err(|error| format!("cannot read it: {error}"))?;
        let mut roots = RootCertStore::empty();
        let all_usable = CertificateDer::pem_slice_iter(&pem).all(|read| read.is_ok_and(|der| roots.add(der).is_ok()));
        if !all_usable || roots.is_empty() {
            return Err("it must hold one or more certificates in PEM format".to_owned());
        }
        Ok(Self(Some(pem.into())))
    }

    /// `None` for the system's.
    pub fn pem(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }

    /// For calls to these URLs alone. It uses no proxy and follows no redirect, so tokens go nowhere else.
    pub fn http<'a>(&self, urls: impl IntoIterator<Item = &'a Url>) -> ClientBuilder {
        let builder = reqwest::Client::builder().no_proxy().redirect(Policy::none());
        match self.pem() {
            Some(pem) => builder.tls_certs_only(Certificate::from_pem_bundle(pem).expect("`read` has parsed it")),
            None if urls.into_iter().any(|url| url.scheme() == "https") => builder,
            // Plain HTTP must also work on a system that has no authorities.
            None => builder.tls_certs_only([]),
        }
    }
}

/// An `http` or `https` URL.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
