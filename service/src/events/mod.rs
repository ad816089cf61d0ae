//! Tells callers what has happened: through a cursor, and through subscriptions.

pub mod feed;
pub mod subscriptions;

use trunkline_domain::{
    Reason, Refusal,
    access::{Permission, Target},
};
use trunkline_entities::events::subscriptions::Owner;
use trunkline_wire::events::EventScope;

use crate::{Context, Result, request::parse_id, visible};

/// Finds the folder, organization or partner whose events the caller may see. Returns `None` if the
/// request names none.
async fn read_scope(context: &Context, scope: &EventScope) -> Result<Option<Owner>> {
    let mut owner = Owner::default();
    match [&scope.folder_id, &scope.organization_id, &scope.partner_id].map(String::as_str) {
        ["", "", ""] => return Ok(None),
        [id, "", ""] => {
            let folder = visible::folder(context, id).await?;
            owner.organization = Some(folder.organization_id);
            owner.folder = Some(folder.id);
        }
        ["", id, ""] => {
            let id = visible::organization(context, id).await?.id;
            context
                .caller
                .require(Permission::View, Target::Organization(&id))?;
            owner.organization = Some(id);
        }
        ["", "", id] => {
            let id = parse_id("partner", id)?;
            context
                .caller
                .require(Permission::Sell, Target::Partner(&id))?;
            owner.partner = Some(id);
        }
        _ => {
            let advice = "Give only one of folderId, organizationId and partnerId.";
            return Err(Refusal::field("folderId", Reason::InvalidValue, advice).into());
        }
    }
    Ok(Some(owner))
}
