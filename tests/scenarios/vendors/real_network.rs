//! Tests two uplinks, an edge's own ports, a partner's LAG, and a connection with no tag, on every
//! vendor.

use serde_json::json;
use trunkline_device::render;
use trunkline_domain::net::TenantTag;

use super::{
    live::everything,
    offline::{apply_config, assert_same_lines},
    scripted_device::ScriptedDevice,
    *,
};

for_each_vendor!(annet_builds_it_all_and_leaves_nothing_behind);

async fn annet_builds_it_all_and_leaves_nothing_behind(vendor: Vendor) {
    let mut scripted = ScriptedDevice::start(vendor).await;
    if vendor.name == JUNIPER.name {
        // An uplink's own settings are the operator's.
        scripted.edit("set interfaces ae2 flexible-vlan-tagging");
    }
    let full = with_every_part(vendor);
    let empty = ClusterConfig::new(full.topology.clone(), []);
    let device = full.topology.device(&scripted.device.name).unwrap();
    scripted.device = Device {
        connect: scripted.device.connect.clone(),
        ..device.clone()
    };
    if !render(&empty, &scripted.device).is_empty() {
        apply_config(&scripted, &empty, "").await;
    }
    let start = scripted.config();
    let name = format!("{}-real-network.config", vendor.name);
    assert_snapshot(&name, &render(&full, &scripted.device));

    let mut changed = full.clone();
    changed.topology.track_gateway = false;
    changed
        .trunks
        .values_mut()
        .for_each(|trunk| trunk.suspended ^= true);
    connection(&mut changed, "private").vlan = from_json(json!(42));
    for config in [&full, &changed, &full, &empty] {
        apply_config(&scripted, config, &start).await;
    }
    assert_same_lines(&scripted.config(), &start);
}

pub fn with_every_part(vendor: Vendor) -> ClusterConfig {
    let (switch, edge) = vendor.cluster();
    let mut inventory = inventory(switch, edge);
    let own_port = format!("{}3", edge.port);
    let router = &mut inventory["points_of_presence"][0]["clusters"][0]["devices"][0];
    router.as_object_mut().unwrap().remove("uplink");
    router["uplinks"] = json!([edge.uplink, edge.uplink.replace('1', "2")]);
    router["ports"] = json!([{"name": own_port, "transceiver": "10GBASE-LR"}]);
    let joint_ports = [4, 3].map(|number| format!("{}{number}", switch.port));
    inventory["partners"][0]["joints"][0] =
        json!({"device": "ams-access-1", "ports": joint_ports, "lag_number": 20});
    let inventory: Inventory = from_json(inventory);

    let mut config = everything(vendor);
    config.topology = inventory.topology(inventory.clusters().next().unwrap());
    config.topology.track_gateway = true;
    let on_edge = json!({"accessDevice": "ams-edge-1", "ports": {"single": own_port}, "serviceVlan": 101, "capacityMbps": 500});
    config.trunks.insert(parse("t101"), from_json(on_edge));
    let private = connection(&mut config, "private");
    private.vlan = TenantTag::Untagged;
    private.bandwidth_limit_mbps = from_json(json!(20));
    config
}
