//! Encrypts secrets at rest, under a key that is never in the database.

use std::str::FromStr;

use base64::{Engine, engine::general_purpose::STANDARD};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce, aead::Aead};
use hmac::{Hmac, Mac};
use sha2::Sha256;
use trunkline_domain::peering::{BgpKey, Sealed};

use crate::{Error, Result};

#[derive(Clone)]
pub struct Cipher {
    aead: XChaCha20Poly1305,
    mac: Hmac<Sha256>,
}

/// Every sealed value starts with this text, which names its format.
pub(crate) const SEALED_PREFIX: &str = "v1:";

impl Cipher {
    /// Returns a new key, in the form that `from_str` reads.
    pub fn generate_key() -> String {
        STANDARD.encode(rand::random::<[u8; 32]>())
    }

    pub fn seal(&self, key: &BgpKey) -> Sealed {
        self.seal_text(key.expose())
    }

    pub fn open(&self, sealed: &Sealed) -> Result<BgpKey> {
        let key = self.open_text(sealed)?.parse();
        key.map_err(|_| Error::internal("a stored BGP key is not one"))
    }

    pub fn seal_text(&self, secret: &str) -> Sealed {
        Sealed(self.encrypt(rand::random(), secret.as_bytes()))
    }

    pub fn open_text(&self, sealed: &Sealed) -> Result<String> {
        let open = || String::from_utf8(self.decrypt(&sealed.0)?.1).ok();
        open().ok_or_else(|| {
            Error::internal("a stored secret cannot be decrypted with the secret key")
        })
    }

    /// Returns a keyed hash. Without the key, nobody can guess a short secret in the input from it.
    pub fn digest(&self, bytes: &[u8]) -> String {
        STANDARD.encode(self.mac.clone().chain_update(bytes).finalize().into_bytes())
    }

    /// Returns a digest of a BGP key. The digest also covers the connection's id, so that it does
    /// not show which connections share a key.
    pub fn digest_key(&self, connection: &str, key: &str) -> String {
        self.digest(format!("BGP key of {connection}: {key}").as_bytes())
    }

    /// Returns the value that the database stores to tell its own secret key from any other.
    pub(crate) fn key_check(&self) -> String {
        self.digest(b"key check")
    }

    /// Returns the same secret sealed by `new`, or `None` if this cipher did not seal `text`.
    /// The nonce is kept, because copies of a sealed value are compared and must stay equal.
    pub(crate) fn reseal(&self, text: &str, new: &Self) -> Option<String> {
        self.decrypt(text)
            .map(|(nonce, secret)| new.encrypt(nonce, &secret))
    }

    fn encrypt(&self, nonce: [u8; 24], secret: &[u8]) -> String {
        let text = self
            .aead
            .encrypt(&XNonce::from(nonce), secret)
            .expect("a key is far below the size limit");
        format!(
            "{SEALED_PREFIX}{}",
            STANDARD.encode([&nonce[..], &text].concat())
        )
    }

    /// Returns the nonce and the secret, or `None` if this cipher did not seal the text.
    fn decrypt(&self, sealed: &str) -> Option<([u8; 24], Vec<u8>)> {
        let bytes = STANDARD.decode(sealed.strip_prefix(SEALED_PREFIX)?).ok()?;
        let (nonce, text) = bytes.split_first_chunk::<24>()?;
        Some((*nonce, self.aead.decrypt(&XNonce::from(*nonce), text).ok()?))
    }
}

impl FromStr for Cipher {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let key = STANDARD
            .decode(text.trim())
            .ok()
            .filter(|key| key.len() == 32);
        let key = key.ok_or(
            "the secret key must be 32 bytes in base64; make one with `openssl rand -base64 32`",
        )?;
        let mac = |key: &[u8]| {
            Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length")
        };
        let derive = |purpose: &str| mac(&key).chain_update(purpose).finalize().into_bytes();
        Ok(Self {
            aead: XChaCha20Poly1305::new(&derive("seal")),
            mac: mac(&derive("digest")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_key_opens_a_secret() {
        let ours: Cipher = Cipher::generate_key().parse().unwrap();
        let theirs: Cipher = Cipher::generate_key().parse().unwrap();
        let key: BgpKey = "hunter2".parse().unwrap();
        let sealed = ours.seal(&key);
        assert_ne!(sealed, ours.seal(&key));
        assert_eq!(ours.open(&sealed).unwrap(), key);
        assert!(theirs.open(&sealed).is_err());
    }
}
