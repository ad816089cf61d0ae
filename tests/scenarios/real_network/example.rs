//! Runs the manual's example of a carrier, from its files to its devices, hand-offs and letters.

use serde_json::{Value, json};
use trunkline_tests::{TestCloud, migration::Checkout, path};
use trunkline_wire::router::HandoffList;

use super::assert_has;

const INVENTORY: &str = include_str!("../../../docs/example-carrier-inventory.yaml");
const CONFIG: &str = include_str!("../../../docs/example-carrier-config.yaml");

#[tokio::test]
async fn the_carriers_example_reaches_every_device_and_survives_an_export() {
    let cloud = TestCloud::start_empty().await;
    let checkout = Checkout::new(&cloud, INVENTORY);
    checkout.write(
        "config.yaml",
        CONFIG.replace("example-carrier-inventory", "inventory"),
    );
    checkout
        .succeeds("trunkline inventory apply -f inventory.yaml")
        .await;
    cloud.resume_agent().await;
    checkout.succeeds("trunkline apply -f config.yaml").await;

    for (device, lines) in [
        (
            "ams-leaf-1",
            &[
                "interface Ethernet1/3",
                "interface Port-Channel20",
                "channel-group 20",
            ][..],
        ),
        (
            "ams-mx-1",
            &[
                "vlan-tags outer 0x88a8.100;",
                "qualified-next-hop 169.254.255.6",
                "bandwidth-limit 2500m",
            ],
        ),
        (
            "ams-linux-1",
            &["link tl-g1001", "limit 2500mbit", "type bond mode 802.3ad"],
        ),
        (
            "fra-asr-1",
            &["interface TenGigE0/0/0/0.1001", "police rate 2500 mbps"],
        ),
    ] {
        assert_has(&cloud.device(device).config, lines);
    }
    assert!(
        !cloud
            .device("ams-mx-1")
            .config
            .contains("neighbor 192.0.2.2")
    );

    let ports = checkout.succeeds("trunkline device ports ams-leaf-1").await;
    assert_eq!(ports.matches("25GBASE-SR").count(), 16, "{ports}");
    let letter = async |name: &str| {
        let trunks = format!("{}?filter=name=\"{name}\"", path::TRUNKS);
        let trunks: Value = cloud.admin.get(&trunks).await.unwrap();
        let id = trunks["trunkConnections"][0]["id"].as_str().unwrap();
        let letter = format!("{}/{id}/letterOfAuthorization", path::TRUNKS);
        cloud.admin.get::<Value>(&letter).await.unwrap().to_string()
    };
    assert_has(
        &letter("breakout").await,
        &["\"5/6\"", "EC-AMS-0042", "XC-20417", "NOC, noc@example.com"],
    );
    assert_has(&letter("fast").await, &["400GBASE-LR4", "ODF-3"]);

    let handoffs = cloud.netinfra.list::<HandoffList>("/gateway/v1/handoffs");
    let mut public = handoffs.await.unwrap();
    public.retain(|handoff| handoff.public);
    let second = json!(public[1]);
    for (field, value) in [
        ("uplink", json!("ae2")),
        ("asn", json!("4200000000")),
        ("mtu", json!("1500")),
        ("tracked", json!(true)),
        ("serviceTypes", json!(["CLOUD_SERVICE_BACKUP_VAULT"])),
        ("servicePrefixes", json!(["203.0.113.0/25"])),
        ("natAddresses", json!(["198.51.100.130"])),
        (
            "ipv4Link",
            json!({"subnet": "169.254.255.4/30", "edgeIp": "169.254.255.5",
                            "gatewayIp": "169.254.255.6", "beacon": "169.254.255.254/32"}),
        ),
    ] {
        assert_eq!(second[field], value, "{field}");
    }
    let services = checkout.succeeds("trunkline service list").await;
    assert_has(&services, &["203.0.113.0/25"]);

    // The tenant's first record and the file's first record do not conflict.
    checkout
        .succeeds("trunkline trunk set-records fast --cross-connect-id XC-1")
        .await;
    checkout.edit("capacity: 400G}", "capacity: 400G, circuit_id: EC-1}");
    checkout.succeeds("trunkline apply -f config.yaml").await;
    assert_has(&letter("fast").await, &["XC-1", "EC-1"]);

    let exported = checkout.succeeds("trunkline export").await;
    let keys = [
        "untagged: true",
        "bgp_disabled: true",
        "bandwidth_limit_mbps: 2500",
        "EC-AMS-0042",
    ];
    assert_has(&exported, &keys);
    let commits = || ["ams-leaf-1", "ams-mx-1"].map(|name| cloud.device(name).commits);
    let before = commits();
    checkout.write(
        "exported.yaml",
        &exported[exported.find("installation:").unwrap()..],
    );
    checkout.succeeds("trunkline apply -f exported.yaml").await;
    assert_eq!(commits(), before);
}
