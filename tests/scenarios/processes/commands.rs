//! Tests `migrate`, `check` and `admin-token`, and what `serve` refuses at its start.

use futures::future::join_all;
use rustix::process::Signal;
use serde_json::Value;
use trunkline::local::{Process, Redis, free_port};
use trunkline_client::Client;
use trunkline_domain::Reason;
use trunkline_tests::{Database, TestCloud, refused};

#[tokio::test]
async fn of_several_migrations_at_once_one_does_the_work_and_all_succeed() {
    let database = Database::empty().await;
    let mut runs = join_all((0..6).map(|_| database.run(&["migrate"]))).await;
    runs.sort();
    assert!(runs.iter().all(|(code, _)| *code == 0), "{runs:#?}");
    assert!(runs[0].1.starts_with("Migrations applied"), "{runs:#?}");
    assert!(
        runs[1..]
            .iter()
            .all(|(_, output)| output == "The database is up to date."),
        "{runs:#?}"
    );
    assert_eq!(database.count("installation").await, 1);
}

#[tokio::test]
async fn check_passes_a_sound_installation_and_names_the_invariant_in_a_broken_one() {
    let mut cloud = TestCloud::start().await;
    cloud.active_private_connection().await;
    assert_eq!(
        cloud.database.run(&["check"]).await,
        (0, "All invariants hold.".to_owned())
    );

    cloud.expect_violations = true;
    cloud
        .database
        .execute("UPDATE usage SET used = used + 1 WHERE measure = 'trunks'")
        .await;
    let (code, output) = cloud.database.run(&["check"]).await;
    assert!(
        code == 1 && output.starts_with("invariant 3: ") && output.contains("trunks"),
        "{code}: {output}"
    );
}

#[tokio::test]
async fn a_new_installation_admits_only_the_token_that_admin_token_prints() {
    let database = Database::empty().await;
    let dir = tempfile::tempdir().unwrap();
    let (code, output) = database.run(&["admin-token"]).await;
    assert!(
        code == 1 && output.contains("run `trunkline migrate`"),
        "{code}: {output}"
    );

    let redis = Redis::start(dir.path()).await.unwrap();
    let listen = format!("127.0.0.1:{}", free_port().unwrap());
    let serve = database.command(&["serve", "--redis-url", &redis.url, "--listen", &listen]);
    let mut server = Process::spawn(serve, &dir.path().join("server.log"), Signal::KILL).unwrap();
    server.wait_for_output("listening").await.unwrap();
    assert_eq!(database.count("tokens").await, 0);

    let (code, token) = database.run(&["admin-token"]).await;
    assert_eq!((code, database.count("tokens").await), (0, 1));
    let admin = Client::new([format!("http://{listen}")], &token).unwrap();
    admin
        .post::<Value>(
            "/admin/v1/organizations",
            &serde_json::json!({"name": "first"}),
        )
        .await
        .unwrap();
    for wrong_token in ["", "admin", &token[..token.len() - 1], &database.secret_key] {
        refused(
            admin
                .with_token(wrong_token)
                .get("/admin/v1/organizations")
                .await,
            Reason::Unauthenticated,
        );
    }
}

#[tokio::test]
async fn a_wrong_or_malformed_secret_key_is_refused_at_the_start_and_not_quoted() {
    let cloud = TestCloud::start().await;
    let wrong = Database::at(cloud.database.url.clone());
    let malformed = Database {
        secret_key: "correct horse".to_owned(),
        ..wrong.clone()
    };
    for (database, advice) in [
        (wrong, "the secret key is not the one"),
        (malformed, "--secret-key: "),
    ] {
        let (code, output) = database
            .run(&[
                "serve",
                "--redis-url",
                &cloud.redis.url,
                "--listen=127.0.0.1:0",
            ])
            .await;
        assert!(
            code == 1 && output.contains(advice) && !output.contains(&database.secret_key),
            "{code}: {output}"
        );
    }
}
