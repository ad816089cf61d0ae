//! Finds what two resources both want, as the database's constraints would.

use std::collections::{BTreeMap, btree_map::Entry};

use trunkline_domain::{
    id::ResourceId,
    inventory::Inventory,
    pool::PoolKind,
    quota::{Measure, Usage},
    resource::{Claim, Footprint, PrefixClaim, Resource, pin_field},
};

use crate::Estate;

pub struct Clash {
    /// The later of the two.
    pub resource: ResourceId,
    /// As the API calls it.
    pub field: String,
    /// Names both.
    pub description: String,
}

pub fn clashes<'a>(
    resources: impl IntoIterator<Item = &'a Resource>,
    names: &Estate,
    inventory: &Inventory,
) -> Vec<Clash> {
    let mut values = BTreeMap::new();
    let mut members = BTreeMap::new();
    let mut sold = Usage::new();
    let mut prefixes: Vec<(PrefixClaim, &ResourceId)> = Vec::new();
    let mut found = Vec::new();
    for resource in resources {
        let id = &resource.id;
        let footprint = Footprint::of(Some(resource));
        let mut clash = |field: &str, description| {
            found.push(Clash {
                resource: id.clone(),
                field: field.to_owned(),
                description,
            })
        };
        let both = |first, what: String| {
            format!(
                "Both {} and {} have {what}. Change one of them.",
                names.label(first),
                names.label(id)
            )
        };
        for value in footprint.values {
            let kind = value.pool.kind;
            let text = value.value.clone();
            match values.entry(value) {
                Entry::Vacant(entry) => drop(entry.insert(id)),
                Entry::Occupied(first) if kind == PoolKind::TenantVlan => clash(
                    pin_field(kind),
                    both(first.get(), format!("VLAN {text} on the same trunk")),
                ),
                Entry::Occupied(first) => clash(
                    pin_field(kind),
                    both(first.get(), format!("the {}", first.key())),
                ),
            }
        }
        for (claim, field) in footprint.claims {
            if let Claim::Membership(member) = claim
                && let Some(first) = members.insert(member.clone(), id)
            {
                clash(&field, both(first, names.label(&member)));
            }
        }
        for (claim, field) in footprint.prefixes {
            let overlaps = |(other, _): &&(PrefixClaim, _)| {
                other.party != claim.party && other.prefix.overlaps(claim.prefix)
            };
            if let Some((other, first)) = prefixes.iter().find(overlaps) {
                clash(
                    &field,
                    both(
                        first,
                        format!("addresses in {}, for different organizations", other.prefix),
                    ),
                );
            }
            prefixes.push((claim, id));
        }
        for (meter, amount) in footprint
            .usage
            .into_iter()
            .filter(|(meter, _)| meter.measure == Measure::JointMbps)
        {
            let limit = inventory.joint_limit(&meter.scope).unwrap_or(0);
            let total = sold.entry(meter.clone()).or_default();
            *total += amount;
            if *total > limit {
                let figures = format!(
                    "With {}, {total} of {limit} Mbit/s are sold on {}",
                    names.label(id),
                    meter.scope
                );
                clash(
                    "capacity",
                    format!("{figures}. Sell less, or allow oversubscription in the inventory."),
                );
            }
        }
    }
    found
}
