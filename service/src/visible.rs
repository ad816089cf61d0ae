//! Finds what a caller may see. Anything else is reported as not found, so that its id gives
//! nothing away.

use trunkline_domain::{
    access::{Caller, Permission, Scope, Target},
    id::{FolderId, OrganizationId, PartnerId},
    resource::Kind,
};
use trunkline_entities::{
    accounts::{
        folders::{self, Folder},
        organizations,
    },
    operations::{self, Operation},
    resources::{self, StoredResource},
};

use crate::{
    Context, Result,
    request::{or_not_found, parse_id},
};

/// Returns a resource of the given kind.
pub(crate) async fn resource(context: &Context, kind: Kind, id: &str) -> Result<StoredResource> {
    let stored = resources::get(context.db(), &parse_id(&kind.noun(), id)?).await?;
    let stored = stored.filter(|stored| is_visible_as(&context.caller, kind, stored));
    or_not_found(&kind.noun(), id, stored)
}

/// Returns a resource of any kind.
pub(crate) async fn any_resource(context: &Context, id: &str) -> Result<StoredResource> {
    let stored = resources::get(context.db(), &parse_id("resource", id)?).await?;
    let stored = stored.filter(|stored| context.may_view(&stored.resource));
    or_not_found("resource", id, stored)
}

pub(crate) async fn folder(context: &Context, id: &str) -> Result<Folder> {
    let folder = folders::get(context.db(), &parse_id("folder", id)?).await?;
    or_not_found(
        "folder",
        id,
        folder.filter(|folder| context.caller.may(Permission::View, folder.target())),
    )
}

/// Returns the folders that a list covers: the folder `id`, or every folder that the caller may see
/// if `id` is empty. `None` means that the caller may see all folders.
pub(crate) async fn folders(context: &Context, id: &str) -> Result<Option<Vec<FolderId>>> {
    let folders = if id.is_empty() {
        folders::visible_to(context.db(), &context.caller).await?
    } else {
        Some(vec![folder(context, id).await?])
    };
    Ok(folders.map(|folders| folders.into_iter().map(|folder| folder.id).collect()))
}

/// Says whether a resource is of the given kind, and the caller may see it.
pub(crate) fn is_visible_as(caller: &Caller, kind: Kind, stored: &StoredResource) -> bool {
    stored.resource.kind() == kind && caller.may(Permission::View, stored.resource.target())
}

/// Returns an operation, and requires `permission` on it.
pub(crate) async fn operation(
    context: &Context,
    id: &str,
    permission: Permission,
) -> Result<Operation> {
    let operation = operations::get(context.db(), &parse_id("operation", id)?).await?;
    let operation = or_not_found("operation", id, operation)?;
    context
        .caller
        .require_on(permission, operation.target(), "operation", id)?;
    Ok(operation)
}

/// Returns an organization that the caller may see, either whole or through one of its folders.
pub(crate) async fn organization(
    context: &Context,
    id: &str,
) -> Result<organizations::Organization> {
    let organization = organizations::get(context.db(), &parse_id("organization", id)?).await?;
    let visible = organizations(context).await?;
    or_not_found(
        "organization",
        id,
        organization
            .filter(|organization| visible.is_none_or(|ids| ids.contains(&organization.id))),
    )
}

/// Returns the organizations that the caller may see, either whole or through a folder. `None`
/// means that the caller may see all of them.
pub(crate) async fn organizations(context: &Context) -> Result<Option<Vec<OrganizationId>>> {
    let Some(folders) = folders::visible_to(context.db(), &context.caller).await? else {
        return Ok(None);
    };
    let granted = whole_organizations(context).unwrap_or_default();
    let owners = folders.into_iter().map(|folder| folder.organization_id);
    Ok(Some(owners.chain(granted).collect()))
}

/// Returns the organizations that the caller may see whole. `None` means that the caller may see
/// all of them.
pub(crate) fn whole_organizations(context: &Context) -> Option<Vec<OrganizationId>> {
    let caller = &context.caller;
    if caller.may(Permission::View, Target::Installation) {
        return None;
    }
    let granted = caller.grants.iter().filter_map(|grant| match &grant.scope {
        Scope::Organization(id) if caller.may(Permission::View, Target::Organization(id)) => {
            Some(id.clone())
        }
        _ => None,
    });
    Some(granted.collect())
}

/// Returns the partners for which the caller has the partner's role.
pub(crate) fn partners(context: &Context) -> Vec<PartnerId> {
    let own = context
        .caller
        .grants
        .iter()
        .filter_map(|grant| match &grant.scope {
            Scope::Partner(id) => Some(id.clone()),
            _ => None,
        });
    own.collect()
}
