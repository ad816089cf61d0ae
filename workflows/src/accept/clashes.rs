//! Claims the names, addresses and values that an order asks for, and reports those that another
//! resource already has.

use trunkline_domain::{
    Faults, Reason,
    net::TenantTag,
    pool::{PoolKind, PoolState, PoolValue},
    resource::{Change, Claim, Footprint, pin_field},
};
use trunkline_entities::{
    Result, Tx,
    resources::{claims, pools},
};

use super::changed_meanwhile;
use crate::steps::pins;

/// Claims the names, memberships, prefixes and tenant VLANs that the resource gains, and adds a
/// fault for each clash. It skips fields that already have a fault, so that a clash reveals nothing
/// about another tenant's trunk or network.
pub async fn take_claims(
    tx: &Tx,
    change: &Change,
    gained: &Footprint,
    faults: &mut Faults,
) -> Result<()> {
    let owner = &change.resource().id;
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
                Claim::ExternalId(_) => {
                    let description = "Another network has this id. If it is yours, ask support.";
                    faults.add(field, Reason::NameTaken, description);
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
            && !faults.covers("untagged")
            && !pools::take(tx, tag, owner).await?
        {
            faults.add(
                if is_untagged(tag) {
                    "untagged"
                } else {
                    "vlanId"
                },
                Reason::VlanTaken,
                describe_taken_vlan(tx, change, tag).await?,
            );
        }
    }
    Ok(())
}

/// Adds a fault for each pinned value that is unavailable, so that the order is refused at once.
/// This only reads. The steps take the values later, under the cluster's lock.
pub async fn check_pinned_values(tx: &Tx, change: &Change, faults: &mut Faults) -> Result<()> {
    for value in change.pinned() {
        if let Some(taken) = pools::get(tx, &value).await? {
            faults.add(
                pin_field(value.pool.kind),
                Reason::PinTaken,
                pins::describe_clash(tx, change, &taken).await?,
            );
        } else if let Some(description) =
            pins::why_unusable(tx, &value, &change.resource().organization_id).await?
        {
            faults.add(pin_field(value.pool.kind), Reason::PinTaken, description);
        }
    }
    Ok(())
}

fn is_untagged(tag: &PoolValue) -> bool {
    tag.value == TenantTag::Untagged.to_string()
}

async fn describe_taken_vlan(tx: &Tx, change: &Change, tag: &PoolValue) -> Result<String> {
    let taken = pools::get(tx, tag).await?.ok_or_else(changed_meanwhile)?;
    let state = if taken.state == PoolState::Limbo {
        "is still being removed from the routers for"
    } else {
        "is used by"
    };
    if is_untagged(tag) {
        return Ok(format!(
            "This trunk's one untagged link {state} {}. Use a VLAN.",
            taken.resource
        ));
    }
    // Only a new connection can be given a free VLAN.
    let advice = match change.before() {
        None => "Choose another, or leave vlanId out to get a free one.",
        Some(_) => "Choose another.",
    };
    Ok(format!(
        "VLAN {} on this trunk {state} {}. {advice}",
        tag.value, taken.resource
    ))
}
