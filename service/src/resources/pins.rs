//! Reads a request's `pinned` field, which holds the ports, VLANs and dates that a resource brings
//! along from an earlier system.

use std::{collections::BTreeSet, net::Ipv4Addr, sync::Arc};

use serde_json::Value;
use trunkline_domain::{
    Faults, Reason,
    access::Permission,
    id::ClusterId,
    inventory::Inventory,
    net::VlanId,
    parse_past_time, quoted,
    resource::{Access, Connection, Handoff, Joint, Kind, Placement, Resource, Spec, Trunk},
    truncate_to_second,
};
use trunkline_wire::{Int64, resource::Pinned};

use crate::{Context, Result, request::typed};

pub struct Pins {
    pinned: Pinned,
    /// The names of the fields that were sent.
    given: Vec<String>,
    inventory: Arc<Inventory>,
}

/// The kind of request that pins values.
#[derive(Clone, Copy, PartialEq)]
pub enum PinnedBy {
    Create,
    Update,
}

impl Pins {
    /// Returns `None` if the request pins nothing. Pinning needs `Provision` on the whole
    /// installation, because all tenants share the pools.
    pub async fn read(context: &Context, request: &Value) -> Result<Option<Self>> {
        let Some(fields) = request["pinned"].as_object() else {
            return Ok(None);
        };
        context.require(Permission::Provision)?;
        let inventory = context.require_inventory().await?;
        Ok(Some(Self {
            pinned: typed(&request["pinned"])?,
            given: fields.keys().cloned().collect(),
            inventory,
        }))
    }

    /// Writes the pinned values into a resource. The domain's rules and the workflow's steps decide
    /// later whether those values are available.
    pub fn apply(&self, resource: &mut Resource, by: PinnedBy, faults: &mut Faults) {
        let fields: &[&str] = match resource.kind() {
            Kind::Trunk => &[
                "activatedAt",
                "clusterId",
                "accessDeviceName",
                "portNames",
                "lag",
                "serviceVlanId",
            ],
            Kind::PrivateConnection => &["clusterId", "handoffVlanId"],
            Kind::PublicConnection => &["clusterId", "handoffVlanId", "natAddresses"],
            _ => &[],
        };
        for field in self
            .given
            .iter()
            .filter(|field| *field != "createdAt" && !fields.contains(&field.as_str()))
        {
            let description = format!(
                "A {} has no such value. Leave it out.",
                resource.kind().noun()
            );
            faults.add(format!("pinned.{field}"), Reason::UnknownField, description);
        }
        if self.has_any(&["createdAt"]) {
            let time = faults.check("pinned.createdAt", parse_past_time(&self.pinned.created_at));
            resource.created_at = time.unwrap_or(resource.created_at);
        }
        match &mut resource.spec {
            Spec::Trunk(trunk) => self.apply_to_trunk(trunk, by, faults),
            Spec::Connection(connection) => self.apply_to_connection(connection, faults),
            _ => {}
        }
    }

    fn apply_to_trunk(&self, trunk: &mut Trunk, by: PinnedBy, faults: &mut Faults) {
        let pinned = &self.pinned;
        if self.has_any(&["activatedAt"]) {
            trunk.billed_since = faults
                .check("pinned.activatedAt", parse_past_time(&pinned.activated_at))
                .map(truncate_to_second);
        }
        if !self.has_any(&[
            "clusterId",
            "accessDeviceName",
            "portNames",
            "lag",
            "serviceVlanId",
        ]) {
            return;
        }
        let cluster = self.read_cluster(faults);
        let device = faults.require(
            "pinned.accessDeviceName",
            &pinned.access_device_name,
            "the switch with the ports",
        );
        let ports = pinned
            .port_names
            .iter()
            .map(|name| faults.parse("pinned.portNames", name))
            .collect();
        let service_vlan = read_vlan("pinned.serviceVlanId", pinned.service_vlan_id, faults);
        let Some(cluster) = cluster else { return };
        let Some(device) = device else { return };
        let Some(ports) = ports else { return };
        let placement = Placement {
            cluster,
            device,
            ports,
        };
        if by == PinnedBy::Update {
            let joint = faults.check(
                "pinned.portNames",
                Joint::from_ports(&self.inventory, &placement, pinned.lag),
            );
            // An equivalent joint is kept, because the partner knows the trunk by that joint's
            // service key.
            trunk.joint = joint
                .filter(|joint| !joint.is_like(&trunk.joint))
                .unwrap_or_else(|| trunk.joint.clone());
        }
        trunk.placement = Some(placement);
        trunk.service_vlan = service_vlan.or(trunk.service_vlan);
    }

    fn apply_to_connection(&self, connection: &mut Connection, faults: &mut Faults) {
        if self.has_any(&["clusterId", "handoffVlanId"]) {
            if self.pinned.handoff_vlan_id.is_none() {
                faults.missing(
                    "pinned.handoffVlanId",
                    "the VLAN towards the cloud's gateway",
                );
            }
            let handoff = self.read_cluster(faults).zip(read_vlan(
                "pinned.handoffVlanId",
                self.pinned.handoff_vlan_id,
                faults,
            ));
            connection.handoff = handoff.map(|(cluster, vlan)| Handoff { cluster, vlan });
        }
        let Access::Public(public) = &mut connection.access else {
            return;
        };
        public.subnet_allotted |= connection
            .addresses
            .is_some_and(|addresses| self.inventory.is_in_peering_pool(addresses.subnet));
        if self.has_any(&["natAddresses"]) {
            const FIELD: &str = "pinned.natAddresses";
            public.nat_addresses.clear();
            for text in &self.pinned.nat_addresses {
                match text.parse::<Ipv4Addr>() {
                    Ok(address) => public.nat_addresses.push(address),
                    Err(_) => faults.add(
                        FIELD,
                        Reason::InvalidValue,
                        format!("{} is not an IPv4 address.", quoted(text)),
                    ),
                }
            }
            let count = usize::from(public.nat_count);
            if public.nat_addresses.len() != count
                || BTreeSet::from_iter(&public.nat_addresses).len() != count
            {
                faults.add(
                    FIELD,
                    Reason::InvalidValue,
                    "Give as many different addresses as ipv4NatAddressCount.",
                );
                public.nat_addresses.clear();
            }
        }
    }

    fn read_cluster(&self, faults: &mut Faults) -> Option<ClusterId> {
        faults.require(
            "pinned.clusterId",
            &self.pinned.cluster_id,
            "the cluster that the values are on",
        )
    }

    fn has_any(&self, fields: &[&str]) -> bool {
        self.given
            .iter()
            .any(|field| fields.contains(&field.as_str()))
    }
}

fn read_vlan(field: &str, number: Option<Int64>, faults: &mut Faults) -> Option<VlanId> {
    faults.check(field, number?.0.try_into())
}
