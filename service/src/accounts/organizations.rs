//! Creates, reads, renames and deletes organizations.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Permission, Scope},
    event,
    id::OrganizationId,
    label::Description,
};
use trunkline_entities::{
    Tx,
    accounts::{
        audit::Event,
        bindings,
        deleted::{self, Account},
        folders, organizations, subjects,
    },
    db::page::PageRequest,
    events,
    resources::offers,
};
use trunkline_wire::{admin::*, resource::Empty};

use super::administration::{
    commit_audited, lock_organization, read_name, record_revocations, require_an_admin_remains,
};
use crate::{
    Context, Result,
    etag::{self, Tagged},
    paging::{list_of, page_request},
    request::Parsed,
    visible,
};

/// Lists the organizations that the caller may see, either whole or through a folder, or else the
/// deleted ones.
pub async fn list(context: &Context, params: &OrganizationListing) -> Result<OrganizationList> {
    let request = page_request(&params.paging)?;
    if params.deleted {
        let ids = visible::whole_organizations(context);
        let page = deleted::list(context.db(), Account::Organization, ids, request).await?;
        return Ok(list_of(page, |organization: Organization| organization));
    }
    let ids = visible::organizations(context).await?;
    let page = organizations::list(context.db(), ids, request).await?;
    Ok(list_of(page, |organization| {
        show_organization(&organization)
    }))
}

/// Creates an organization, which needs `Administer`.
pub async fn create(context: &Context, body: &Parsed<Organization>) -> Result<Organization> {
    context.require(Permission::Administer)?;
    let (request, mut faults) = body.parts()?;
    let display_name = read_display_name(&request.display_name, &mut faults);
    let name = read_name(&request.name, faults)?;
    let tx = context.store().begin().await?;
    let created = organizations::create(&tx, &name, &display_name).await?;
    let event = Event::on_organization("organization.Create", &created.id);
    let shown = show_organization(&created);
    commit_audited(context, tx, event, None, Some(&shown)).await?;
    Ok(shown)
}

/// Returns an organization that the caller may see.
pub async fn get(context: &Context, id: &str) -> Result<Tagged<Organization>> {
    let organization = visible::organization(context, id).await?;
    etag::tag(context, show_organization(&organization))
}

/// Changes those of an organization's two names that the request has, which needs `Administer` on it.
pub async fn rename(
    context: &Context,
    id: &str,
    body: &Parsed<Organization>,
) -> Result<Organization> {
    let (tx, before) = lock_organization(context, id, Permission::Administer).await?;
    etag::require_unchanged(context, "organization", &show_organization(&before))?;
    let (request, mut faults) = body.parts()?;
    let display_name = match body.value.get("displayName") {
        Some(_) => read_display_name(&request.display_name, &mut faults),
        None => before.display_name.clone(),
    };
    let keeps_name = body.value.get("name").is_none() && body.value.get("displayName").is_some();
    let name = read_name(
        if keeps_name {
            before.name.as_str()
        } else {
            &request.name
        },
        faults,
    )?;
    let renamed = organizations::rename(&tx, &before.id, &name, &display_name).await?;
    let after = show_organization(&renamed);
    let event = Event::on_organization("organization.Update", &before.id);
    let before = show_organization(&before);
    commit_audited(context, tx, event, Some(&before), Some(&after)).await?;
    Ok(after)
}

/// Deletes an organization that has no folders, which needs `Administer` on the installation. The
/// organization's subjects lose all their roles, and their tokens are revoked.
pub async fn delete(context: &Context, id: &str) -> Result<Empty> {
    let (tx, before) = lock_organization(context, id, Permission::Administer).await?;
    context.require(Permission::Administer)?;
    etag::require_unchanged(context, "organization", &show_organization(&before))?;
    let only_one = PageRequest {
        size: 1,
        after: None,
    };
    let page = folders::list(&tx, Some(&before.id), None, only_one).await?;
    if let Some(folder) = page.items.first() {
        let message = format!(
            "This organization has folder {}. Delete that first.",
            folder.id
        );
        return Err(Refusal::new(Reason::ResourceInUse, message).into());
    }
    remove_access(context, &tx, &before.id).await?;
    organizations::delete(&tx, &before.id).await?;
    let event = Event::on_organization("organization.Delete", &before.id);
    commit_audited(context, tx, event, Some(&show_organization(&before)), None).await?;
    Ok(Empty {})
}

/// Revokes the tokens of an organization's subjects, and removes every role in the organization.
pub(crate) async fn remove_access(context: &Context, tx: &Tx, id: &OrganizationId) -> Result<()> {
    let declined = offers::decline_all(tx, id).await?;
    events::record(&Vec::from_iter(declined.iter().map(event::Event::of_offer)))?
        .run(tx)
        .await?;
    let had_admin = bindings::an_admin_remains(tx).await?;
    let revoked_tokens = subjects::release_all(tx, id).await?;
    record_revocations(context, tx, &revoked_tokens).await?;
    bindings::delete_in(tx, &Scope::Organization(id.clone())).await?;
    for folder in folders::list(tx, Some(id), None, PageRequest::ALL)
        .await?
        .items
    {
        bindings::delete_in(tx, &Scope::Folder(folder.id)).await?;
    }
    require_an_admin_remains(tx, had_admin).await
}

fn read_display_name(text: &str, faults: &mut Faults) -> Description {
    let name = faults.check("displayName", Description::one_line(text));
    name.unwrap_or_default()
}

fn show_organization(organization: &organizations::Organization) -> Organization {
    Organization {
        id: organization.id.to_string(),
        name: organization.name.to_string(),
        display_name: organization.display_name.to_string(),
        offboarding_since: organization.offboarding_since,
        created_at: Some(organization.created_at),
    }
}
