//! Finds the values that two resources both claim, as the database's constraints would.

use std::collections::{BTreeMap, btree_map::Entry};

use trunkline_domain::{
    id::ResourceId,
    inventory::Inventory,
    net::Prefix,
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

/// For each claimed prefix, the first resource of each party that claims it. An estate has no
/// subnets, so all its claims are in the public scope.
#[derive(Default)]
struct PrefixOwners<'a>(BTreeMap<Prefix, BTreeMap<String, &'a ResourceId>>);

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
    let mut prefix_owners = PrefixOwners::default();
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
            if let Some((prefix, owner)) = prefix_owners.rival_of(&claim) {
                let what = format!("addresses in {prefix}, for different organizations");
                report(&field, both_have(owner, what));
            }
            prefix_owners.insert(claim, id);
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

impl<'a> PrefixOwners<'a> {
    fn insert(&mut self, claim: PrefixClaim, owner: &'a ResourceId) {
        let parties = self.0.entry(claim.prefix).or_default();
        parties.entry(claim.party).or_insert(owner);
    }

    /// Returns a prefix of another party that overlaps the claim, with its owner.
    fn rival_of(&self, claim: &PrefixClaim) -> Option<(Prefix, &'a ResourceId)> {
        let around = claim
            .prefix
            .supernets()
            .filter_map(|supernet| self.0.get_key_value(&supernet));
        // Prefixes sort by address and then by length, so those inside one follow it directly.
        let inside = self
            .0
            .range(claim.prefix..)
            .take_while(|(prefix, _)| claim.prefix.contains(**prefix));
        around.chain(inside).find_map(|(prefix, parties)| {
            let (_, owner) = parties.iter().find(|(party, _)| **party != claim.party)?;
            Some((*prefix, *owner))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::estate::placeholder_id;

    fn claim(party: &str, prefix: Prefix) -> PrefixClaim {
        PrefixClaim {
            scope: "public".to_owned(),
            party: party.to_owned(),
            prefix,
        }
    }

    #[test]
    fn a_claim_has_a_rival_exactly_if_it_overlaps_another_partys() {
        let block: Prefix = "192.0.2.0/24".parse().unwrap();
        let prefixes: Vec<_> = (24..=27).flat_map(|length| block.split(length)).collect();
        let owner = placeholder_id(1);
        for &theirs in &prefixes {
            for &ours in &prefixes {
                let mut owners = PrefixOwners::default();
                owners.insert(claim("them", theirs), &owner);
                owners.insert(claim("us", ours), &owner);
                for &new in &prefixes {
                    let expected = new.overlaps(theirs).then_some((theirs, &owner));
                    let rival = owners.rival_of(&claim("us", new));
                    assert_eq!(rival, expected, "{new} beside {theirs} and our own {ours}");
                }
            }
        }
    }
}
