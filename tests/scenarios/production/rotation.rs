//! Tests `trunkline rotate-key`.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_entities::db::cipher::Cipher;
use trunkline_tests::{Database, Layout, Zones, connection_body, eventually, path};

#[tokio::test]
async fn after_a_rotation_nothing_is_under_the_old_key_and_no_device_notices() {
    let mut zones = Layout::of(1).with_short_timeouts().start().await;
    let key = |text: &str| json!({"ipv4Peering": {"peerBgpMd5Key": text}});
    let kept = zones.keyed_connection("kept-key").await;
    let changed = zones.keyed_connection("first-key").await;
    let mut body = connection_body(&zones.active_trunk("fra-1").await, 100);
    body["ipv4Peering"]["peerBgpMd5Key"] = "far-key".into();
    let order_once = async |zones: &Zones| {
        let request = zones
            .tenant
            .request(Method::POST, path::PRIVATE)
            .idempotency_key("once")
            .json(&body);
        request.send::<Value>().await.unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let first = order_once(&zones).await;
    assert!(
        zones
            .tenant
            .wait(&first, std::time::Duration::from_secs(60))
            .await
            .unwrap()
            .done
    );
    zones.cluster_command("clusters/ams-1-a:pause").await;
    let to_finish = zones.update(&changed, key("second-key")).await;
    let to_cancel = zones.update(&kept, key("x")).await;
    to_cancel.reaches("await_deploy").await;
    to_finish.reaches("await_deploy").await;

    let old = zones.database.clone();
    let new = Database::at(zones.database.url.clone());
    let rotate = ["rotate-key", "--new-secret-key", &new.secret_key];
    let (code, output) = old.run(&rotate).await;
    assert!(
        code == 1 && output.contains("a server is connected, from 127.0.0.1"),
        "{output}"
    );
    zones.servers[0].stop(Signal::TERM).await;
    let (code, output) = Database::at(old.url.clone()).run(&rotate).await;
    assert!(
        code == 1 && output.contains("the secret key is not the one"),
        "{output}"
    );

    let before = decryptable_secrets(&old, &old).await;
    let frankfurt_commits = zones.device("fra-edge-1").commits;
    assert_eq!(
        before,
        ["far-key", "first-key", "kept-key", "second-key", "x"]
            .map(str::to_owned)
            .into()
    );
    let (code, output) = old.run(&rotate).await;
    assert!(
        code == 0 && output.starts_with("Rows encrypted anew: "),
        "{output}"
    );
    assert_eq!(
        old.run(&rotate).await,
        (0, "The database is under the new key already.".to_owned())
    );
    assert_eq!(
        [
            decryptable_secrets(&new, &old).await,
            decryptable_secrets(&new, &new).await
        ],
        [BTreeSet::new(), before]
    );
    assert!(
        old.run(&["check"])
            .await
            .1
            .contains("the secret key is not the one")
    );

    zones.database = new;
    zones.restart_server(0).await;
    assert_eq!(order_once(&zones).await, first);
    to_cancel.cancel().await;
    zones.cluster_command("clusters/ams-1-a:resume").await;
    to_finish.succeeds().await;
    assert!(to_cancel.ends().await.error.is_some());
    let amsterdam_config = zones.device("ams-edge-1").config;
    assert!(
        amsterdam_config.contains("password second-key")
            && amsterdam_config.contains("password kept-key"),
        "{amsterdam_config}"
    );
    assert_eq!(zones.device("fra-edge-1").commits, frankfurt_commits);
    zones.active_trunk("fra-1").await;
    assert!(
        zones
            .device("fra-edge-1")
            .config
            .contains("password far-key")
    );
    zones.assert_invariants().await;
}

#[tokio::test]
async fn a_server_that_was_cut_off_during_a_rotation_writes_nothing_under_the_old_key() {
    let mut zones = Layout::of(1).with_short_timeouts().start().await;
    let connection = zones.keyed_connection("first-key").await;
    zones.servers[0].signal(Signal::STOP);
    zones.postgres.restart().await.unwrap();
    let new = Database::at(zones.database.url.clone());
    assert_eq!(
        zones
            .database
            .run(&["rotate-key", "--new-secret-key", &new.secret_key])
            .await
            .0,
        0
    );
    zones.servers[0].signal(Signal::CONT);

    zones.servers[0]
        .wait_for_output("the secret key is not the one")
        .await
        .unwrap();
    let update = trunkline_tests::http().patch(format!("{}{connection}", zones.address(0)));
    let update = update
        .bearer_auth(&zones.accounts.tokens.admin)
        .json(&json!({"ipv4Peering": {"peerBgpMd5Key": "x"}}));
    assert!(update.send().await.unwrap().status().is_server_error());
    eventually("it is not ready", async || {
        trunkline_tests::scrape(&format!("{}/readyz", zones.address(0)), "")
            .await
            .0
            == 503
    })
    .await;
    assert_eq!(
        decryptable_secrets(&new, &zones.database).await,
        BTreeSet::new()
    );
    zones.database = new;
    zones.assert_invariants().await;
}

/// Returns every secret in a dump of `database` that the secret key of `key_owner` decrypts.
async fn decryptable_secrets(database: &Database, key_owner: &Database) -> BTreeSet<String> {
    let dump = database.dump(&[]).await;
    let cipher = key_owner.secret_key.parse::<Cipher>().unwrap();
    let open = |word: &str| {
        Some(
            cipher
                .open(&serde_json::from_value(json!(word)).ok()?)
                .ok()?
                .expose()
                .to_owned(),
        )
    };
    dump.split(['"', '\t', '\n', '\\'])
        .filter_map(open)
        .collect()
}
