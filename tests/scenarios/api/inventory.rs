//! Tests the inventory file, and NetInfra's edits to the inventory.

use serde_json::{Value, json};
use trunkline::dev::EXAMPLE_INVENTORY;
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, eventually, path, refused, test_inventory};

use super::{faults, public_body, subnet_body};

const DOCUMENT: &str = "/inventory/v1/document";

async fn put_document(
    cloud: &TestCloud,
    text: impl Into<Vec<u8>>,
) -> trunkline_client::Result<Value> {
    cloud
        .netinfra
        .request(Method::PUT, DOCUMENT)
        .bytes(text)
        .send()
        .await
}

async fn empty_cloud() -> TestCloud {
    TestCloud::builder()
        .with(|builder| builder.inventory = Value::Null)
        .start()
        .await
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let cloud = empty_cloud().await;
    refused(
        cloud
            .support
            .post(path::TRUNKS, &cloud.trunk_body("ams-1"))
            .await,
        Reason::NoInventory,
    );
    put_document(&cloud, EXAMPLE_INVENTORY).await.unwrap();
    let normalized: Value = cloud.netinfra.get(DOCUMENT).await.unwrap();
    assert_eq!(
        normalized["points_of_presence"][0]["clusters"][0]["devices"][1]["ports"][23],
        json!({"name": "port24", "transceiver": "10GBASE-LR"})
    );

    let utf16: Vec<u8> = format!("\u{feff}{EXAMPLE_INVENTORY}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let typed = EXAMPLE_INVENTORY
        .replace("100-999", "100 – 999")
        .replace("asn: 4200000000", "asn: \"64086.59904\"")
        .replace("10GBASE-LR", "10gbase-lr");
    let anchored = EXAMPLE_INVENTORY
        .replacen("1000-3999", "&h 1000-3999", 1)
        .replace(": 1000-3999", ": *h");
    for text in [
        normalized.to_string().into_bytes(),
        format!("\u{feff}{}", EXAMPLE_INVENTORY.replace('\n', "\r\n")).into(),
        EXAMPLE_INVENTORY.replace('\n', "\r").into(),
        utf16,
        typed.into(),
        anchored.into(),
    ] {
        assert_eq!(put_document(&cloud, text).await.unwrap(), json!({}));
    }
    let pasted = put_document(&cloud, EXAMPLE_INVENTORY.replace("asn: ", "asn:\u{a0}")).await;
    assert!(
        refused(pasted, Reason::MalformedBody)
            .message
            .contains("Line 2 has a no-break space")
    );
    put_document(
        &cloud,
        EXAMPLE_INVENTORY
            .replace("[zone-a, zone-b]", "[no, 007, 1.10]")
            .replace("100-199, 300", "300"),
    )
    .await
    .unwrap();
    assert_eq!(
        cloud.netinfra.get::<Value>(DOCUMENT).await.unwrap()["zones"],
        json!(["no", "007", "1.10"])
    );
}

#[tokio::test]
async fn a_bad_file_changes_nothing_and_names_every_fault() {
    let cloud = TestCloud::start().await;
    let before: Value = cloud.netinfra.get(DOCUMENT).await.unwrap();
    let device = "points_of_presence[0].clusters[0].devices[0]";

    let misspelt = EXAMPLE_INVENTORY
        .replacen("service_vlans: 100-999", "service_vlan: 100-999", 1)
        .replacen("connect: sim", "connect: 'ssh://a:hunter2@h'", 1);
    let status = refused(
        put_document(&cloud, misspelt.replace("asn: 4200000000", "asn: 23456")).await,
        Reason::AsnReserved,
    );
    let cluster = "points_of_presence[0].clusters[0]";
    assert_eq!(
        faults(&status),
        [
            "asn ASN_RESERVED".to_owned(),
            format!("{device}.connect INVALID_VALUE"),
            format!("{cluster}.service_vlan UNKNOWN_FIELD"),
            format!("{cluster}.service_vlans FIELD_REQUIRED")
        ]
    );
    assert!(!format!("{status:?}").contains("hunter2"));

    let twice = "- {name: port24, transceiver: 10GBASE-LR}\n              - {name: \"fast";
    let miswired = EXAMPLE_INVENTORY
        .replace("name: ams-edge-2", "name: ams-edge-1")
        .replace("- {name: \"fast", twice);
    let status = refused(put_document(&cloud, miswired).await, Reason::Duplicate);
    let expected = [
        "[0].devices[1].ports DUPLICATE",
        "[1].devices[0].name DUPLICATE",
        "[1].devices[0].uplink DUPLICATE",
        "[1].devices[1].edge.device UNKNOWN_REFERENCE",
    ];
    assert_eq!(
        faults(&status),
        expected.map(|fault| format!("points_of_presence[0].clusters{fault}"))
    );

    let alias_bomb: String = (1..12)
        .map(|i| format!("k{i}: &k{i} [{}]\n", format!("*k{}, ", i - 1).repeat(9)))
        .collect();
    for text in [
        "".to_owned(),
        "# nothing\n".to_owned(),
        format!("asn: 1\n{EXAMPLE_INVENTORY}"),
        "asn: [".to_owned(),
        format!("k0: &k0 x\n{alias_bomb}"),
    ] {
        refused(put_document(&cloud, text).await, Reason::MalformedBody);
    }
    assert_eq!(cloud.netinfra.get::<Value>(DOCUMENT).await.unwrap(), before);
}

#[tokio::test]
async fn what_is_in_use_cannot_be_taken_away() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    let public = cloud
        .create(path::PUBLIC, public_body(&trunk, "192.0.2.0/24"))
        .await
        .succeeds()
        .await;
    let subnet = cloud
        .create(
            path::SUBNETS,
            subnet_body(&cloud.active_network().await, "10.0.0.0/24"),
        )
        .await
        .succeeds()
        .await;
    let cluster = "/points_of_presence/0/clusters/0";
    for (pointer, value, holder) in [
        (format!("{cluster}/service_vlans"), json!("101-999"), &trunk),
        (
            format!("{cluster}/handoff_vlans"),
            json!("1001-3999"),
            &connection,
        ),
        (
            format!("{cluster}/devices/1/ports/0/name"),
            json!("port[2-24]"),
            &trunk,
        ),
        (
            format!("{cluster}/devices/1/ports/0/transceiver"),
            json!("1000BASE-LX"),
            &trunk,
        ),
        (format!("{cluster}/id"), json!("renamed"), &trunk),
        (
            "/points_of_presence/0/id".to_owned(),
            json!("renamed"),
            &trunk,
        ),
        (
            "/partners/0/joints/0/port".to_owned(),
            json!("port1"),
            &trunk,
        ),
        ("/asn".to_owned(), json!(65000), &connection),
        ("/zones".to_owned(), json!(["zone-b"]), &subnet),
        ("/services".to_owned(), json!([]), &public),
        ("/public_pools/peering".to_owned(), json!([]), &public),
    ] {
        let mut inventory = test_inventory();
        *inventory.pointer_mut(&pointer).unwrap() = value;
        let status = refused(cloud.put_inventory(&inventory).await, Reason::ResourceInUse);
        assert!(
            status.message.contains(&holder.id),
            "{pointer}: {}",
            status.message
        );
    }
}

