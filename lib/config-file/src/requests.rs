//! Builds the API request for each of a plan's actions.
//!
//! The connection's structs are taken apart without `..`, so that a new field does not compile
//! until it is handled here.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::{
    ipv6::Ipv6Addresses,
    net::{Prefix, TenantTag},
    peering::{Addresses, BgpOptions},
    resource::{
        Access, Connection, Handoff, Joint, Kind, PublicAccess, Resource, RoutingInstance, Spec,
        Trunk,
    },
};
use trunkline_wire::resource::collection;

use crate::plan::{Action, DesiredResource};

pub struct Request {
    pub method: Method,
    pub path: String,
    pub body: Value,
}

/// Returns the API's id for an id that may be a placeholder. Returns `None` if the step that was to
/// create that object has failed.
pub type IdLookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Returns `None` if the action refers to something that could not be created.
pub fn request_for(action: &Action, api_id: IdLookup) -> Option<Request> {
    let request = match action {
        Action::CreateOrganization(_, name) => Request {
            method: Method::POST,
            path: "/admin/v1/organizations".to_owned(),
            body: json!({"name": name}),
        },
        Action::CreateFolder(_, path) => {
            let organization_id = api_id(path.organization_id.as_str())?;
            Request {
                method: Method::POST,
                path: "/admin/v1/folders".to_owned(),
                body: json!({"organizationId": organization_id, "name": path.folder}),
            }
        }
        Action::RaiseQuotas(organization, limits) => {
            let organization_id = api_id(organization.as_str())?;
            Request {
                method: Method::PATCH,
                path: format!("/admin/v1/organizations/{organization_id}/quotas"),
                body: json!(limits),
            }
        }
        Action::Create(desired) => {
            let resource = &desired.resource;
            let mut body = updatable_fields(desired, api_id)?;
            body["folderId"] = api_id(resource.folder_id.as_str())?.into();
            if let Some(trunk) = resource.spec.trunk() {
                let (field, joint) = joint_field(&trunk.joint);
                body["pointOfPresenceId"] = json!(trunk.pop);
                body[field] = joint;
            }
            Request {
                method: Method::POST,
                path: collection(resource.kind()).to_owned(),
                body,
            }
        }
        // An update without a mask changes the fields that are present, and replaces lists and
        // labels whole.
        Action::Update(desired, before) => {
            let unchanged = DesiredResource {
                resource: (**before).clone(),
                key: None,
                pins_created_at: desired.pins_created_at,
            };
            let new_fields = updatable_fields(desired, api_id)?;
            let old_fields = updatable_fields(&unchanged, api_id)?;
            Request {
                method: Method::PATCH,
                path: path_of(before),
                body: only_changes(new_fields, &old_fields),
            }
        }
        Action::Move(resource) => Request {
            method: Method::POST,
            path: format!("{}:move", path_of(resource)),
            body: json!({"destinationFolderId": api_id(resource.folder_id.as_str())?}),
        },
        Action::Delete(resource) => Request {
            method: Method::DELETE,
            path: path_of(resource),
            body: json!({}),
        },
    };
    Some(request)
}

fn path_of(resource: &Resource) -> String {
    format!("{}/{}", collection(resource.kind()), resource.id)
}

/// Leaves out the fields that stay the same, so that the update cannot undo what someone else
/// changes while the apply runs.
fn only_changes(mut body: Value, unchanged: &Value) -> Value {
    let differs = |field: &str| body[field] != unchanged[field];
    // A change to one of these fields makes the API place the connection anew, or check it against
    // the cloud's pools. For that the API needs the pinned values, even if they stay the same.
    let needs_pins = ["trunkConnectionId", "ipv4NatAddressCount"]
        .into_iter()
        .any(differs)
        || body["ipv4Peering"]["peeringSubnet"] != unchanged["ipv4Peering"]["peeringSubnet"];
    if let Some(peering) = body.get_mut("ipv4Peering").and_then(Value::as_object_mut) {
        peering.retain(|field, value| *value != unchanged["ipv4Peering"][field]);
    }
    if let Value::Object(fields) = &mut body {
        fields.retain(|field, value| *value != unchanged[field] || field == "pinned" && needs_pins);
    }
    body
}

