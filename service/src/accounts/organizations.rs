//! Creates, reads, renames and deletes organizations.

use trunkline_domain::{
    Reason, Refusal,
    access::{Permission, Scope},
};
use trunkline_entities::{
    accounts::{
        audit::Event,
        bindings,
        deleted::{self, Account},
        folders, organizations, subjects,
    },
    db::page::PageRequest,
};
use trunkline_wire::{admin::*, resource::Empty};

use super::administration::{
    commit_audited, lock_organization, read_name, record_revocations, require_an_admin_remains,
};
use crate::{
    Context, Result,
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
    let (request, faults) = body.parts()?;
    let name = read_name(&request.name, faults)?;
    let tx = context.store().begin().await?;
    let created = organizations::create(&tx, &name).await?;
    let event = Event::on_organization("organization.Create", &created.id);
    let shown = show_organization(&created);
    commit_audited(context, tx, event, None, Some(&shown)).await?;
    Ok(shown)
}

/// Returns an organization that the caller may see.
pub async fn get(context: &Context, id: &str) -> Result<Organization> {
    let organization = visible::organization(context, id).await?;
    Ok(show_organization(&organization))
}

/// Renames an organization, which needs `Administer` on it.
pub async fn rename(
    context: &Context,
    id: &str,
    body: &Parsed<Organization>,
) -> Result<Organization> {
    let (tx, before) = lock_organization(context, id, Permission::Administer).await?;
    let (request, faults) = body.parts()?;
    let name = read_name(&request.name, faults)?;
    let after = show_organization(&organizations::rename(&tx, &before.id, &name).await?);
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
    let had_admin = bindings::an_admin_remains(&tx).await?;
    let revoked_tokens = subjects::release_all(&tx, &before.id).await?;
    record_revocations(context, &tx, &revoked_tokens).await?;
    bindings::delete_in(&tx, &Scope::Organization(before.id.clone())).await?;
    require_an_admin_remains(&tx, had_admin).await?;
    organizations::delete(&tx, &before.id).await?;
    let event = Event::on_organization("organization.Delete", &before.id);
    commit_audited(context, tx, event, Some(&show_organization(&before)), None).await?;
    Ok(Empty {})
}

fn show_organization(organization: &organizations::Organization) -> Organization {
    Organization {
        id: organization.id.to_string(),
        name: organization.name.to_string(),
        created_at: Some(organization.created_at),
    }
}
