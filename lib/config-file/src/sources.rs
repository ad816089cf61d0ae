//! The files that a config was read from, and whether any has changed since.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// Holds those that could not be read too, since mending one is a change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources(BTreeMap<PathBuf, Option<Stamp>>);

/// The inode, the size, and the time of the last change to either the contents or the rights.
type Stamp = (u64, u64, i64, i64);

impl Sources {
    pub(crate) fn read(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.entry(path.to_owned()).or_insert_with(|| stamp(path));
        fs::read(path)
    }

    /// The same files as they are now.
    pub fn again(&self) -> Self {
        Self(
            self.0
                .keys()
                .map(|path| (path.clone(), stamp(path)))
                .collect(),
        )
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path)
        .ok()
        .map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
