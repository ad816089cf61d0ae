//! Finds and reads the files that make up a config, and tells whether any has changed since.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// The files that a config was read from, each with its metadata at that time. A file that could
/// not be read is recorded too, because mending it is a change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources(BTreeMap<PathBuf, Option<FileStamp>>);

/// The metadata that changes when a file is written to, replaced or given other permissions.
#[derive(Clone, Debug, PartialEq)]
struct FileStamp {
    inode: u64,
    size: u64,
    ctime: i64,
    ctime_nsec: i64,
}

impl Sources {
    /// Reads a file, and records it.
    pub(crate) fn read(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.entry(path.to_owned()).or_insert_with(|| stamp(path));
        fs::read(path)
    }

    /// Returns the same files with their present metadata. The result differs from `self` if any of
    /// them has changed.
    pub fn refreshed(&self) -> Self {
        Self(
            self.0
                .keys()
                .map(|path| (path.clone(), stamp(path)))
                .collect(),
        )
    }
}

/// Resolves a path that is written in a config file. It starts from that file's folder.
pub(crate) fn relative_to_config(config_path: &Path, path: &str) -> PathBuf {
    let folder = config_path.parent().unwrap_or(config_path);
    folder.join(path.trim())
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