#[tokio::test]
async fn parts_are_previewed_and_edited_one_at_a_time() {
    let cloud = TestCloud::start().await;
    let send = async |method: Method, target: &str, body: Value| {
        cloud
            .netinfra
            .request(method, format!("/inventory/v1/{target}"))
            .json(&body)
            .send::<Value>()
            .await
    };
    let preview = send(
        Method::PATCH,
        "clusters/ams-1-a/pools?validateOnly=true",
        json!({"service_vlans": "100-109"}),
    )
    .await
    .unwrap();
    let path = "points_of_presence[ams-1].clusters[ams-1-a].service_vlans";
    assert_eq!(
        preview,
        json!({"changes": [{"path": path, "before": "100-999", "after": "100-109"}]})
    );
    assert_eq!(cloud.pool("ams-1-a", "SERVICE_VLAN").await, [900, 0, 0]);

    send(
        Method::PATCH,
        "clusters/ams-1-a/pools",
        json!({"service_vlans": "100-109"}),
    )
    .await
    .unwrap();
    send(
        Method::POST,
        "devices/ams-access-1:upsertPorts",
        json!({"ports": [{"name": "port[25-30]", "transceiver": "10GBASE-ER"}]}),
    )
    .await
    .unwrap();
    send(
        Method::POST,
        "devices/ams-access-1:removePorts",
        json!({"names": ["port[1-4]"]}),
    )
    .await
    .unwrap();
    assert_eq!(
        (
            cloud.pool("ams-1-a", "SERVICE_VLAN").await,
            cloud.pool("ams-1-a", "PORT").await
        ),
        ([10, 0, 0], [26, 0, 0])
    );

    // Each part is deleted and then stored again, after which it must read as it did before.
    let parts = [
        "pointOfPresences/fra-1",
        "pointOfPresences/fra-1/clusters/fra-1-a",
        "clusters/fra-1-a/devices/fra-access-1",
        "partners/carrier",
    ];
    for part in parts {
        let stored = send(Method::GET, part, json!({})).await.unwrap();
        send(Method::DELETE, part, json!({})).await.unwrap();
        refused(send(Method::GET, part, json!({})).await, Reason::NotFound);
        refused(
            send(Method::PUT, &format!("{part}x"), stored.clone()).await,
            Reason::InvalidValue,
        );
        send(Method::PUT, part, stored.clone()).await.unwrap();
        assert_eq!(send(Method::GET, part, json!({})).await.unwrap(), stored);
    }
    send(Method::PUT, "pools", json!({"nat": ["198.51.100.0/30"]}))
        .await
        .unwrap();
    assert_eq!(
        send(Method::GET, "pools", json!({})).await.unwrap()["pools"][1]["free"],
        4
    );
}

