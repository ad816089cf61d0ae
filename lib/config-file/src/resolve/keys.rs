//! A connection's BGP key: in the file, in the environment or in a file of its own. No message quotes one.

use std::path::Path;

use trunkline_domain::{
    Invalid, Reason,
    peering::{HIDDEN, Sealed},
};
use trunkline_wire::yaml;

use super::{Entry, Resolver};
use crate::{Sources, document, load::beside};

pub struct Keys<'a> {
    pub config: &'a Path,
    pub sources: &'a mut Sources,
    /// Whether there is an API whose key may be kept.
    pub may_keep: bool,
}

impl Resolver<'_> {
    pub(super) fn key(&mut self, entry: &Entry, given: &document::Connection) -> Option<Sealed> {
        let refuse = |description: &str| Err(Invalid::new(Reason::InvalidBgpKey, description));
        let (field, text) = match (given.key.as_deref(), &given.key_env, &given.key_file) {
            (None, None, None) => return None,
            (Some(HIDDEN), None, None) if self.keys.may_keep => {
                return Some(Sealed(HIDDEN.to_owned()));
            }
            (Some(HIDDEN), None, None) => (
                "key",
                refuse("The devices need the real key. Use `trunkline export --key-dir`."),
            ),
            (Some(""), None, None) => (
                "key",
                refuse("This is empty to YAML. Put the key in quotes, or remove the line."),
            ),
            (Some(key), None, None) => ("key", Ok(key.to_owned())),
            (None, Some(name), None) => match std::env::var(name.trim()) {
                Ok(key) => ("key_env", Ok(key)),
                // What stands here may be the key itself, in the wrong field.
                Err(_) => (
                    "key_env",
                    refuse("There is no such environment variable. Set it, or use key_file."),
                ),
            },
            (None, None, Some(path)) => {
                match self.keys.sources.read(&beside(self.keys.config, path)) {
                    Ok(bytes) => ("key_file", Ok(yaml::decode(&bytes).unwrap_or_default())),
                    Err(error) => (
                        "key_file",
                        refuse(&format!(
                            "Cannot read it: {error}. Give a path from this file's folder."
                        )),
                    ),
                }
            }
            (_, _, None) => (
                "key_env",
                refuse("Give only one of key, key_env and key_file."),
            ),
            (_, _, Some(_)) => (
                "key_file",
                refuse("Give only one of key, key_env and key_file."),
            ),
        };
        // No key has a space or a line end in it, so none is lost by trimming.
        let key = self.faults.check(
            &entry.field(field),
            text.and_then(|text| text.trim().parse()),
        )?;
        self.wanted.keys.insert(entry.id.clone(), key);
        Some(Sealed(HIDDEN.to_owned()))
    }
}
