//! Tests the two documents that a tenant needs to set up a link: the letter of authorization, and
//! the config for its own router.

use serde_json::json;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, connection_body, path, refused, test_inventory};
use trunkline_wire::link::{CustomerConfig, LetterOfAuthorization};

use crate::api::faults_of;

#[tokio::test]
async fn a_letter_names_the_panel_position_of_each_port_and_follows_a_move() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_lag(2).await;
    let address = format!("{trunk}/letterOfAuthorization");
    assert!(
        refused(cloud.tenant.get(&address).await, Reason::NoPatchPanel)
            .message
            .contains("port1")
    );

    let mut inventory = test_inventory();
    let panel = |name: &str, ports: &str, first: u8| json!({"name": name, "rack": "Hall 2, R14", "connector": "LC", "device": "ams-access-1", "ports": ports, "first_position": first});
    inventory["operator"] = "Example Cloud".into();
    inventory["points_of_presence"][0]["address"] = "1 Example Street".into();
    inventory["points_of_presence"][0]["patch_panels"] =
        json!([panel("A", "port[1-3]", 11), panel("B", "port[3-9]", 1)]);
    assert!(
        cloud
            .put_inventory(&inventory)
            .await
            .unwrap_err()
            .to_string()
            .contains("port3")
    );
    inventory["points_of_presence"][0]["patch_panels"][1] = panel("B", "port[4-9]", 1);
    cloud.put_inventory(&inventory).await.unwrap();

    let positions = |letter: &LetterOfAuthorization| {
        letter
            .cross_connects
            .iter()
            .map(|cross_connect| format!("{}/{}", cross_connect.panel, cross_connect.position))
            .collect::<Vec<_>>()
    };
    let letter: LetterOfAuthorization = cloud.tenant.get(&address).await.unwrap();
    assert_eq!(positions(&letter), ["A/11", "A/12"]);
    for fact in [
        "Example Cloud",
        "tenant-a",
        &trunk.id,
        "1 Example Street",
        "Hall 2, R14",
        "single-mode",
        "10GBASE-LR",
    ] {
        assert!(
            letter.text.contains(fact),
            "{fact} is not in:\n{}",
            letter.text
        );
    }

    cloud.pause_agent().await;
    let moving = cloud.post_staff_verb(&trunk, "relocate", json!({})).await;
    refused(cloud.tenant.get(&address).await, Reason::ResourceBusy);
    cloud.resume_agent().await;
    moving.succeeds().await;
    assert_eq!(
        positions(&cloud.tenant.get(&address).await.unwrap()),
        ["A/13", "B/1"]
    );
}

#[tokio::test]
async fn a_routers_config_has_the_key_only_for_those_who_may_see_secrets() {
    let cloud = TestCloud::start().await;
    let mut body = connection_body(&cloud.active_trunk("ams-1").await, 42);
    body["ipv4Peering"]["peerBgpMd5Key"] = "distinctive".into();
    let connection = cloud.create(path::PRIVATE, body).await.succeeds().await;
    let scope = json!({"folderId": cloud.folder});
    cloud.token_with("keeper", "viewer", scope.clone()).await;
    let secret_viewer = cloud
        .admin
        .with_token(&cloud.token_with("keeper", "secretViewer", scope).await);

    for platform in ["FRR", "JUNOS", "IOS_XE", "EOS"] {
        let address =
            format!("{connection}/customerConfig?platform={platform}&prefixes=192.168.7.0/24");
        let hidden: CustomerConfig = cloud.support.get(&address).await.unwrap();
        let shown: CustomerConfig = secret_viewer.get(&address).await.unwrap();
        assert!(
            !hidden.config.contains("distinctive")
                && hidden.config.contains(&hidden.key_placeholder)
        );
        assert!(!hidden.key_placeholder.is_empty() && shown.key_placeholder.is_empty());
        for fact in [
            "distinctive",
            "42",
            "10.9.0.1",
            "10.9.0.2",
            "4200000000",
            "4200100042",
            "192.168.7.0",
        ] {
            assert!(
                shown.config.contains(fact),
                "{fact} is not in:\n{}",
                shown.config
            );
        }
    }
    let faulty = format!(
        "{connection}/customerConfig?platform=DOS&interface=eth0%0Aexit&prefixes=10.0.0.1/8"
    );
    let fields = faults_of(cloud.tenant.get(&faulty).await);
    let fields: Vec<_> = fields
        .iter()
        .map(|fault| fault.split(' ').next().unwrap())
        .collect();
    assert_eq!(fields, ["interface", "platform", "prefixes"]);
}
