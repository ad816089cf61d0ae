//! No secret crosses a network unencrypted unless someone has said that it may.

use trunkline_tests::{Database, Receiver, program, run_to_end};

/// The reserved name never resolves, and each program refuses before it would try.
const ELSEWHERE: &str = "http://trunkline.invalid:8080";

#[tokio::test]
async fn no_program_sends_a_token_over_plain_http_to_another_machine() {
    let here = Receiver::start(200).await;
    let both = format!("--api={},{ELSEWHERE}", here.url);
    let only_here = format!("--api={}", here.url);
    let write = format!("--remote-write-url={ELSEWHERE}");
    let billing = format!("--billing-url={ELSEWHERE}");
    let state = [
        "--database-url=postgres://127.0.0.1:1/none",
        "--secret-key=none",
        "--redis-url=redis://127.0.0.1:1",
    ];
    let lines: [&[&str]; 7] = [
        &["trunkline", "pop", "list", &both],
        &["trunkline", "export", &both],
        &["trunkline-agent", "check", &both],
        &["trunkline-agent", "run", "--listen=127.0.0.1:0", &both],
        &["trunkline-monapp", "run", "--listen=127.0.0.1:0", &both],
        &[
            "trunkline-monapp",
            "run",
            "--listen=127.0.0.1:0",
            &only_here,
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
        let (code, said) = run_to_end(command).await;
        assert!(
            code == 1
                && said.contains(
                    "unencrypted to trunkline.invalid; use https://, or set --allow-plain-http"
                ),
            "{line:?}: {said}"
        );
    }
    assert!(here.posts().is_empty());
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
        let (code, said) = run_to_end(command).await;
        assert!(code == 0 && said.contains("ams-1"), "{said}");
    }
}

#[tokio::test]
async fn a_postgres_on_another_machine_must_show_a_certificate() {
    let database = Database::create().await;
    // The resolver reads this short form as 127.0.0.1, while to Trunkline it is a name like any other machine's.
    let remote = database.url.replace("127.0.0.1", "127.1");
    assert_ne!(remote, database.url);
    let (code, said) = Database::at(remote.clone()).run(&["migrate"]).await;
    assert!(
        code == 1 && said.contains("TLS") && said.contains("sslmode=disable"),
        "{said}"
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
