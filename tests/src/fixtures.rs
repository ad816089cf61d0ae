//! Sets up what a release has recorded in its folder in `tests/releases`.

use std::{fs, path::Path};

use crate::Database;

/// Fills the empty database at `url` with the release's dump.
pub async fn restore_release(release: &Path, url: String) -> Database {
    let read = |name| fs::read_to_string(release.join(name)).unwrap();
    let database = Database {
        url,
        secret_key: read("secret-key"),
    };
    database.restore(&read("database.sql")).await;
    database
}

/// Copies the files of a folder, but not its subfolders.
pub fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from)
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| entry.path().is_file())
    {
        fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}
