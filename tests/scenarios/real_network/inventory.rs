//! Tests inventories as operators write them, and the renaming of a device.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::{Fault, Reason};
use trunkline_tests::{TestCloud, migration::Checkout, path, refused, test_inventory};

use super::{EDGE, SWITCH, assert_has, devices, mark_broken, start_with};

const EXAMPLE: &str = include_str!("../../../docs/example-carrier-inventory.yaml");

/// Previews the example with one text replaced, and returns the first fault.
async fn fault_with(cloud: &TestCloud, old: &str, new: &str) -> Fault {
    assert!(EXAMPLE.contains(old), "{old}");
    let request = cloud
        .netinfra
        .request(Method::PUT, "/inventory/v1/document?validateOnly=true");
    match request
        .bytes(EXAMPLE.replace(old, new))
        .send::<Value>()
        .await
    {
        Err(trunkline_client::Error::Refused(status)) => status.faults().remove(0),
        other => panic!("{new} gave {other:?}"),
    }
}

#[tokio::test]
async fn each_mistake_is_named_with_its_line_and_its_fix() {
    let cloud = TestCloud::start_empty().await;
    for (old, new, advice) in [
        ("\"port[1-8]\"", "port[1-8]", "`name` has square brackets"),
        ("25GBASE-SR", "SR-25", "begins with the speed"),
        ("[ae1, ae2]", "[ae1, ae2, ae3]", "at most two uplinks"),
        ("[ae1, ae2]", "[ae1, ae1]", "already used"),
        (
            "uplink: Port-Channel1",
            "uplinks: [Port-Channel1, Port-Channel2]",
            "A switch has one",
        ),
        (
            "uplink_speed: 25G",
            "uplink_speed: fast",
            "such as 500M or 10G",
        ),
        ("fibres_per_port: 2", "fibres_per_port: 0", "Use 1 to 24"),
        (", lag_number: 20", "", "no other LAG"),
        (
            "lag_number: 20",
            "lag_number: 150",
            "a trunk needs this number",
        ),
        (
            "[Ethernet53/1, Ethernet54/1]",
            "[Ethernet53/1, Ethernet4/4]",
            "different speeds",
        ),
        (
            "CLOUD_SERVICE_BACKUP_VAULT",
            "CLOUD_SERVICE_A/B",
            "CLOUD_SERVICE_",
        ),
    ] {
        let fault = fault_with(&cloud, old, new).await;
        assert_has(&fault.description, &[advice]);
        let line = EXAMPLE.lines().position(|line| line.contains(old)).unwrap() + 1;
        assert_eq!(
            fault.line.map(|it| it.to_string()),
            Some(line.to_string()),
            "{fault:?}"
        );
        assert!(fault.column.is_some(), "{fault:?}");
    }
    let fault = fault_with(&cloud, "connect: sim", "connect: ssh://ops@sw1.example:22").await;
    assert_has(
        &fault.description,
        &["ams-mx-1 and ams-leaf-1 both connect"],
    );
}

#[tokio::test]
async fn a_list_of_vlans_is_the_same_as_a_text() {
    let cloud = TestCloud::start().await;
    for vlans in ["[100-199, 300]", "100-199, 300"] {
        let request = cloud
            .netinfra
            .request(Method::PUT, "/inventory/v1/document?validateOnly=true");
        let text = EXAMPLE.replace("[100-199, 300]", vlans);
        let preview: Value = request.bytes(text).send().await.unwrap();
        assert_has(&preview.to_string(), &["\"100-199, 300\""]);
    }
}

