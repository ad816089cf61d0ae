//! Says where two configs of a cluster differ, by the file's names for resources and fields.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    config::{
        AttachmentConfig, ClusterConfig, ConnectionConfig, DrainConfig, Ports, Reach, Topology,
        TrunkConfig,
    },
    difference::Difference,
    inventory::Device,
    ipv6::Ipv6Addresses,
    peering::BgpOptions,
    peering::{Addresses, BgpKey, HIDDEN, Peering},
};

use crate::Estate;

const KEY_FIELD: &str = "key";
const MAX_SHOWN_BYTES: usize = 300;

/// One resource's values as text, by field. A BGP key is in here in the clear.
type Fields = BTreeMap<&'static str, String>;

/// If there are no differences, the two configs give every device the same text. Each config comes
/// with the estate that has the names for its ids.
pub fn differences(
    (file_config, file_names): (&ClusterConfig, &Estate),
    (api_config, api_names): (&ClusterConfig, &Estate),
) -> Vec<Difference> {
    let file = fields_by_resource(file_config, file_names);
    let api = fields_by_resource(api_config, api_names);
    let mut differences = Vec::new();
    for resource in file.keys().chain(api.keys()).collect::<BTreeSet<_>>() {
        let mut report = |field: &str, in_file: &str, in_api: &str| {
            differences.push(Difference {
                resource: resource.clone(),
                field: field.to_owned(),
                file: shown_value(field, in_file),
                api: shown_value(field, in_api),
            })
        };
        let Some(file_fields) = file.get(resource) else {
            report("exists", "no", "yes");
            continue;
        };
        let Some(api_fields) = api.get(resource) else {
            report("exists", "yes", "no");
            continue;
        };
        let fields: BTreeSet<_> = file_fields.keys().chain(api_fields.keys()).collect();
        for field in fields {
            let in_file = file_fields.get(field).map_or("", String::as_str);
            let in_api = api_fields.get(field).map_or("", String::as_str);
            if in_file != in_api {
                report(field, in_file, in_api);
            }
        }
    }
    differences
}

/// Hides a key, and shortens a long value.
fn shown_value(field: &str, value: &str) -> String {
    if value.is_empty() {
        "none".to_owned()
    } else if field == KEY_FIELD {
        HIDDEN.to_owned()
    } else if value.len() > MAX_SHOWN_BYTES {
        format!("{}…", &value[..value.floor_char_boundary(MAX_SHOWN_BYTES)])
    } else {
        value.to_owned()
    }
}

/// The config's structs are taken apart without `..`, here and below, so that a new field cannot
/// escape the comparison.
fn fields_by_resource(config: &ClusterConfig, names: &Estate) -> BTreeMap<String, Fields> {
    let ClusterConfig {
        topology,
        trunks,
        connections,
        attachments,
        drains,
    } = config;
    let Topology {
        asn,
        devices,
        service_prefixes,
        track_gateway,
        // The pools change no device's text.
        service_vlans: _,
        handoff_vlans: _,
    } = topology;
    let services = service_prefixes
        .iter()
        .map(|(service, prefixes)| format!("{service}: {}", joined(prefixes)));

    let mut resources = BTreeMap::new();
    resources.insert(
        "inventory".to_owned(),
        Fields::from([
            ("asn", asn.to_string()),
            ("services", joined(services)),
            ("track_gateway", track_gateway.to_string()),
        ]),
    );
    for device in devices {
        resources.insert(format!("device {}", device.name), device_fields(device));
    }
    for (id, trunk) in trunks {
        resources.insert(names.label(&id.0), trunk_fields(trunk));
    }
    for (id, connection) in connections {
        resources.insert(names.label(&id.0), connection_fields(connection, names));
    }
    for (id, attachment) in attachments {
        let AttachmentConfig {
            prefixes,
            ipv6_prefixes,
        } = attachment;
        let prefixes = prefixes
            .iter()
            .map(ToString::to_string)
            .chain(ipv6_prefixes.iter().map(ToString::to_string));
        // An attachment has its connection's id, so it is shown as a field of that connection.
        let connection = resources.entry(names.label(&id.0)).or_default();
        connection.insert("routing_instance", joined(prefixes));
    }
    for (id, DrainConfig { devices }) in drains {
        resources.insert(
            format!("maintenance {id}"),
            Fields::from([("devices", joined(devices))]),
        );
    }
    resources
}

