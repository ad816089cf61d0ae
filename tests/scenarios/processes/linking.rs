//! The agent, monapp and the Terraform provider must have no way into Postgres or Redis.
//!
//! All the programs belong to one package, which depends on the database crates. So only the built
//! binaries can show what each program really contains.

use std::process::Command;

use trunkline_tests::program;

/// A crate's name starts with one of these if the crate talks to Postgres or Redis.
const DATABASE_CRATES: [&str; 4] = ["sea_orm", "sqlx", "redis", "apalis"];

#[test]
fn only_the_server_links_a_database_crate() {
    // The server has them all, which proves that the symbols would show them.
    assert_eq!(linked("trunkline", &DATABASE_CRATES), DATABASE_CRATES);
    for binary in [
        "trunkline-agent",
        "trunkline-monapp",
        "terraform-provider-trunkline",
    ] {
        assert_eq!(linked(binary, &DATABASE_CRATES), [""; 0], "{binary}");
        // A binary that was stripped of its symbols must not pass.
        assert_eq!(linked(binary, &["trunkline_client"]), ["trunkline_client"]);
    }
}

/// Returns the prefixes for which the binary has a symbol of a crate whose name starts like that.
fn linked(binary: &str, prefixes: &[&'static str]) -> Vec<&'static str> {
    let output = Command::new("nm")
        .args(["--demangle", "--no-sort"])
        .arg(program(binary).get_program())
        .output()
        .expect("`nm` is missing; install binutils");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");

    let symbols = String::from_utf8_lossy(&output.stdout);
    // A crate's name starts a symbol's path, or follows the `<` of `<Type as Trait>::method`.
    let is_linked = |prefix: &&str| {
        symbols.contains(&format!(" {prefix}")) || symbols.contains(&format!("<{prefix}"))
    };
    prefixes.iter().copied().filter(is_linked).collect()
}