#[tokio::test]
async fn a_closed_pop_takes_no_new_trunk_and_serves_the_old() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud
        .netinfra
        .post::<Value>("/inventory/v1/pointOfPresences/ams-1:close", &json!({}))
        .await
        .unwrap();
    assert!(
        refused(
            cloud
                .support
                .post(path::TRUNKS, &cloud.trunk_body("ams-1"))
                .await,
            Reason::PopClosed
        )
        .message
        .ends_with("Use one of: fra-1.")
    );
    cloud.active_connection(&trunk, 100).await;
    cloud
        .update(&trunk, json!({"capacity": "CAPACITY_2_GBPS"}))
        .await
        .succeeds()
        .await;
    cloud
        .netinfra
        .post::<Value>("/inventory/v1/pointOfPresences/ams-1:open", &json!({}))
        .await
        .unwrap();
    cloud.active_trunk("ams-1").await;
}

#[tokio::test]
async fn an_edit_that_alters_device_config_publishes_a_version() {
    let cloud = TestCloud::start().await;
    cloud
        .create(
            path::PUBLIC,
            public_body(&cloud.active_trunk("ams-1").await, "192.0.2.0/24"),
        )
        .await
        .succeeds()
        .await;
    let mut inventory = test_inventory();
    inventory["services"][0]["prefixes"] = json!(["203.0.112.0/23"]);
    assert!(
        cloud.put_inventory(&inventory).await.unwrap()["republishedClusters"]
            .as_array()
            .unwrap()
            .contains(&json!("ams-1-a"))
    );
    eventually("the version is deployed", async || {
        cloud.cluster("ams-1-a").await.deployed_version.0 == 3
    })
    .await;
    let config = cloud.device("ams-edge-1").config;
    assert!(config.contains("203.0.112.0/23") && !config.contains("203.0.113.0/24"));
}
