//! Builds the Debian package from the tests' own programs, and checks it with lintian.

use std::path::Path;

use tokio::process::Command;
use trunkline_tests::{command_definitions, in_repository, program};

/// Runs a tool without the usual time limit, because packing and checking take minutes on a busy
/// machine. Returns its standard output.
async fn output_of(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout
}

/// Returns the names of the pages for a command and for all its subcommands.
fn page_names(prefix: &str, command: &clap::Command) -> Vec<String> {
    let name = format!("{prefix}{}", command.get_name());
    let subcommands = command.get_subcommands();
    let mut names: Vec<_> = subcommands
        .flat_map(|subcommand| page_names(&format!("{name}-"), subcommand))
        .collect();
    names.push(name);
    names
}

#[tokio::test]
async fn the_package_has_a_page_for_each_command_and_the_changelog_and_passes_lintian() {
    let dir = tempfile::tempdir().unwrap();
    let trunkline = program("trunkline");
    let programs = Path::new(trunkline.get_program()).parent().unwrap();
    let mut build = Command::new(in_repository("package/build"));
    output_of(build.arg(programs).arg(dir.path())).await;
    output_of(Command::new(in_repository("package/check")).arg(dir.path())).await;

    let package = dir.path().read_dir().unwrap().next().unwrap().unwrap();
    let mut extract = Command::new("dpkg-deb");
    output_of(extract.arg("--extract").arg(package.path()).arg(dir.path())).await;
    let shared = dir.path().join("usr/share");
    for program in command_definitions() {
        for name in page_names("", &program) {
            let page = shared.join(format!("man/man1/{name}.1.gz"));
            assert!(page.exists(), "{name} has no page");
        }
    }
    let unpack = async |file: &str| output_of(Command::new("zcat").arg(shared.join(file))).await;
    let page = unpack("man/man1/trunkline-trunk-create.1.gz").await;
    for text in ["transceiver", "Such as 10GBASE", "TRUNKLINE_FOLDER"] {
        assert!(page.contains(text), "{text}\n{page}");
    }
    assert_eq!(
        unpack("doc/trunkline/changelog.gz").await,
        include_str!("../../../CHANGELOG.md")
    );
}
