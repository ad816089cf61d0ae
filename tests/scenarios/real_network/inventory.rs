//! Tests inventories as operators write them, and the renaming of a device.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::{Fault, Reason};
use trunkline_tests::{TestCloud, migration::Checkout, refused, test_inventory};

use super::{EDGE, SWITCH, assert_has, devices};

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
        ("25GBASE-SR", "SR-25", "25GBASE-SR"),
        ("[ae1, ae2]", "[ae1, ae2, ae3]", "at most two uplinks"),
        ("[ae1, ae2]", "[ae1, ae1]", "already used"),
        (
            "uplink: Port-Channel1",
            "uplinks: [Port-Channel1, Port-Channel2]",
            "A switch has one",
        ),
        ("uplink_speed: 25G", "uplink_speed: fast", "100G"),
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
    let cloud = TestCloud::start_empty().await;
    let mut stored = Vec::new();
    for vlans in ["[100-199, 300]", "100-199, 300"] {
        let request = cloud
            .netinfra
            .request(Method::PUT, "/inventory/v1/document");
        let text = EXAMPLE.replace("[100-199, 300]", vlans);
        request.bytes(text).send::<Value>().await.unwrap();
        let inventory = cloud.netinfra.get::<Value>("/inventory/v1/document");
        stored.push(inventory.await.unwrap());
    }
    assert_eq!(stored[0], stored[1]);
}

#[tokio::test]
async fn a_huge_config_file_is_read_or_refused_with_the_stated_limit() {
    let checkout = Checkout::without_server(&test_inventory().to_string());
    let fields = "trunk: t, vlan: 10, handoff_vlan: 1000, subnet: 10.9.0.0/30, cloud_ip: 10.9.0.1, peer_ip: 10.9.0.2, peer_asn: 1";
    let shared = (20_000, "{<<: *first}".to_owned(), "5000");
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
async fn a_renamed_device_keeps_its_trunks_marks_and_config() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.active_connection(&trunk, 100).await;
    let maintenance = cloud.planned_maintenance("ams-1-a", &[SWITCH]).await;
    let mark = json!({"names": ["port2"], "mark": "BROKEN"});
    let marking = format!("/inventory/v1/devices/{SWITCH}:markPorts");
    cloud.support.post::<Value>(&marking, &mark).await.unwrap();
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
