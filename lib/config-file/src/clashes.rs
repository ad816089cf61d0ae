//! Finds the values that two resources both claim, as the database's constraints would.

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
    /// The later of the two resources.
    pub resource: ResourceId,
    /// The API's name for the field that makes the claim.
    pub field: String,
    /// A message that names both resources.
    pub description: String,
}

/// Also reports each trunk that oversells a partner's joint. `names` names the resources in
/// messages.
pub fn clashes<'a>(
    resources: impl IntoIterator<Item = &'a Resource>,
    names: &Estate,
    inventory: &Inventory,
) -> Vec<Clash> {
    let mut value_owners = BTreeMap::new();
    let mut member_owners = BTreeMap::new();
    let mut sold_mbps = Usage::new();
    let mut prefix_owners: Vec<(PrefixClaim, &ResourceId)> = Vec::new();
    let mut clashes = Vec::new();
    for resource in resources {
        let id = &resource.id;
        let footprint = Footprint::of(Some(resource));
        let mut report = |field: &str, description| {
            clashes.push(Clash {
                resource: id.clone(),
                field: field.to_owned(),
                description,
            })
        };
        let both_have = |owner, what: String| {
            format!(
                "Both {} and {} have {what}. Change one of them.",
                names.label(owner),
                names.label(id)
            )
        };
        for value in footprint.values {
            let kind = value.pool.kind;
            match value_owners.entry(value) {
                Entry::Vacant(entry) => drop(entry.insert(id)),
                Entry::Occupied(taken) => {
                    let what = if kind == PoolKind::TenantVlan {
                        format!("VLAN {} on the same trunk", taken.key().value)
                    } else {
                        format!("the {}", taken.key())
                    };
                    report(pin_field(kind), both_have(*taken.get(), what));
                }
            }
        }
        for (claim, field) in footprint.claims {
            if let Claim::Membership(member) = claim
                && let Some(owner) = member_owners.insert(member.clone(), id)
            {
                report(&field, both_have(owner, names.label(&member)));
            }
        }
        for (claim, field) in footprint.prefixes {
            let overlapping = prefix_owners.iter().find(|(earlier, _)| {
                earlier.party != claim.party && earlier.prefix.overlaps(claim.prefix)
            });
            if let Some((earlier, owner)) = overlapping {
                let what = format!(
                    "addresses in {}, for different organizations",
                    earlier.prefix
                );
                report(&field, both_have(*owner, what));
            }
            prefix_owners.push((claim, id));
        }
        for (meter, amount) in footprint.usage {
            if meter.measure != Measure::JointMbps {
                continue;
            }
            let limit = inventory.joint_limit(&meter.scope).unwrap_or(0);
            let total = sold_mbps.entry(meter.clone()).or_default();
            *total += amount;
            if *total > limit {
                let excess = format!(
                    "With {}, {total} of {limit} Mbit/s are sold on {}",
                    names.label(id),
                    meter.scope
                );
                report(
                    "capacity",
                    format!("{excess}. Sell less, or allow oversubscription in the inventory."),
                );
            }
        }
    }
    clashes
}
