//! What each release promised, from its folder in `tests/releases`, against today's code.

mod breaks;
mod names;
mod record;
mod stored;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use trunkline_tests::in_repository;

/// Today's version is among them.
fn releases() -> Vec<PathBuf> {
    let all = fs::read_dir(in_repository("tests/releases"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let all: Vec<_> = all.filter(|path| path.is_dir()).collect();
    assert!(
        all.contains(&current()),
        "This version has no fixtures. Run `make release-fixtures`."
    );
    all
}

fn current() -> PathBuf {
    in_repository("tests/releases").join(env!("CARGO_PKG_VERSION"))
}

fn read(release: &Path, name: &str) -> String {
    fs::read_to_string(release.join(name)).unwrap()
}

fn json<T: DeserializeOwned>(release: &Path, name: &str) -> T {
    serde_json::from_str(&read(release, name)).unwrap()
}

/// The files of a folder.
fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from)
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| entry.path().is_file())
    {
        fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}
