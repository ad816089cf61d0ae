//! Decodes the files that people hand to Trunkline: YAML documents, and files that hold a key.

use std::fmt;

/// The bytes are not text in a supported encoding. The message quotes none of them.
#[derive(Debug, PartialEq)]
pub struct Undecodable;

/// Decodes UTF-8, or the encoding that a byte order mark (BOM) names. The result has no BOM.
pub fn decode(bytes: &[u8]) -> Result<String, Undecodable> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // NUL is valid UTF-8, so UTF-16 without a BOM would otherwise pass as some other text.
    if is_malformed || text.contains('\0') {
        return Err(Undecodable);
    }
    // A file that was converted from another encoding may start with two BOMs.
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

impl fmt::Display for Undecodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "This is not UTF-8 text, or UTF-16 text with a byte order mark. Save the file as UTF-8.",
        )
    }
}

impl std::error::Error for Undecodable {}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn a_bom_names_the_encoding_and_is_dropped() {
        for bytes in [
            "clé".into(),
            "\u{feff}clé".into(),
            "\u{feff}\u{feff}clé".into(),
            utf16("\u{feff}clé", u16::to_le_bytes),
            utf16("\u{feff}clé", u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes).as_deref(), Ok("clé"), "{bytes:?}");
        }
    }

    #[test]
    fn any_other_encoding_is_refused() {
        for (encoding, bytes) in [
            ("Latin-1", b"cl\xe9".to_vec()),
            ("UTF-16LE, no BOM", utf16("key", u16::to_le_bytes)),
            ("UTF-16BE, no BOM", utf16("key", u16::to_be_bytes)),
            ("UTF-16, cut off", b"\xff\xfek\0e".to_vec()),
            ("UTF-32LE", b"\xff\xfe\0\0k\0\0\0".to_vec()),
        ] {
            assert_eq!(decode(&bytes), Err(Undecodable), "{encoding}");
        }
    }
}
