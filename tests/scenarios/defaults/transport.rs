//! Checks that no secret crosses a network unencrypted, unless someone has allowed that.

use trunkline_tests::{Database, Receiver, program, run_to_end};

/// An address on another machine. The reserved name never resolves, and each program refuses it
/// before trying to.
const ELSEWHERE: &str = "http://trunkline.invalid:8080";

#[tokio::test]
async fn no_program_sends_a_token_over_plain_http_to_another_machine() {
    let local_server = Receiver::start(200).await;
    let local_and_remote = format!("--api={},{ELSEWHERE}", local_server.url);
    let local_only = format!("--api={}", local_server.url);
    let write = format!("--remote-write-url={ELSEWHERE}");
    let billing = format!("--billing-url={ELSEWHERE}");
    let state = [
        "--database-url=postgres://127.0.0.1:1/none",
        "--secret-key=none",
        "--redis-url=redis://127.0.0.1:1",
    ];
    let lines: [&[&str]; 7] = [
        &["trunkline", "pop", "list", &local_and_remote],
        &["trunkline", "export", &local_and_remote],
        &["trunkline-agent", "check", &local_and_remote],
        &[
            "trunkline-agent",
            "run",
            "--listen=127.0.0.1:0",
            &local_and_remote,
        ],
        &[
            "trunkline-monapp",
            "run",
            "--listen=127.0.0.1:0",
            &local_and_remote,
        ],
        &[
            "trunkline-monapp",
            "run",
            "--listen=127.0.0.1:0",
            &local_only,
            &write,
            "--remote-write-token=secret",
        ],
        &[
            &["trunkline", "serve", &billing, "--billing-token=secret"],
            &state[..],
        ]
        .concat(),
    ];
    for line in lines {
        let mut command = program(line[0]);
        command.args(&line[1..]).env("TRUNKLINE_TOKEN", "secret");
        let (code, output) = run_to_end(command).await;
        assert!(
            code == 1
                && output.contains(
                    "unencrypted to trunkline.invalid; use https://, or set --allow-plain-http"
                ),
            "{line:?}: {output}"
        );
    }
    assert!(local_server.posts().is_empty());
}

#[tokio::test]
async fn plain_http_can_be_allowed_by_a_flag_or_a_variable() {
    let cloud = trunkline_tests::TestCloud::start().await;
    for (flag, variable) in [(Some("--allow-plain-http"), "false"), (None, "true")] {
        let mut command = program("trunkline");
        // The first address answers, so the second is never called.
        command
            .args([
                "pop",
                "list",
                &format!("--api={},{ELSEWHERE}", cloud.server.url),
            ])
            .args(flag);
        command
            .env("TRUNKLINE_TOKEN", &cloud.accounts.tokens.support)
            .env("TRUNKLINE_ALLOW_PLAIN_HTTP", variable);
        let (code, output) = run_to_end(command).await;
        assert!(code == 0 && output.contains("ams-1"), "{output}");
    }
}

#[tokio::test]
async fn a_postgres_on_another_machine_must_show_a_certificate() {
    let database = Database::create().await;
    // The resolver reads this short form as 127.0.0.1, but Trunkline takes it for the name of
    // another machine.
    let remote = database.url.replace("127.0.0.1", "127.1");
    assert_ne!(remote, database.url);
    let (code, output) = Database::at(remote.clone()).run(&["migrate"]).await;
    assert!(
        code == 1 && output.contains("TLS") && output.contains("sslmode=disable"),
        "{output}"
    );

    assert_eq!(
        Database::at(format!("{remote}?sslmode=disable"))
            .run(&["migrate"])
            .await
            .0,
        0
    );
    let mut by_variable = Database::at(remote).command(&["migrate"]);
    by_variable.env("PGSSLMODE", "disable");
    assert_eq!(run_to_end(by_variable).await.0, 0);
}
