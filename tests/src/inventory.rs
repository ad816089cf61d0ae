//! The inventories that scenarios run on.

use serde_json::{Value, json};

/// Returns two PoPs with one cluster each: `ams-1-a` (`ams-edge-1`, `ams-access-1`) and `fra-1-a`
/// (`fra-edge-1`, `fra-access-1`). Each switch has `port1` to `port24`. Amsterdam's switch also has
/// the partner `carrier` on `joint1`.
pub fn test_inventory() -> Value {
    let pop = |city: &str| {
        json!({"id": format!("{city}-1"), "name": city, "clusters": [{
            "id": format!("{city}-1-a"),
            "service_vlans": "100-999",
            "handoff_vlans": "1000-3999",
            "devices": [
                {"name": format!("{city}-edge-1"), "role": "edge", "model": "linux", "connect": "sim", "uplink": "up0"},
                {"name": format!("{city}-access-1"), "role": "access", "model": "linux", "connect": "sim", "uplink": "up0",
                 "edge": {"device": format!("{city}-edge-1"), "interface": "down0"},
                 "ports": [{"name": "port[1-24]", "transceiver": "10GBASE-LR"}]},
            ],
        }]})
    };
    let mut inventory = json!({
        "asn": 4_200_000_000u32,
        "zones": ["zone-a", "zone-b"],
        "points_of_presence": [pop("ams"), pop("fra")],
        "partners": [{"id": "carrier", "name": "Carrier", "joints": [{"device": "ams-access-1", "port": "joint1"}]}],
        "public_pools": {"peering": ["198.51.100.0/26"], "nat": ["198.51.100.128/26"]},
        "services": [{"type": "CLOUD_SERVICE_S3", "prefixes": ["203.0.113.0/24"]}],
    });
    let ports = inventory["points_of_presence"][0]["clusters"][0]["devices"][1]["ports"]
        .as_array_mut()
        .unwrap();
    ports.push(json!({"name": "joint1", "transceiver": "10GBASE-LR"}));
    inventory
}

/// Returns `test_inventory` with two additions in Amsterdam: the switch `ams-access-3` in
/// `ams-1-a`, and the cluster `ams-1-b` (`ams-edge-2`, `ams-access-2`).
pub fn wider_inventory() -> Value {
    let mut inventory = test_inventory();
    let cluster = inventory["points_of_presence"][1]["clusters"][0].to_string();
    let cluster = cluster
        .replace("fra-1-a", "ams-1-b")
        .replace("fra-edge-1", "ams-edge-2");
    let mut cluster: Value =
        serde_json::from_str(&cluster.replace("fra-access-1", "ams-access-2")).unwrap();
    cluster["service_vlans"] = "500-599".into();
    cluster["handoff_vlans"] = "3000-3099".into();
    let clusters = inventory["points_of_presence"][0]["clusters"]
        .as_array_mut()
        .unwrap();
    let mut switch = cluster["devices"][1].clone();
    switch["name"] = "ams-access-3".into();
    switch["edge"] = json!({"device": "ams-edge-1", "interface": "down1"});
    clusters[0]["devices"].as_array_mut().unwrap().push(switch);
    clusters.push(cluster);
    inventory
}
