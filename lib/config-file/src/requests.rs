//! The public API's request for each of a plan's actions.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::resource::{Connection, Joint, Kind, RoutingInstance, Spec, Trunk};

use trunkline_wire::resource::collection;

use crate::plan::{Action, Desired};

pub struct Request {
    pub method: Method,
    pub path: String,
    pub body: Value,
}

/// Gives the API's id for one that may be a stand-in, or nothing if the step that was to create it has failed.
pub type Ids<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn request(action: &Action, id: Ids) -> Option<Request> {
    let (method, path, body) = match action {
        Action::CreateOrganization(_, name) => (
            Method::POST,
            "/admin/v1/organizations".to_owned(),
            json!({"name": name}),
        ),
        Action::CreateFolder(_, path) => {
            let body =
                json!({"organizationId": id(path.organization_id.as_str())?, "name": path.folder});
            (Method::POST, "/admin/v1/folders".to_owned(), body)
        }
        Action::RaiseQuotas(organization, limits) => (
            Method::PATCH,
            format!(
                "/admin/v1/organizations/{}/quotas",
                id(organization.as_str())?
            ),
            json!(limits),
        ),
        Action::Create(desired) => {
            let mut body = changeable(desired, id)?;
            let resource = &desired.resource;
            body["folderId"] = id(resource.folder_id.as_str())?.into();
            if let Some(trunk) = resource.spec.trunk() {
                let (field, joint) = joint(&trunk.joint);
                body["pointOfPresenceId"] = json!(trunk.pop);
                body[field] = joint;
            }
            (Method::POST, collection(resource.kind()).to_owned(), body)
        }
        // With no mask, an update changes the fields that are present, and replaces lists and labels whole.
        Action::Update(desired, before) => {
            let unchanged = Desired {
                resource: (**before).clone(),
                key: None,
                dated: desired.dated,
            };
            let body = only_changes(changeable(desired, id)?, &changeable(&unchanged, id)?);
            (
                Method::PATCH,
                format!("{}/{}", collection(before.kind()), before.id),
                body,
            )
        }
        Action::Move(resource) => {
            let body = json!({"destinationFolderId": id(resource.folder_id.as_str())?});
            (
                Method::POST,
                format!("{}/{}:move", collection(resource.kind()), resource.id),
                body,
            )
        }
        Action::Delete(resource) => (
            Method::DELETE,
            format!("{}/{}", collection(resource.kind()), resource.id),
            json!({}),
        ),
    };
    Some(Request { method, path, body })
}

/// Leaves out the fields that stay, so that the update cannot undo what someone changes while the apply runs.
fn only_changes(mut body: Value, unchanged: &Value) -> Value {
    let differs = |field: &str| body[field] != unchanged[field];
    // These are placed anew, or checked against the cloud's pools, only together with the pinned values.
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

fn changeable(
    Desired {
        resource,
        key,
        dated,
    }: &Desired,
    id: Ids,
) -> Option<Value> {
    let mut body = match &resource.spec {
        Spec::Trunk(spec) => trunk(spec)?,
        Spec::Connection(spec) => connection(spec, key.as_ref().map(|key| key.expose()), id)?,
        Spec::RoutingInstance(spec) => routing_instance(spec, id)?,
        Spec::Network | Spec::Subnet(_) | Spec::Ticket(_) | Spec::Maintenance(_) => json!({}),
    };
    body["name"] = json!(resource.name);
    body["description"] = json!(resource.description);
    body["labels"] = json!(resource.labels);
    if matches!(resource.kind(), Kind::Trunk | Kind::RoutingInstance) {
        body["deletionProtection"] = resource.deletion_protection.into();
    }
    if *dated {
        body["pinned"]["createdAt"] = json!(resource.created_at);
    }
    Some(body)
}

fn trunk(trunk: &Trunk) -> Option<Value> {
    let placement = trunk.placement.as_ref()?;
    let pinned = json!({
        "clusterId": placement.cluster, "accessDeviceName": placement.device, "portNames": placement.ports,
        "lag": matches!(trunk.joint, Joint::Lag { .. }), "serviceVlanId": trunk.service_vlan, "activatedAt": trunk.billed_since,
    });
    Some(json!({"capacity": trunk.capacity, "pinned": pinned}))
}

fn joint(joint: &Joint) -> (&'static str, Value) {
    match joint {
        Joint::SinglePort { transceiver } => (
            "singlePortDirectJoint",
            json!({"transceiverType": transceiver.api_name()}),
        ),
        Joint::Lag { transceiver, size } => (
            "lagDirectJoint",
            json!({"transceiverType": transceiver.api_name(), "lagAllocationSettings": {"lagSize": size}}),
        ),
        Joint::Partner { partner, .. } => ("partnerJointInfo", json!({"partnerId": partner})),
    }
}

fn connection(connection: &Connection, new_key: Option<&str>, id: Ids) -> Option<Value> {
    let addresses = connection.addresses?;
    let handoff = connection.handoff.as_ref()?;
    // The empty text removes a key, and a field that is left out keeps it.
    let key = if connection.key.is_some() {
        new_key
    } else {
        Some("")
    };
    let mut body = json!({
        "trunkConnectionId": id(connection.trunk.0.as_str())?,
        "vlanId": connection.vlan,
        "ipv4Peering": {
            "peeringSubnet": addresses.subnet, "peerIp": addresses.peer_ip, "cloudIp": addresses.cloud_ip,
            "peerBgpAsn": connection.peer_asn, "peerBgpMd5Key": key,
        },
        "ipv4StaticRoutes": connection.static_routes().iter().map(|prefix| json!({"prefix": prefix})).collect::<Value>(),
        "pinned": {"clusterId": handoff.cluster, "handoffVlanId": handoff.vlan},
    });
    if let Some(public) = connection.public() {
        body["ipv4AllowedServiceTypes"] = json!(public.services);
        body["ipv4PeerAnnouncedPrefixes"] = json!(public.peer_prefixes);
        body["ipv4NatAddressCount"] = json!(public.nat_count);
        body["pinned"]["natAddresses"] = json!(public.nat_addresses);
    } else {
        // Three empty texts remove the peering.
        let [subnet, peer_ip, cloud_ip] = connection
            .ipv6
            .map(|it| {
                [
                    it.subnet.to_string(),
                    it.peer_ip.to_string(),
                    it.cloud_ip.to_string(),
                ]
            })
            .unwrap_or_default();
        body["ipv6Peering"] =
            json!({"peeringSubnet": subnet, "peerIp": peer_ip, "cloudIp": cloud_ip});
    }
    Some(body)
}

fn routing_instance(instance: &RoutingInstance, id: Ids) -> Option<Value> {
    let networks = instance.networks.iter().map(|member| {
        let zones =
            member.zones.iter().map(|(zone, prefixes)| json!({"manualInfo": {"azId": zone, "prefixes": prefixes}}));
        Some(json!({"vpcNetworkId": id(member.network.0.as_str())?, "azInfos": zones.collect::<Value>()}))
    });
    let connections = instance
        .connections
        .iter()
        .map(|member| Some(json!({"cicPrivateConnectionId": id(member.0.as_str())?})));
    Some(
        json!({"vpcInfo": networks.collect::<Option<Value>>()?, "cicPrivateConnectionInfo": connections.collect::<Option<Value>>()?}),
    )
}
