//! Reads a secret setting from a file of its own.

use std::{ffi::OsString, path::Path};

use anyhow::{Context, ensure};

/// Returns the file's only line, without its line end. The file is UTF-8, or has a byte order mark
/// (BOM) that names its encoding.
pub fn read_secret(path: &Path) -> anyhow::Result<OsString> {
    // This message leaves out the path, because a path that names no file may be the secret itself.
    let bytes = std::fs::read(path).context("cannot read the file that it names")?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    // NUL is valid UTF-8, so UTF-16 without a BOM would otherwise pass as some other text.
    ensure!(
        !is_malformed && !text.contains('\0'),
        "{} is not UTF-8 text, or UTF-16 text with a byte order mark; save it as UTF-8",
        path.display()
    );
    // A file that was converted from another encoding may start with two BOMs.
    let secret = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n']);
    ensure!(!secret.trim().is_empty(), "{} is empty", path.display());
    ensure!(
        !secret.contains(['\r', '\n']),
        "{} must hold the secret alone, on one line",
        path.display()
    );
    Ok(secret.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> anyhow::Result<OsString> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_secret(file.path())
    }

    #[test]
    fn a_secret_file_is_decoded_or_refused_with_the_fix() {
        assert_eq!(read(b"\xff\xfek\0e\0y\0\r\0\n\0").unwrap(), "key");
        for bytes in [&b"hunter2\xe9"[..], b"k\0e\0y\0"] {
            let message = format!("{:#}", read(bytes).unwrap_err());
            assert!(message.ends_with("save it as UTF-8"), "{message}");
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}
