//! Checks the current code against what each release promised, as recorded in that release's folder
//! in `tests/releases`.

mod breaks;
mod comparison;
mod names;
mod record;
mod stored;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use trunkline_tests::in_repository;

/// Returns every release's folder, and asserts that the current version has one.
fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(in_repository("tests/releases"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(
        folders.contains(&current()),
        "This version has no fixtures. Run `make release-fixtures`."
    );
    folders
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
