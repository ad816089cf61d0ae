//! Finds what a caller may see. Anything else is reported as not found, so that its id gives
//! nothing away.

use trunkline_domain::{
    access::{Caller, Permission, Scope, Target},
    id::FolderId,
    resource::Kind,
};
use trunkline_entities::{
    accounts::{
        folders::{self, Folder},
        organizations,
    },
    operations::{self, Operation},
    resources::{self, Stored},
};

use crate::{
    Context, Result,
    request::{found, parse_id},
};

/// A resource that the caller may see.
pub(crate) async fn resource(context: &Context, kind: Kind, id: &str) -> Result<Stored> {
    let stored = resources::get(context.db(), &parse_id(&kind.noun(), id)?).await?;
    found(
        &kind.noun(),
        id,
        stored.filter(|stored| sees(&context.caller, kind, stored)),
    )
}

pub(crate) async fn folder(context: &Context, id: &str) -> Result<Folder> {
    let folder = folders::get(context.db(), &parse_id("folder", id)?).await?;
    found(
        "folder",
        id,
        folder.filter(|folder| context.caller.may(Permission::View, folder.target())),
    )
}

/// The one folder that was asked for, or else those that the caller may see. `None` is all of them.
pub(crate) async fn folders(context: &Context, id: &str) -> Result<Option<Vec<FolderId>>> {
    let folders = if id.is_empty() {
        folders::visible_to(context.db(), &context.caller).await?
    } else {
        Some(vec![folder(context, id).await?])
    };
    Ok(folders.map(|folders| folders.into_iter().map(|folder| folder.id).collect()))
}

pub(crate) fn sees(caller: &Caller, kind: Kind, stored: &Stored) -> bool {
    stored.resource.kind() == kind && caller.may(Permission::View, stored.resource.target())
}

pub(crate) async fn operation(
    context: &Context,
    id: &str,
    permission: Permission,
) -> Result<Operation> {
    let operation = found(
        "operation",
        id,
        operations::get(context.db(), &parse_id("operation", id)?).await?,
    )?;
    context
        .caller
        .require_on(permission, operation.target(), "operation", id)?;
    Ok(operation)
}

/// An organization that the caller may see, or may see a folder of.
pub(crate) async fn organization(
    context: &Context,
    id: &str,
) -> Result<organizations::Organization> {
    let organization = organizations::get(context.db(), &parse_id("organization", id)?).await?;
    let visible = organizations(context).await?;
    found(
        "organization",
        id,
        organization
            .filter(|organization| visible.is_none_or(|ids| ids.contains(&organization.id))),
    )
}

/// `None` is all of them.
pub(crate) async fn organizations(
    context: &Context,
) -> Result<Option<Vec<trunkline_domain::id::OrganizationId>>> {
    let Some(folders) = folders::visible_to(context.db(), &context.caller).await? else {
        return Ok(None);
    };
    let granted = context
        .caller
        .grants
        .iter()
        .filter_map(|grant| match &grant.scope {
            Scope::Organization(id)
                if context
                    .caller
                    .may(Permission::View, Target::Organization(id)) =>
            {
                Some(id.clone())
            }
            _ => None,
        });
    Ok(Some(
        folders
            .into_iter()
            .map(|folder| folder.organization_id)
            .chain(granted)
            .collect(),
    ))
}

/// Returns a resource of any kind.
pub(crate) async fn any_resource(context: &Context, id: &str) -> Result<Stored> {
    let stored = resources::get(context.db(), &parse_id("resource", id)?).await?;
    let may_see = |stored: &Stored| {
        context
            .caller
            .may(Permission::View, stored.resource.target())
    };
    found("resource", id, stored.filter(may_see))
}
