//! The names, addresses and values that an order asks for, and who has them already.

use trunkline_domain::{
    Faults, Reason,
    id::ResourceId,
    pool::{PoolKind, PoolState, PoolValue},
    resource::{Change, Claim, Footprint, pin_field},
};
use trunkline_entities::{
    Result, Tx,
    resources::{claims, pools},
};

use super::changed_meanwhile;
use crate::steps::pins;

/// Nothing is claimed through a faulty field, so nothing is learnt about a stranger's trunk or network.
pub async fn take_claims(
    tx: &Tx,
    owner: &ResourceId,
    gained: &Footprint,
    faults: &mut Faults,
) -> Result<()> {
    for (claim, field) in &gained.claims {
        if !faults.covers(field)
            && let Some(holder) = claims::claim(tx, owner, claim).await?
        {
            match claim {
                Claim::Name { name, .. } => {
                    faults.add(
                        field,
                        Reason::NameTaken,
                        format!("{holder} in this folder is named {name}. Choose another name."),
                    );
                }
                Claim::Membership(member) => {
                    let description = format!(
                        "{member} is in routing instance {holder}. Remove it from there first."
                    );
                    faults.add(field, Reason::AlreadyAttached, description);
                }
            }
        }
    }
    for (claim, field) in &gained.prefixes {
        if !faults.covers(field)
            && !faults.covers("networkId")
            && let Some((holder, held)) = claims::claim_prefix(tx, owner, claim).await?
        {
            let other = if claim.scope == "public" {
                "another organization's addresses".to_owned()
            } else {
                format!("{held} of {holder}")
            };
            faults.add(
                field,
                Reason::PrefixTaken,
                format!("{} overlaps {other}. Use other addresses.", claim.prefix),
            );
        }
    }
    for tag in gained
        .values
        .iter()
        .filter(|value| value.pool.kind == PoolKind::TenantVlan)
    {
        if !faults.covers("trunkConnectionId")
            && !faults.covers("vlanId")
            && !pools::take(tx, tag, owner).await?
        {
            faults.add("vlanId", Reason::VlanTaken, tag_is_taken(tx, tag).await?);
        }
    }
    Ok(())
}

/// Only a look, so that a clash is refused at once. The steps take the values, under the cluster's lock.
pub async fn note_taken_pins(tx: &Tx, change: &Change, faults: &mut Faults) -> Result<()> {
    for value in change.pinned() {
        if let Some(taken) = pools::get(tx, &value).await? {
            faults.add(
                pin_field(value.pool.kind),
                Reason::PinTaken,
                pins::clash(tx, change, &taken).await?,
            );
        } else if let Some(description) =
            pins::unusable(tx, &value, &change.resource().organization_id).await?
        {
            faults.add(pin_field(value.pool.kind), Reason::PinTaken, description);
        }
    }
    Ok(())
}

async fn tag_is_taken(tx: &Tx, tag: &PoolValue) -> Result<String> {
    let taken = pools::get(tx, tag).await?.ok_or_else(changed_meanwhile)?;
    let state = if taken.state == PoolState::Limbo {
        "is still being removed from the routers for"
    } else {
        "is used by"
    };
    Ok(format!(
        "VLAN {} on this trunk {state} {}. Choose another, or leave vlanId out to get a free one.",
        tag.value, taken.resource
    ))
}