fn device_fields(device: &Device) -> Fields {
    let Device {
        // The caller lists the fields under this name.
        name: _,
        // These two change no device's text.
        renamed_from: _,
        uplink_speed: _,
        role,
        model,
        platform,
        connect,
        jump_host,
        legacy_ssh_algorithms,
        uplink: _,
        uplinks: _,
        joint_lags,
        edge,
        ports,
        scope,
    } = device;
    let edge = edge
        .iter()
        .map(|link| format!("{} {}", link.device, link.interface));
    let ports = ports
        .iter()
        .map(|port| format!("{} {}", port.name, port.transceiver));
    let scope = scope
        .iter()
        .map(|scope| format!("VLANs {} on {}", scope.vlans, joined(&scope.downlinks)));
    Fields::from([
        ("role", role.to_string()),
        ("model", model.to_string()),
        ("platform", joined(platform)),
        ("connect", connect.to_string()),
        ("jump_host", joined(jump_host)),
        ("legacy_ssh_algorithms", joined(legacy_ssh_algorithms)),
        ("uplink", joined(device.all_uplinks())),
        (
            "joint_lags",
            joined(
                joint_lags
                    .iter()
                    .map(|lag| format!("{} of {}", lag.number, joined(&lag.ports))),
            ),
        ),
        ("edge", joined(edge)),
        ("ports", joined(ports)),
        ("scope", joined(scope)),
    ])
}

fn trunk_fields(trunk: &TrunkConfig) -> Fields {
    let TrunkConfig {
        access_device,
        ports,
        next_ports,
        service_vlan,
        capacity_mbps,
        suspended,
    } = trunk;
    let ports = match ports {
        Ports::Single(port) => port.to_string(),
        Ports::Lag(ports) => format!("a LAG of {}", joined(BTreeSet::from_iter(ports))),
        Ports::Partner(port) => format!("the joint {port}"),
    };
    Fields::from([
        ("device", access_device.to_string()),
        ("ports", ports),
        ("relocation", joined(next_ports.iter().flat_map(Ports::own))),
        ("service_vlan", service_vlan.to_string()),
        ("capacity", format!("{capacity_mbps}M")),
        ("suspended", suspended.to_string()),
    ])
}

fn connection_fields(connection: &ConnectionConfig<BgpKey>, names: &Estate) -> Fields {
    let ConnectionConfig {
        trunk,
        vlan,
        handoff_vlan,
        peering,
        reach,
        ipv6,
        mtu,
        bandwidth_limit_mbps,
        bgp_options,
        shutdown,
    } = connection;
    let Peering {
        addresses:
            Addresses {
                subnet,
                peer_ip,
                cloud_ip,
            },
        peer_asn,
        key,
    } = peering;
    let mut fields = Fields::from([
        ("trunk", names.label(&trunk.0)),
        ("vlan", vlan.to_string()),
        ("handoff_vlan", handoff_vlan.to_string()),
        ("subnet", subnet.to_string()),
        ("peer_ip", peer_ip.to_string()),
        ("cloud_ip", cloud_ip.to_string()),
        ("peer_asn", peer_asn.to_string()),
        ("mtu", joined(mtu.map(|mtu| mtu.get()))),
        (
            "bandwidth_limit_mbps",
            joined(bandwidth_limit_mbps.map(|limit| limit.get())),
        ),
        ("failover_test", shutdown.to_string()),
        (KEY_FIELD, joined(key.iter().map(BgpKey::expose))),
    ]);
    fields.extend(option_fields(bgp_options));
    if let Some(Ipv6Addresses {
        subnet,
        peer_ip,
        cloud_ip,
    }) = ipv6
    {
        fields.extend([
            ("ipv6_subnet", subnet.to_string()),
            ("ipv6_peer_ip", peer_ip.to_string()),
            ("ipv6_cloud_ip", cloud_ip.to_string()),
        ]);
    }
    match reach {
        Reach::Private { static_routes } => {
            fields.extend([("static_routes", joined(static_routes))])
        }
        Reach::Public {
            services,
            accepted,
            static_routes,
            nat_addresses,
            subnet_allotted,
        } => {
            let services = services.iter().map(|service| service.short());
            let subnet_owner = if *subnet_allotted {
                "cloud"
            } else {
                "customer"
            };
            fields.extend([
                ("services", joined(services)),
                ("peer_prefixes", joined(accepted)),
                ("static_routes", joined(static_routes)),
                ("nat_addresses", joined(nat_addresses)),
                ("subnet", format!("{subnet} of the {subnet_owner}")),
            ])
        }
    }
    fields
}

fn option_fields(options: &BgpOptions) -> Fields {
    let BgpOptions {
        disabled,
        standby,
        track_static_routes,
        prefix_limit,
        bfd,
        ttl_security,
        local_asn,
    } = options;
    Fields::from([
        ("bgp_disabled", disabled.to_string()),
        ("standby", standby.to_string()),
        ("track_static_routes", track_static_routes.to_string()),
        ("prefix_limit", joined(prefix_limit.map(|it| it.get()))),
        ("bfd_disabled", bfd.disabled.to_string()),
        (
            "bfd_interval_ms",
            joined(bfd.interval_ms.map(|it| it.get())),
        ),
        ("bfd_multiplier", joined(bfd.multiplier.map(|it| it.get()))),
        ("ttl_security", ttl_security.to_string()),
        ("local_asn", joined(local_asn)),
    ])
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
