//! Tests that a mistyped word gets a suggestion only if a known word resembles it.

use serde_json::json;
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, program, refused, run_to_end};

use crate::migration::example;

#[tokio::test]
async fn a_command_or_a_flag_is_suggested_only_for_a_slip() {
    for (line, suggestion) in [
        ("trunkline trunk lsit", Some("'list'")),
        ("trunkline trunk list --stauts ACTIVE", Some("'--status'")),
        ("trunkline trunk create --lag 2", Some("'--lag-size'")),
        ("trunkline network remove", None),
        ("trunkline trunk create --location ams-1", None),
        ("trunkline-agent restart", None),
    ] {
        let mut words = line.split(' ');
        let mut command = program(words.next().unwrap());
        command.args(words);
        let (code, output) = run_to_end(command).await;
        let tip = output.lines().find(|line| line.contains("similar"));
        let tip = tip.map(|tip| tip.rsplit(": ").next().unwrap());
        assert_eq!((code, tip), (2, suggestion), "{line}\n{output}");
    }
}

#[tokio::test]
async fn a_field_or_a_sku_is_suggested_only_for_a_slip() {
    let cloud = TestCloud::start().await;
    for (field, advice) in [
        ("descripton", "Did you mean description?"),
        ("vlan", "Did you mean vlanId?"),
        (
            "colour",
            "Leave it out, or use one of: bandwidthLimitMbps, bgpOptions, description, folderId,",
        ),
        ("speed", "Leave it out, or use one of:"),
        ("notes", "Leave it out, or use one of:"),
    ] {
        let reply = cloud.tenant.post(path::PRIVATE, &json!({field: "x"})).await;
        let message = refused(reply, Reason::UnknownField).message;
        assert!(message.contains(advice), "{message}");
    }

    let prices = json!({"currency": "EUR", "per_hour": {"port.copper": "1"}});
    let request = cloud
        .admin
        .request(Method::PUT, "/billing/v1/prices/2099-01");
    let message = refused(request.json(&prices).send().await, Reason::UnknownField).message;
    assert!(message.contains("or one like port.10GBASE-LR"), "{message}");
}

#[tokio::test]
async fn a_name_in_a_config_file_is_suggested_only_for_a_slip() {
    let checkout = example(None);
    checkout.edit("trunk: frankfurt", "trunk: tokyo");
    checkout.edit("device: ams-access-2", "device: core-router");
    let output = checkout.fails("trunkline-agent render config.yaml").await;
    assert!(
        output.contains("tokyo\". Add it to this organization.")
            && output.contains("core-router. Add it there.")
            && !output.contains("Did you mean"),
        "{output}"
    );
}
