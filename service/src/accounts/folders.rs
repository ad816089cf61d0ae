//! Creates, reads, renames and deletes folders.

use trunkline_domain::{
    Reason, Refusal,
    access::{Permission, Scope},
};
use trunkline_entities::{
    Tx,
    accounts::{
        audit::Event,
        bindings,
        deleted::{self, Account},
        folders,
    },
};
use trunkline_wire::{admin::*, resource::Empty};

use super::administration::{commit_audited, lock_organization, read_name};
use crate::{
    Context, Result,
    etag::{self, Tagged},
    paging::{list_of, page_request},
    request::{Parsed, or_not_found, parse_id},
    visible,
};

/// Lists the folders that the caller may see, in one organization or in all.
pub async fn list(context: &Context, params: &FolderListing) -> Result<FolderList> {
    if params.deleted {
        return list_deleted(context, params).await;
    }
    let organization = match params.organization_id.as_str() {
        "" => None,
        id => Some(visible::organization(context, id).await?.id),
    };
    let page = folders::list(
        context.db(),
        organization.as_ref(),
        visible::folders(context, "").await?,
        page_request(&params.paging)?,
    )
    .await?;
    Ok(list_of(page, |folder| show_folder(&folder)))
}

/// Creates a folder, which needs `Administer` on its organization.
pub async fn create(context: &Context, body: &Parsed<Folder>) -> Result<Folder> {
    let (request, mut faults) = body.parts()?;
    if request.organization_id.is_empty() {
        faults.missing("organizationId", "the id of an organization");
    }
    let name = read_name(&request.name, faults)?;
    let (tx, organization) =
        lock_organization(context, &request.organization_id, Permission::Administer).await?;
    let created = folders::create(&tx, &organization.id, &name).await?;
    let shown = show_folder(&created);
    let event = Event::on_folder("folder.Create", &created);
    commit_audited(context, tx, event, None, Some(&shown)).await?;
    Ok(shown)
}

/// Returns a folder that the caller may see.
pub async fn get(context: &Context, id: &str) -> Result<Tagged<Folder>> {
    etag::tag(context, show_folder(&visible::folder(context, id).await?))
}

/// Renames a folder, which needs `Administer` on it.
pub async fn rename(context: &Context, id: &str, body: &Parsed<Folder>) -> Result<Folder> {
    let (tx, before) = lock_folder(context, id).await?;
    let (request, mut faults) = body.parts()?;
    if !["", before.organization_id.as_str()].contains(&request.organization_id.as_str()) {
        faults.add(
            "organizationId",
            Reason::FieldImmutable,
            "A folder stays in its organization. Leave this as it is.",
        );
    }
    let name = read_name(&request.name, faults)?;
    let after = show_folder(&folders::rename(&tx, &before.id, &name).await?);
    let event = Event::on_folder("folder.Update", &before);
    let before = show_folder(&before);
    commit_audited(context, tx, event, Some(&before), Some(&after)).await?;
    Ok(after)
}

/// Deletes an empty folder and the role bindings in it, which needs `Administer` on the folder.
pub async fn delete(context: &Context, id: &str) -> Result<Empty> {
    let (tx, before) = lock_folder(context, id).await?;
    if let Some(resource) = folders::any_content(&tx, &before.id).await? {
        return Err(Refusal::new(
            Reason::ResourceInUse,
            format!("This folder holds {resource}. Delete or move that first."),
        )
        .into());
    }
    folders::delete(&tx, &before.id).await?;
    bindings::delete_in(&tx, &Scope::Folder(before.id.clone())).await?;
    let event = Event::on_folder("folder.Delete", &before);
    commit_audited(context, tx, event, Some(&show_folder(&before)), None).await?;
    Ok(Empty {})
}

/// Lists the deleted folders of the organizations that the caller may see whole. The organization
/// may have been deleted too.
async fn list_deleted(context: &Context, params: &FolderListing) -> Result<FolderList> {
    let mut organizations = visible::whole_organizations(context);
    if !params.organization_id.is_empty() {
        let wanted = parse_id("organization", &params.organization_id)?;
        let is_visible = organizations.is_none_or(|ids| ids.contains(&wanted));
        organizations = Some(Vec::from_iter(is_visible.then_some(wanted)));
    }
    let request = page_request(&params.paging)?;
    let page = deleted::list(context.db(), Account::Folder, organizations, request).await?;
    Ok(list_of(page, |folder: Folder| folder))
}

/// Requires `Administer` on a folder, and locks its row in a new transaction.
async fn lock_folder(context: &Context, id: &str) -> Result<(Tx, folders::Folder)> {
    let folder = visible::folder(context, id).await?;
    context
        .caller
        .require(Permission::Administer, folder.target())?;
    let tx = context.store().begin().await?;
    let locked = or_not_found("folder", id, folders::lock(&tx, &folder.id).await?)?;
    etag::require_unchanged(context, "folder", &show_folder(&locked))?;
    Ok((tx, locked))
}

fn show_folder(folder: &folders::Folder) -> Folder {
    let id = folder.id.to_string();
    let organization_id = folder.organization_id.to_string();
    Folder {
        id,
        organization_id,
        name: folder.name.to_string(),
        created_at: Some(folder.created_at),
    }
}
