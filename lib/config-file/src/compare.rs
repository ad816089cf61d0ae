//! Says where two configs of a cluster differ, by the file's names for resources and fields.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    config::{
        AttachmentConfig, ClusterConfig, ConnectionConfig, DrainConfig, Ports, Reach, Topology,
        TrunkConfig,
    },
    difference::Difference,
    peering::{Addresses, BgpKey, HIDDEN, Peering},
};

use crate::Estate;

const KEY: &str = "key";
const LONGEST_VALUE: usize = 300;

/// By resource and field. It holds keys.
type Fields = BTreeMap<String, BTreeMap<&'static str, String>>;

/// With none, the two give every device the same text. Each config comes with the estate that names its ids.
pub fn differences(
    file: (&ClusterConfig, &Estate),
    api: (&ClusterConfig, &Estate),
) -> Vec<Difference> {
    let file = fields(file.0, file.1);
    let api = fields(api.0, api.1);
    let mut found = Vec::new();
    for resource in file.keys().chain(api.keys()).collect::<BTreeSet<_>>() {
        let mut differs = |field: &str, [file, api]: [String; 2]| {
            found.push(Difference {
                resource: resource.clone(),
                field: field.to_owned(),
                file,
                api,
            })
        };
        let (Some(ours), Some(theirs)) = (file.get(resource), api.get(resource)) else {
            differs(
                "exists",
                [&file, &api].map(|side| {
                    if side.contains_key(resource) {
                        "yes"
                    } else {
                        "no"
                    }
                    .to_owned()
                }),
            );
            continue;
        };
        for field in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let values = [ours, theirs].map(|side| side.get(field).map_or("", String::as_str));
            if values[0] != values[1] {
                differs(field, values.map(|value| shown(field, value)));
            }
        }
    }
    found
}

fn shown(field: &str, value: &str) -> String {
    match value {
        "" => "none".to_owned(),
        _ if field == KEY => HIDDEN.to_owned(),
        _ if value.len() > LONGEST_VALUE => {
            format!("{}…", &value[..value.floor_char_boundary(LONGEST_VALUE)])
        }
        _ => value.to_owned(),
    }
}

/// Every struct is taken apart in full, so that a new field cannot escape the comparison.
fn fields(config: &ClusterConfig, names: &Estate) -> Fields {
    let ClusterConfig {
        topology:
            Topology {
                asn,
                devices,
                service_prefixes,
            },
        trunks,
        connections,
        attachments,
        drains,
    } = config;
    let services = service_prefixes
        .iter()
        .map(|(service, prefixes)| format!("{service}: {}", joined(prefixes)));
    let mut all = Fields::from([(
        "inventory".to_owned(),
        [("asn", asn.to_string()), ("services", joined(services))].into(),
    )]);
    for device in devices {
        let trunkline_domain::inventory::Device {
            name,
            role,
            model,
            connect,
            uplink,
            edge,
            ports,
            scope,
        } = device;
        let fields =
            [
                ("role", role.to_string()),
                ("model", model.to_string()),
                ("connect", connect.to_string()),
                ("uplink", uplink.to_string()),
                (
                    "edge",
                    joined(
                        edge.iter()
                            .map(|link| format!("{} {}", link.device, link.interface)),
                    ),
                ),
                (
                    "ports",
                    joined(
                        ports
                            .iter()
                            .map(|port| format!("{} {}", port.name, port.transceiver)),
                    ),
                ),
                (
                    "scope",
                    joined(scope.iter().map(|scope| {
                        format!("VLANs {} on {}", scope.vlans, joined(&scope.downlinks))
                    })),
                ),
            ];
        all.insert(format!("device {name}"), fields.into());
    }
    for (
        id,
        TrunkConfig {
            access_device,
            ports,
            service_vlan,
            capacity_mbps,
            suspended,
        },
    ) in trunks
    {
        let ports = match ports {
            Ports::Single(port) => port.to_string(),
            Ports::Lag(ports) => format!("a LAG of {}", joined(BTreeSet::from_iter(ports))),
            Ports::Partner(port) => format!("the joint {port}"),
        };
        let fields = [
            ("device", access_device.to_string()),
            ("ports", ports),
            ("service_vlan", service_vlan.to_string()),
            ("capacity", format!("{capacity_mbps}M")),
            ("suspended", suspended.to_string()),
        ];
        all.insert(names.label(&id.0), fields.into());
    }
    for (id, connection) in connections {
        all.insert(names.label(&id.0), connection_fields(connection, names));
    }
    for (
        id,
        AttachmentConfig {
            prefixes,
            ipv6_prefixes,
        },
    ) in attachments
    {
        let prefixes = prefixes
            .iter()
            .map(ToString::to_string)
            .chain(ipv6_prefixes.iter().map(ToString::to_string));
        all.entry(names.label(&id.0))
            .or_default()
            .insert("routing_instance", joined(prefixes));
    }
    for (id, DrainConfig { devices }) in drains {
        all.insert(
            format!("maintenance {id}"),
            [("devices", joined(devices))].into(),
        );
    }
    all
}

fn connection_fields(
    connection: &ConnectionConfig<BgpKey>,
    names: &Estate,
) -> BTreeMap<&'static str, String> {
    let ConnectionConfig {
        trunk,
        vlan,
        handoff_vlan,
        peering,
        reach,
        ipv6,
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
    let mut fields = BTreeMap::from([
        ("trunk", names.label(&trunk.0)),
        ("vlan", vlan.to_string()),
        ("handoff_vlan", handoff_vlan.to_string()),
        ("subnet", subnet.to_string()),
        ("peer_ip", peer_ip.to_string()),
        ("cloud_ip", cloud_ip.to_string()),
        ("peer_asn", peer_asn.to_string()),
        (
            "ipv6_subnet",
            joined(ipv6.map(|addresses| addresses.subnet)),
        ),
        (
            "ipv6_peer_ip",
            joined(ipv6.map(|addresses| addresses.peer_ip)),
        ),
        (
            "ipv6_cloud_ip",
            joined(ipv6.map(|addresses| addresses.cloud_ip)),
        ),
        ("failover_test", shutdown.to_string()),
        (KEY, joined(key.iter().map(BgpKey::expose))),
    ]);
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
        } => fields.extend([
            (
                "services",
                joined(services.iter().map(|service| service.short())),
            ),
            ("peer_prefixes", joined(accepted)),
            ("static_routes", joined(static_routes)),
            ("nat_addresses", joined(nat_addresses)),
            (
                "subnet",
                format!(
                    "{subnet} of the {}",
                    if *subnet_allotted {
                        "cloud"
                    } else {
                        "customer"
                    }
                ),
            ),
        ]),
    }
    fields
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
