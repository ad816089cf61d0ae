//! Lists the workspace's crates, as `cargo metadata` describes them.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use serde::Deserialize;

pub struct Crate {
    /// The crate's folder in the repository, such as `lib/wire`. The root package is `src`.
    pub folder: String,
    /// The name by which Rust code imports the crate, such as `trunkline_wire`.
    pub import_name: String,
    /// The path of the crate's `lib.rs`.
    pub root_file: PathBuf,
    /// The folders of the workspace's crates that this crate depends on.
    pub dependencies: Vec<String>,
}

pub fn crates() -> Vec<Crate> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--offline", "--no-deps", "--format-version=1"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    let metadata: Metadata = serde_json::from_slice(&output.stdout).unwrap();

    let describe = |package: &Package| {
        let mut targets = package.targets.iter();
        let library = targets.find(|target| target.kind == ["lib"]).unwrap();
        let dependencies = package.dependencies.iter();
        Crate {
            folder: metadata.folder(package.manifest_path.parent().unwrap()),
            import_name: library.name.clone(),
            root_file: library.src_path.clone(),
            dependencies: dependencies
                .filter_map(|dependency| dependency.path.as_deref())
                .map(|path| metadata.folder(path))
                .collect(),
        }
    };
    metadata.packages.iter().map(describe).collect()
}

#[derive(Deserialize)]
struct Metadata {
    workspace_root: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    targets: Vec<Target>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
}

#[derive(Deserialize)]
struct Dependency {
    /// A crate from a registry has no path.
    path: Option<PathBuf>,
}

impl Metadata {
    fn folder(&self, package_dir: &Path) -> String {
        let relative = package_dir.strip_prefix(&self.workspace_root).unwrap();
        match relative.to_str().unwrap() {
            "" => "src".to_owned(),
            folder => folder.to_owned(),
        }
    }
}
