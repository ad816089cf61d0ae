//! Checks that a BGP key reaches the device and those who may view secrets, and appears nowhere
//! else.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, refused};

use super::raw;

fn key_update(text: &str) -> Value {
    json!({"ipv4Peering": {"peerBgpMd5Key": text}})
}

#[tokio::test]
async fn a_key_changes_only_when_it_is_meant_to() {
    let cloud = TestCloud::start().await;
    let connection = cloud.keyed_connection("first").await;
    let on_device = || {
        cloud
            .device("ams-edge-1")
            .config
            .lines()
            .find_map(|line| Some(line.split_once(" password ")?.1.to_owned()))
    };

    cloud
        .update(&connection, key_update("it's;$(second)"))
        .await
        .succeeds()
        .await;
    assert_eq!(
        (
            on_device().as_deref(),
            cloud.cluster("ams-1-a").await.last_new_version.0
        ),
        (Some("it's;$(second)"), 3)
    );
    for body in [
        key_update("*** hidden ***"),
        json!({"name": "x"}),
        json!({"updateMask": "ipv4Peering", "ipv4Peering": trunkline_tests::peering(65002)}),
    ] {
        cloud.update(&connection, body).await.succeeds().await;
        assert_eq!(on_device().as_deref(), Some("it's;$(second)"));
    }
    for bad in ["new\nline", "what?", "ключ", &"k".repeat(81)] {
        refused(
            cloud
                .tenant
                .patch(&connection.to_string(), &key_update(bad))
                .await,
            Reason::InvalidBgpKey,
        );
    }
    cloud
        .update(&connection, key_update(""))
        .await
        .succeeds()
        .await;
    cloud
        .update(&connection, key_update("*** hidden ***"))
        .await
        .succeeds()
        .await;
    assert_eq!(on_device(), None);
}

#[tokio::test]
async fn only_a_secret_viewer_reads_a_key() {
    let cloud = TestCloud::start().await;
    let connection = cloud.keyed_connection("the-key").await;
    let scope = json!({"folderId": cloud.folder});
    let read = async |token: &str| {
        cloud
            .tenant
            .with_token(token)
            .get::<Value>(&connection.to_string())
            .await
            .unwrap()["ipv4Peering"]["peerBgpMd5Key"]
            .take()
    };
    let token = cloud.token_with("auditor", "admin", scope.clone()).await;
    assert_eq!(
        [
            read(&token).await,
            read(&cloud.accounts.tokens.support).await
        ],
        ["*** hidden ***"; 2]
    );
    cloud.token_with("auditor", "secretViewer", scope).await;
    assert_eq!(read(&token).await, "the-key");
}

#[tokio::test]
async fn a_key_and_a_token_are_found_nowhere() {
    const KEY: &str = "Distinctive-Zebra";
    let logs = trunkline_tests::Logs::capture();
    let cloud = TestCloud::start().await;
    let connection = cloud.keyed_connection(&format!("{KEY}-1")).await;
    cloud
        .update(&connection, key_update(&format!("{KEY}-2")))
        .await
        .succeeds()
        .await;
    cloud
        .set_faults(
            "ams-edge-1",
            json!({"rejectContaining": format!("{KEY}-3")}),
        )
        .await;
    cloud
        .update(&connection, key_update(&format!("{KEY}-3")))
        .await
        .fails_with(Reason::DeviceRejected)
        .await;
    assert!(
        cloud
            .device("ams-edge-1")
            .config
            .contains(&format!("{KEY}-2"))
    );

    let admin = &cloud.accounts.tokens.admin;
    let target = connection.to_string();
    let preview = cloud
        .admin
        .request(Method::PATCH, &target)
        .query("validateOnly", true)
        .json(&key_update(KEY))
        .send::<Value>()
        .await
        .unwrap();
    let mut texts = vec![preview.to_string(), cloud.database.dump(&[]).await];
    for body in [
        key_update(&format!("{KEY} 4")).to_string(),
        format!("{{\"ipv4Peering\": {KEY}"),
        json!({"ipv4Peering": KEY}).to_string(),
    ] {
        texts.push(raw(&cloud, admin, "PATCH", &target, body).await.1);
    }
    let operations: Value = cloud.admin.get("/operations").await.unwrap();
    let steps = operations["operations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|operation| format!("/operations/{}/steps", operation["id"].as_str().unwrap()));
    let versions =
        (1..=5).map(|version| format!("/inventory/v1/clusters/ams-1-a/versions/{version}"));
    let lists = [
        path::PRIVATE,
        "/operations",
        "/admin/v1/audit",
        "/admin/v1/tokens",
        "/inventory/v1/clusters",
        "/gateway/v1/handoffs",
        "/metrics",
    ];
    for target in steps.chain(versions).chain(lists.map(str::to_owned)) {
        let (status, text) = raw(&cloud, admin, "GET", &target, "").await;
        assert_eq!(status, 200, "{target}");
        texts.push(text);
    }
    texts.push(logs.text());

    // These texts prove that the search covers the places where the key would show.
    for expected in ["*** changed ***", "password", "a deploy failed"] {
        assert!(
            texts.iter().any(|text| text.contains(expected)),
            "{expected}"
        );
    }
    assert_eq!(
        texts
            .iter()
            .find(|text| text.contains(KEY) || text.contains(admin)),
        None
    );
}
