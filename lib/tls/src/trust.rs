//! Holds the certificate authorities that a program trusts, builds HTTP clients that trust them,
//! and keeps secrets off unencrypted connections.

use std::{net::IpAddr, sync::Arc};

use reqwest::{Certificate, ClientBuilder, Url, redirect::Policy};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

#[derive(Clone, Default)]
pub struct Trust {
    /// The authorities' certificates in PEM format. With `None`, the system's are trusted.
    authorities: Option<Arc<[u8]>>,
    /// Whether a secret may travel to another machine unencrypted.
    allow_plain_http: bool,
}

impl Trust {
    /// Reads the authorities from a PEM file. This serves as the value parser of `--ca-file`.
    pub fn read(path: &str) -> Result<Self, String> {
        let pem = std::fs::read(path).map_err(|error| format!("cannot read it: {error}"))?;
        let mut roots = RootCertStore::empty();
        let all_usable = CertificateDer::pem_slice_iter(&pem)
            .all(|certificate| certificate.is_ok_and(|der| roots.add(der).is_ok()));
        if !all_usable || roots.is_empty() {
            return Err("it must hold one or more certificates in PEM format".to_owned());
        }
        Ok(Self {
            authorities: Some(pem.into()),
            ..Self::default()
        })
    }

    pub fn allowing_plain_http(self, allow_plain_http: bool) -> Self {
        Self {
            allow_plain_http,
            ..self
        }
    }

    /// Refuses a URL over which a token, or a password in the URL, would reach another machine
    /// unencrypted.
    pub fn require_safe_transport(&self, url: &Url, sends_token: bool) -> anyhow::Result<()> {
        let host = url.host_str().unwrap_or_default();
        let sends_secret = sends_token || !url.username().is_empty() || url.password().is_some();
        let is_exposed = sends_secret && url.scheme() == "http" && !is_this_machine(host);
        anyhow::ensure!(
            !is_exposed || self.allow_plain_http,
            "a secret would travel unencrypted to {host}; use https://, or set --allow-plain-http if you trust that network"
        );
        Ok(())
    }

    /// Returns the authorities' certificates, or `None` if the system's are trusted.
    pub fn pem(&self) -> Option<&[u8]> {
        self.authorities.as_deref()
    }

    /// Starts to build a client that is meant only for these URLs. The client uses no proxy and
    /// follows no redirect, so its tokens go nowhere else.
    pub fn http_client_builder<'a>(
        &self,
        urls: impl IntoIterator<Item = &'a Url>,
    ) -> ClientBuilder {
        let builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(Policy::none());
        match self.pem() {
            Some(pem) => builder
                .tls_certs_only(Certificate::from_pem_bundle(pem).expect("`read` has parsed it")),
            None if urls.into_iter().any(|url| url.scheme() == "https") => builder,
            // Plain HTTP must also work on a system that has no authorities.
            None => builder.tls_certs_only([]),
        }
    }
}

/// Whether a connection to this host stays on this machine. The host's name is not looked up,
/// since the answer could change later.
pub fn is_this_machine(host: &str) -> bool {
    let address = host
        .trim_matches(['[', ']'])
        .parse::<IpAddr>()
        .map(|address| address.to_canonical());
    // Linux treats a connection to 0.0.0.0 as a connection to the local machine.
    address.map_or(host.eq_ignore_ascii_case("localhost"), |address| {
        address.is_loopback() || address.is_unspecified()
    })
}

/// Returns `None` unless the text is an `http` or `https` URL.
pub fn parse_http_url(text: &str) -> Option<Url> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_over_plain_http_only_to_this_machine_or_when_allowed() {
        let is_safe = |trust: &Trust, url, token| {
            trust
                .require_safe_transport(&parse_http_url(url).unwrap(), token)
                .is_ok()
        };
        let strict = Trust::default();
        let lenient = Trust::default().allowing_plain_http(true);
        for url in [
            "http://127.0.0.2:1",
            "http://LOCALHOST",
            "http://[::1]:1",
            "http://0.0.0.0",
            "https://a.example",
        ] {
            assert!(is_safe(&strict, url, true), "{url}");
        }
        for url in [
            "http://192.0.2.1",
            "http://localhost.example",
            "http://127.0.0.1.example",
            "http://[2001:db8::1]",
        ] {
            assert!(
                !is_safe(&strict, url, true)
                    && is_safe(&strict, url, false)
                    && is_safe(&lenient, url, true),
                "{url}"
            );
        }
        assert!(!is_safe(&strict, "http://user:password@a.example", false));
    }
}
