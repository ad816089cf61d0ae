//! Takes the values that staff pinned, from the same pools as allotted ones.

use trunkline_domain::{
    Reason, Refusal,
    id::OrganizationId,
    inventory::Inventory,
    pool::{PoolKind, PoolState, PoolValue, PortMark},
    resource::{Change, Resource, pin_field},
};
use trunkline_entities::{
    Error, Result, Tx,
    resources::{
        self,
        pools::{self, Taken},
        port_marks,
    },
};

/// The caller holds the cluster's lock, which keeps `inventory` true.
pub async fn take(
    tx: &Tx,
    inventory: &Inventory,
    change: &Change,
    values: &[PoolValue],
) -> Result<()> {
    for value in values {
        let refuse = |reason, description| {
            Error::from(Refusal::field(
                pin_field(value.pool.kind),
                reason,
                description,
            ))
        };
        value
            .require_offered(inventory)
            .map_err(|invalid| refuse(invalid.reason, invalid.description))?;
        if !pools::take(tx, value, &change.resource().id).await? {
            let taken = pools::get(tx, value)
                .await?
                .ok_or_else(|| Error::internal(format!("{value} was just freed")))?;
            return Err(refuse(Reason::PinTaken, clash(tx, change, &taken).await?));
        }
        if let Some(description) = unusable(tx, value, &change.resource().organization_id).await? {
            return Err(refuse(Reason::PinTaken, description));
        }
    }
    Ok(())
}

/// Why a port may not be pinned for an organization, although no resource has it.
pub async fn unusable(
    tx: &Tx,
    value: &PoolValue,
    organization: &OrganizationId,
) -> Result<Option<String>> {
    if value.pool.kind != PoolKind::Port {
        return Ok(None);
    }
    let marks = port_marks::all(tx).await?.into_iter();
    let mut bars = marks.filter(|it| {
        it.port == value.value && it.mark != PortMark::Reserved && it.bars(organization)
    });
    Ok(bars.next().map(|marked| {
        format!(
            "The {value} is marked {}. Choose another, or clear the mark.",
            marked.mark
        )
    }))
}

/// Names both holders. Only the installation's staff may pin, so naming another tenant's resource gives nothing away.
pub async fn clash(tx: &Tx, change: &Change, taken: &Taken) -> Result<String> {
    let named = |resource: &Resource| match resource.name.as_str() {
        "" => resource.to_string(),
        name => format!("{resource} ({name})"),
    };
    let holder = resources::get(tx, &taken.resource).await?;
    let holder = holder.map_or_else(
        || taken.resource.to_string(),
        |stored| named(&stored.resource),
    );
    let (state, advice) = match taken.state {
        PoolState::Limbo => (
            "is still being removed from the routers for",
            "Wait for that, or choose another.",
        ),
        _ => ("is used by", "Choose another."),
    };
    Ok(format!(
        "The {} {state} {holder}, so {} cannot have it. {advice}",
        taken.value,
        named(change.resource())
    ))
}