/// Returns the fields that both a create and an update accept.
fn updatable_fields(desired: &DesiredResource, api_id: IdLookup) -> Option<Value> {
    let DesiredResource {
        resource,
        key,
        pins_created_at,
    } = desired;
    let new_key = key.as_ref().map(|key| key.expose());
    let mut body = match &resource.spec {
        Spec::Trunk(trunk) => trunk_fields(trunk)?,
        Spec::Connection(connection) => connection_fields(connection, new_key, api_id)?,
        Spec::RoutingInstance(instance) => routing_instance_fields(instance, api_id)?,
        Spec::Network(network) => {
            json!({"externalId": network.external_id.clone().unwrap_or_default()})
        }
        Spec::Subnet(_) | Spec::Ticket(_) | Spec::Maintenance(_) => json!({}),
    };
    body["name"] = json!(resource.name);
    body["description"] = json!(resource.description);
    body["labels"] = json!(resource.labels);
    if matches!(resource.kind(), Kind::Trunk | Kind::RoutingInstance) {
        body["deletionProtection"] = resource.deletion_protection.into();
    }
    if *pins_created_at {
        body["pinned"]["createdAt"] = json!(resource.created_at);
    }
    Some(body)
}

fn trunk_fields(trunk: &Trunk) -> Option<Value> {
    let placement = trunk.placement.as_ref()?;
    let pinned = json!({
        "clusterId": placement.cluster,
        "accessDeviceName": placement.device,
        "portNames": placement.ports,
        "lag": matches!(trunk.joint, Joint::Lag { .. }),
        "serviceVlanId": trunk.service_vlan,
        "activatedAt": trunk.billed_since,
    });
    // The empty text takes a trunk out of its group.
    let group = trunk.diversity_group.clone().unwrap_or_default();
    let records = json!({
        "circuitId": trunk.records.circuit_id,
        "crossConnectId": trunk.records.cross_connect_id,
        "contacts": trunk.records.contacts,
    });
    Some(
        json!({"capacity": trunk.capacity, "diversityGroup": group, "records": records, "pinned": pinned}),
    )
}

/// Returns the name and the value of the field that orders this joint.
fn joint_field(joint: &Joint) -> (&'static str, Value) {
    match joint {
        Joint::SinglePort { transceiver } => (
            "singlePortDirectJoint",
            json!({"transceiverType": transceiver.api_name()}),
        ),
        Joint::Lag { transceiver, size } => (
            "lagDirectJoint",
            json!({
                "transceiverType": transceiver.api_name(),
                "lagAllocationSettings": {"lagSize": size},
            }),
        ),
        Joint::Partner { partner, .. } => ("partnerJointInfo", json!({"partnerId": partner})),
    }
}

