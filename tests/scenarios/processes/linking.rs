//! The agent and monapp run beside the devices, and must have no way into Postgres or Redis.

use std::process::Command;

#[test]
fn the_agent_and_monapp_link_no_database_crate() {
    assert_eq!(
        database_crates("trunkline"),
        ["sea-orm", "sqlx", "redis", "apalis"]
    );
    for package in ["trunkline-agent", "trunkline-monapp"] {
        assert_eq!(database_crates(package), [""; 0], "{package}");
    }
}

fn database_crates(package: &str) -> Vec<&'static str> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "tree",
        "--offline",
        "--edges=normal",
        "--prefix=none",
        "--package",
        package,
    ]);
    let output = cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let tree = String::from_utf8(output.stdout).unwrap();
    let families = ["sea-orm", "sqlx", "redis", "apalis"].into_iter();
    families
        .filter(|family| tree.lines().any(|line| line.starts_with(family)))
        .collect()
}
