//! A certificate authority for tests of TLS. It runs `openssl` and keeps its files in a folder.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use trunkline_tls::{Identity, Trust};

pub struct Authority {
    /// The authority's own certificate.
    pub file: PathBuf,
}

impl Authority {
    pub fn create(file: PathBuf) -> Self {
        request(&file, &["-subj", "/CN=Test authority"]);
        Self { file }
    }

    pub fn trust(&self) -> Trust {
        Trust::read(self.file.to_str().unwrap()).unwrap()
    }

    /// Writes a certificate for 127.0.0.1 to `file`. Its key goes beside it, with the extension
    /// `.key`.
    pub fn issue(&self, file: &Path) -> Identity {
        self.issue_for("IP:127.0.0.1", file)
    }

    pub fn issue_for(&self, name: &str, file: &Path) -> Identity {
        let key = self.file.with_extension("key");
        let name = format!("subjectAltName={name}");
        let signer = [
            "-CA",
            self.file.to_str().unwrap(),
            "-CAkey",
            key.to_str().unwrap(),
            "-subj",
            "/CN=Test server",
        ];
        request(
            file,
            &[
                &signer[..],
                &["-addext", &name, "-addext", "basicConstraints=CA:FALSE"],
            ]
            .concat(),
        );
        Identity::read(file.to_owned(), file.with_extension("key")).unwrap()
    }
}

fn request(file: &Path, options: &[&str]) {
    let mut openssl = Command::new("openssl");
    openssl.args([
        "req",
        "-x509",
        "-days",
        "2",
        "-noenc",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
    ]);
    openssl
        .args(options)
        .arg("-out")
        .arg(file)
        .arg("-keyout")
        .arg(file.with_extension("key"));
    let output = openssl
        .output()
        .expect("openssl is missing; `make test` installs it");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
