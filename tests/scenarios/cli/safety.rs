//! Tests how the command line treats mistakes, BGP keys and text that a tenant has written.

use std::collections::BTreeSet;

use serde_json::json;
use trunkline_client::Client;
use trunkline_tests::{TestCloud, path};

use super::{PEERING, TRUNK, users};

#[tokio::test]
async fn errors_name_their_flags_and_a_dry_run_changes_nothing() {
    let cloud = TestCloud::start().await;
    let [tenant, admin] = users(&cloud);
    assert!(
        admin
            .succeeds(&format!("{TRUNK} --dry-run"), "")
            .await
            .contains("portName: port1")
    );
    assert_eq!(admin.json("trunk list").await, json!([]));
    admin.succeeds(&format!("{TRUNK} --name main"), "").await;

    let output = tenant
        .fails("private-connection create --trunk main --vlan 1 --subnet 10.9.0.0/30 --cloud-ip 10.9.0.9 --route x")
        .await;
    let flags: BTreeSet<_> = output
        .lines()
        .skip(1)
        .map(|line| line.trim().split(':').next().unwrap())
        .collect();
    assert_eq!(
        flags,
        ["--cloud-ip", "--peer-asn", "--peer-ip", "--route", "--vlan"].into(),
        "{output}"
    );
    for (user, line, advice) in [
        (
            &tenant,
            "trunk get mian",
            "there is no trunk named \"mian\"",
        ),
        (&tenant, "trunk update main", "give something to change"),
        (
            &tenant,
            "trunk update main --capacity fast",
            "--capacity: \"fast\" is not a capacity.",
        ),
        (
            &tenant,
            "trunk update main --capacity 2G",
            "It takes the support role. (PERMISSION_DENIED)",
        ),
        (&admin, "network create", "--folder: This field is required"),
        (
            &admin,
            "network create --folder default",
            "ORGANIZATION/default",
        ),
        (&admin, "cluster get ../document", "is not an id"),
        (
            &admin,
            &TRUNK.replace("10gbase-lr", "100GBASE-LR4 --dry-run"),
            "(NO_FREE_PORT)",
        ),
    ] {
        let output = user.fails(line).await;
        assert!(output.contains(advice), "{line}\n{output}");
    }
    assert_eq!(tenant.run("trunk frobnicate", "").await.0, 2);

    cloud.pause_agent().await;
    let waiting = tenant.json("trunk delete main --async").await;
    cloud.resume_agent().await;
    let id = waiting["id"].as_str().unwrap();
    assert_eq!(
        (
            waiting.get("done"),
            tenant.succeeds(&format!("operation wait {id}"), "").await
        ),
        (None, String::new())
    );
    assert!(
        tenant
            .fails(&format!("operation cancel {id}"))
            .await
            .contains("TOO_LATE")
    );
}

#[tokio::test]
async fn a_key_comes_from_a_file_and_goes_only_on_purpose() {
    let cloud = TestCloud::start().await;
    let [tenant, _] = users(&cloud);
    let trunk = cloud.active_trunk("ams-1").await;
    let create = format!(
        "private-connection create --name link --trunk {} {PEERING} --key-file -",
        trunk.id
    );
    let (code, stdout, stderr) = tenant.run(&create, "distinctive\r\n").await;
    assert!(
        code == 0 && !(stdout + &stderr).contains("distinctive"),
        "{stderr}"
    );
    assert!(
        tenant
            .fails("private-connection update link --key-file -")
            .await
            .contains("--no-key")
    );
    tenant
        .succeeds("private-connection update link --peer-asn 65002", "")
        .await;
    assert!(
        cloud
            .device("ams-edge-1")
            .config
            .contains("password distinctive\n")
    );
    tenant
        .succeeds("private-connection update link --no-key", "")
        .await;
    assert!(!cloud.device("ams-edge-1").config.contains("password"));
}

#[tokio::test]
async fn a_tenants_text_neither_steers_a_terminal_nor_catches_anothers_command() {
    let cloud = TestCloud::start().await;
    let [_, admin] = users(&cloud);
    let stranger = cloud.as_stranger();
    let own = cloud
        .create(path::NETWORKS, json!({"name": "same"}))
        .await
        .succeeds()
        .await;
    let create = async |api: &Client, body| {
        api.finish(api.post(path::NETWORKS, &body).await.unwrap())
            .await
            .unwrap()
    };
    for name in [&*own.id, "same"] {
        create(
            &stranger.tenant,
            json!({"folderId": stranger.folder, "name": name, "description": "a\u{202e}b"}),
        )
        .await;
    }
    assert_eq!(
        admin.json(&format!("network get {}", own.id)).await["name"],
        "same"
    );
    assert!(admin.fails("network delete same").await.contains(&own.id));
    assert_eq!(
        admin
            .json("network get same --folder tenant-a/default")
            .await["id"],
        own.id
    );
    let (_, table, note) = admin.run("network list --limit 2", "").await;
    assert!(
        table.lines().count() == 3 && table.contains("a\\u{202e}b") && note.contains("--limit"),
        "{table}{note}"
    );
}
