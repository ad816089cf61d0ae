//! Reads `pinned`: the ports, VLANs and dates that a resource brings along from an earlier system.

use std::{collections::BTreeSet, net::Ipv4Addr, sync::Arc};

use serde_json::Value;
use trunkline_domain::{
    Faults, Reason,
    access::Permission,
    id::ClusterId,
    inventory::Inventory,
    net::VlanId,
    past_time, quoted,
    resource::{Access, Connection, Handoff, Joint, Kind, Placement, Resource, Spec, Trunk},
    to_the_second,
};
use trunkline_wire::{Int64, resource::Pinned};

use crate::{Context, Result, request::typed};

pub struct Pins {
    pinned: Pinned,
    /// The names of the fields that were sent.
    given: Vec<String>,
    inventory: Arc<Inventory>,
}

/// Pools are shared by all tenants, so support of one organization is not enough.
pub(crate) async fn pins(context: &Context, request: &Value) -> Result<Option<Pins>> {
    let Some(fields) = request["pinned"].as_object() else {
        return Ok(None);
    };
    context.require(Permission::Provision)?;
    let inventory = context.store().require_inventory(context.db()).await?;
    Ok(Some(Pins {
        pinned: typed(&request["pinned"])?,
        given: fields.keys().cloned().collect(),
        inventory,
    }))
}

impl Pins {
    /// Whether the values may be had is for the rules and the steps to say.
    pub fn lay_on(&self, resource: &mut Resource, new: bool, faults: &mut Faults) {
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
        if self.has(&["createdAt"]) {
            let time = faults.check("pinned.createdAt", past_time(&self.pinned.created_at));
            resource.created_at = time.unwrap_or(resource.created_at);
        }
        match &mut resource.spec {
            Spec::Trunk(trunk) => self.trunk(trunk, new, faults),
            Spec::Connection(connection) => self.connection(connection, faults),
            _ => {}
        }
    }

    fn trunk(&self, trunk: &mut Trunk, new: bool, faults: &mut Faults) {
        let pinned = &self.pinned;
        if self.has(&["activatedAt"]) {
            trunk.billed_since = faults
                .check("pinned.activatedAt", past_time(&pinned.activated_at))
                .map(to_the_second);
        }
        if !self.has(&[
            "clusterId",
            "accessDeviceName",
            "portNames",
            "lag",
            "serviceVlanId",
        ]) {
            return;
        }
        let cluster = self.cluster(faults);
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
        let service_vlan = vlan("pinned.serviceVlanId", pinned.service_vlan_id, faults);
        let (Some(cluster), Some(device), Some(ports)) = (cluster, device, ports) else {
            return;
        };
        let placement = Placement {
            cluster,
            device,
            ports,
        };
        if !new {
            let joint = faults.check(
                "pinned.portNames",
                Joint::on(&self.inventory, &placement, pinned.lag),
            );
            // The partner goes on knowing the trunk by its service key.
            trunk.joint = joint
                .filter(|joint| !joint.is_like(&trunk.joint))
                .unwrap_or_else(|| trunk.joint.clone());
        }
        trunk.placement = Some(placement);
        trunk.service_vlan = service_vlan.or(trunk.service_vlan);
    }

    fn connection(&self, connection: &mut Connection, faults: &mut Faults) {
        if self.has(&["clusterId", "handoffVlanId"]) {
            if self.pinned.handoff_vlan_id.is_none() {
                faults.missing(
                    "pinned.handoffVlanId",
                    "the VLAN towards the cloud's gateway",
                );
            }
            let handoff = self.cluster(faults).zip(vlan(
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
            .is_some_and(|addresses| self.inventory.lends(addresses.subnet));
        if self.has(&["natAddresses"]) {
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

    fn cluster(&self, faults: &mut Faults) -> Option<ClusterId> {
        faults.require(
            "pinned.clusterId",
            &self.pinned.cluster_id,
            "the cluster that the values are on",
        )
    }

    fn has(&self, any_of: &[&str]) -> bool {
        self.given
            .iter()
            .any(|field| any_of.contains(&field.as_str()))
    }
}

fn vlan(field: &str, number: Option<Int64>, faults: &mut Faults) -> Option<VlanId> {
    faults.check(field, number?.0.try_into())
}