fn connection_fields(
    connection: &Connection,
    new_key: Option<&str>,
    api_id: IdLookup,
) -> Option<Value> {
    let Connection {
        trunk,
        vlan,
        handoff,
        addresses,
        peer_asn: _,
        bandwidth_limit,
        key,
        access,
        ipv6,
        mtu,
        bgp_options,
        // A file cannot describe a failover test.
        failover_until: _,
        failover_needs_other_path: _,
    } = connection;
    let Addresses {
        subnet,
        peer_ip,
        cloud_ip,
    } = addresses.as_ref()?;
    let Handoff {
        cluster,
        vlan: handoff_vlan,
    } = handoff.as_ref()?;
    // An empty text removes the key, and a null keeps the key that the API has.
    let key = if key.is_some() { new_key } else { Some("") };
    let mut body = json!({
        "trunkConnectionId": api_id(trunk.0.as_str())?,
        "vlanId": vlan.and_then(TenantTag::vlan),
        "untagged": *vlan == Some(TenantTag::Untagged),
        "ipv4Peering": {
            "peeringSubnet": subnet,
            "peerIp": peer_ip,
            "cloudIp": cloud_ip,
            "peerBgpAsn": connection.bgp_peer_asn(),
            "peerBgpMd5Key": key,
        },
        // Zero brings the default back.
        "mtu": mtu.map_or(0, |mtu| mtu.get()),
        "bandwidthLimitMbps": bandwidth_limit.map_or(0, |limit| limit.get()),
        "bgpOptions": option_fields(bgp_options),
        "pinned": {"clusterId": cluster, "handoffVlanId": handoff_vlan},
    });
    match access {
        Access::Private { static_routes } => {
            body["ipv4StaticRoutes"] = static_route_list(static_routes);
            body["ipv6Peering"] = ipv6_peering(ipv6.as_ref());
        }
        Access::Public(PublicAccess {
            services,
            peer_prefixes,
            static_routes,
            // The API works this out from the subnet.
            subnet_allotted: _,
            nat_count,
            nat_addresses,
        }) => {
            body["ipv4StaticRoutes"] = static_route_list(static_routes);
            body["ipv4AllowedServiceTypes"] = json!(services);
            body["ipv4PeerAnnouncedPrefixes"] = json!(peer_prefixes);
            body["ipv4NatAddressCount"] = json!(nat_count);
            body["pinned"]["natAddresses"] = json!(nat_addresses);
        }
    }
    Some(body)
}

/// Names every option, so that an update restores the default of one that the file has dropped.
fn option_fields(options: &BgpOptions) -> Value {
    let BgpOptions {
        disabled,
        standby,
        track_static_routes,
        prefix_limit,
        bfd,
        ttl_security,
        local_asn,
    } = options;
    json!({
        "disabled": disabled,
        "standby": standby,
        "trackStaticRoutes": track_static_routes,
        "prefixLimit": prefix_limit.map_or(0, |limit| limit.get()),
        "bfd": {
            "disabled": bfd.disabled,
            "intervalMs": bfd.interval_ms.map_or(0, |interval| interval.get()),
            "multiplier": bfd.multiplier.map_or(0, |multiplier| multiplier.get()),
        },
        "ttlSecurity": ttl_security,
        "localAsn": local_asn.map_or(0, |asn| asn.get()),
    })
}

fn static_route_list(prefixes: &[Prefix]) -> Value {
    prefixes
        .iter()
        .map(|prefix| json!({"prefix": prefix}))
        .collect()
}

fn ipv6_peering(addresses: Option<&Ipv6Addresses>) -> Value {
    match addresses {
        Some(Ipv6Addresses {
            subnet,
            peer_ip,
            cloud_ip,
        }) => json!({
            "peeringSubnet": subnet.to_string(),
            "peerIp": peer_ip.to_string(),
            "cloudIp": cloud_ip.to_string(),
        }),
        // Three empty texts remove the peering.
        None => json!({"peeringSubnet": "", "peerIp": "", "cloudIp": ""}),
    }
}

fn routing_instance_fields(instance: &RoutingInstance, api_id: IdLookup) -> Option<Value> {
    let mut networks = Vec::new();
    for member in &instance.networks {
        let zones: Value = member
            .zones
            .iter()
            .map(|(zone, prefixes)| json!({"manualInfo": {"azId": zone, "prefixes": prefixes}}))
            .collect();
        let id = api_id(member.network.0.as_str())?;
        networks.push(json!({"vpcNetworkId": id, "azInfos": zones}));
    }
    let mut connections = Vec::new();
    for member in &instance.connections {
        connections.push(json!({"cicPrivateConnectionId": api_id(member.0.as_str())?}));
    }
    Some(json!({"vpcInfo": networks, "cicPrivateConnectionInfo": connections}))
}
