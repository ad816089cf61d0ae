//! Keeps an inventory edit from handing one partner's offers or access to another.

use trunkline_domain::{Faults, Reason, access::Scope, inventory::Inventory};
use trunkline_entities::{
    Result, Tx,
    accounts::bindings,
    db::page::PageRequest,
    events::subscriptions::{self, Owner},
    resources::offers,
};

pub(super) async fn check_edit(
    tx: &Tx,
    before: &Inventory,
    after: &Inventory,
    faults: &mut Faults,
) -> Result<()> {
    for offer in offers::pending(tx).await? {
        let owner = after
            .joint(&offer.device, &offer.port)
            .map(|(partner, _)| &partner.id);
        // A joint that is gone has its fault already.
        if owner.is_some_and(|id| {
            *id != offer.partner || after.pop_of_device(&offer.device) != Some(&offer.pop)
        }) {
            let description = format!(
                "The offer {} of {} is pending on this joint. Withdraw it first.",
                offer.id, offer.partner
            );
            faults.add(
                format!("joints[{}/{}]", offer.device, offer.port),
                Reason::ResourceInUse,
                description,
            );
        }
    }
    for removed in before
        .partners
        .iter()
        .filter(|it| after.partner(&it.id).is_none())
    {
        let id = &removed.id;
        let roles = bindings::list(
            tx,
            Some(&Scope::Partner(id.clone())),
            None,
            PageRequest::ALL,
        )
        .await?;
        let owner = Owner {
            partner: Some(id.clone()),
            ..Owner::default()
        };
        if !roles.items.is_empty() || subscriptions::count(tx, &owner).await? > 0 {
            let description = "Roles or subscriptions name this partner, and would pass to the next one with its id. Remove them first.";
            faults.add(
                format!("partners[{id}]"),
                Reason::ResourceInUse,
                description,
            );
        }
    }
    Ok(())
}