#[tokio::test]
async fn a_huge_config_file_is_read_or_refused_with_the_stated_limit() {
    let checkout = Checkout::without_server(&test_inventory().to_string());
    let fields = "trunk: t, vlan: 10, handoff_vlan: 1000, subnet: 10.9.0.0/30, cloud_ip: 10.9.0.1, peer_ip: 10.9.0.2, peer_asn: 1";
    // The first file is read to its end, and then each of its connections lacks the trunk.
    let cut_list = "Add it to this organization.\nThe list stops at 200 errors";
    let shared = (20_000, "{<<: *first}".to_owned(), cut_list);
    let written_out = (
        60_000,
        format!("{{{fields}, mtu: 1500}}"),
        "1000000 keys and values",
    );
    for (count, entry, limit) in [shared, written_out] {
        let mut text = format!(
            "installation: big\nfolders:\n  a/b:\n    connections:\n      first: &first {{{fields}}}\n"
        );
        text.extend((1..count).map(|number| format!("      c{number}: {entry}\n")));
        checkout.write("config.yaml", text + "...\n");
        let output = checkout.fails("trunkline-agent render config.yaml").await;
        assert!(
            output.contains(limit) && !output.contains("Mend that line"),
            "{output:.600}"
        );
    }
}

#[tokio::test]
async fn a_second_uplink_or_a_new_lag_member_is_refused_where_it_would_harm() {
    let mut inventory = test_inventory();
    inventory["points_of_presence"][0]["clusters"][0]["track_gateway"] = false.into();
    inventory["partners"][0]["joints"][0] = json!({"device": SWITCH, "ports": ["joint1"]});
    let cloud = start_with(inventory.clone()).await;
    let resold = json!({"pointOfPresenceId": "ams-1", "capacity": "1G", "partnerJointInfo": {"partnerId": "carrier"}});
    let trunk = cloud.create(path::TRUNKS, resold).await.succeeds().await;
    cloud.active_connection(&trunk, 100).await;

    let mut two_uplinks = inventory.clone();
    devices(&mut two_uplinks)[0]["uplink"] = Value::Null;
    devices(&mut two_uplinks)[0]["uplinks"] = json!(["up0", "up1"]);
    refused(
        cloud.put_inventory(&two_uplinks).await,
        Reason::OutageNotAccepted,
    );

    mark_broken(&cloud, "port2").await;
    inventory["partners"][0]["joints"][0]["ports"] = json!(["joint1", "port2"]);
    refused(cloud.put_inventory(&inventory).await, Reason::ResourceInUse);
    inventory["partners"][0]["joints"][0]["ports"] = json!(["joint1", "port3"]);
    cloud.put_inventory(&inventory).await.unwrap();
    cloud.active_connection(&trunk, 101).await;
    assert_has(&cloud.device(SWITCH).config, &["link port3\n master tl-j"]);
}

#[tokio::test]
async fn a_renamed_device_keeps_its_trunks_marks_and_config() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.active_connection(&trunk, 100).await;
    let maintenance = cloud.planned_maintenance("ams-1-a", &[SWITCH]).await;
    mark_broken(&cloud, "port2").await;
    let configs = [EDGE, SWITCH].map(|name| cloud.device(name).config);

    let renamed = test_inventory()
        .to_string()
        .replace(SWITCH, "leaf")
        .replace(EDGE, "spine");
    let mut renamed: Value = serde_json::from_str(&renamed).unwrap();
    refused(cloud.put_inventory(&renamed).await, Reason::ResourceInUse);
    devices(&mut renamed)[0]["renamed_from"] = EDGE.into();
    devices(&mut renamed)[1]["renamed_from"] = SWITCH.into();
    // The key may stay in the file, so the second time changes nothing.
    for _ in 0..2 {
        cloud.put_inventory(&renamed).await.unwrap();
    }

    cloud
        .update(&trunk, json!({"description": "Still here"}))
        .await
        .succeeds()
        .await;
    let joint = &cloud.get(&trunk).await["singlePortDirectJoint"];
    assert_eq!(
        [&joint["accessDeviceName"], &joint["portName"]],
        ["leaf", "port1"]
    );
    let planned: Value = cloud.support.get(&maintenance.to_string()).await.unwrap();
    assert_eq!(planned["deviceNames"], json!(["leaf"]));
    let next = cloud.active_trunk("ams-1").await;
    assert_eq!(
        cloud.get(&next).await["singlePortDirectJoint"]["portName"],
        "port3"
    );
    cloud.delete(&next).await.succeeds().await;
    assert_eq!(
        ["spine", "leaf"].map(|name| cloud.device(name).config),
        configs
    );
}
