//! Reads a connection's BGP key from the config file, the environment or a file of its own. No
//! message quotes a key.

use std::path::Path;

use trunkline_domain::{
    Invalid, Reason,
    peering::{HIDDEN, Sealed},
};
use trunkline_wire::text::decode;

use super::resolver::{Entry, Resolver};
use crate::{Sources, sources::relative_to_config};

/// The three fields that can give a connection's key. At most one may be set.
pub struct KeyFields<'a> {
    pub key: Option<&'a str>,
    pub key_env: Option<&'a str>,
    pub key_file: Option<&'a str>,
}

impl Resolver<'_> {
    /// Stores the key in `WantedState::keys`, and returns the placeholder that the resource holds.
    /// Returns `None` if the connection has no key, or a faulty one.
    pub(super) fn key(&mut self, entry: &Entry, given: KeyFields) -> Option<Sealed> {
        let placeholder = Some(Sealed(HIDDEN.to_owned()));
        let ambiguous = || Err(invalid_key("Give only one of key, key_env and key_file."));
        let (field, text) = match (given.key, given.key_env, given.key_file) {
            (None, None, None) => return None,
            (Some(HIDDEN), None, None) if self.context.has_api => return placeholder,
            (Some(key), None, None) => ("key", inline_key(key)),
            (None, Some(variable), None) => ("key_env", key_in_variable(variable)),
            (None, None, Some(path)) => {
                let path = relative_to_config(self.context.config_path, path);
                ("key_file", key_in_file(&path, self.context.sources))
            }
            (_, _, None) => ("key_env", ambiguous()),
            (_, _, Some(_)) => ("key_file", ambiguous()),
        };
        // A valid key has no space or line end in it, so trimming loses nothing.
        let key = text.and_then(|text| text.trim().parse());
        let key = self.faults.check(&entry.field(field), key)?;
        self.wanted.keys.insert(entry.id.clone(), key);
        placeholder
    }
}

fn inline_key(key: &str) -> Result<String, Invalid> {
    match key {
        HIDDEN => Err(invalid_key(
            "The devices need the real key. Use `trunkline export --key-dir`.",
        )),
        "" => Err(invalid_key(
            "This is empty to YAML. Put the key in quotes, or remove the line.",
        )),
        _ => Ok(key.to_owned()),
    }
}

fn key_in_variable(name: &str) -> Result<String, Invalid> {
    // The message leaves out the name, which may be the key itself, written in the wrong field.
    std::env::var(name.trim())
        .map_err(|_| invalid_key("There is no such environment variable. Set it, or use key_file."))
}

fn key_in_file(path: &Path, sources: &mut Sources) -> Result<String, Invalid> {
    let bytes = sources.read(path).map_err(|error| {
        invalid_key(&format!(
            "Cannot read it: {error}. Give a path from this file's folder."
        ))
    })?;
    decode(&bytes).map_err(|error| invalid_key(&error.to_string()))
}

fn invalid_key(description: &str) -> Invalid {
    Invalid::new(Reason::InvalidBgpKey, description)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_key(bytes: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        key_in_file(file.path(), &mut Sources::default()).map_err(|invalid| invalid.description)
    }

    #[test]
    fn a_key_file_is_decoded_or_refused_with_the_fix() {
        assert_eq!(read_key(b"\xff\xfek\0e\0y\0").as_deref(), Ok("key"));
        for bytes in [&b"hunter2\xe9"[..], b"k\0e\0y\0"] {
            let description = read_key(bytes).unwrap_err();
            assert!(description.ends_with("Save the file as UTF-8."));
            assert!(!description.contains("hunter2"));
        }
    }
}
