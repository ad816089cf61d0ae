//! Organizations, their quotas and their folders.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Permission, Scope, Target},
    label::Name,
    quota::Measure,
};
use trunkline_entities::{
    Db, Tx,
    accounts::{audit::Event, bindings, folders, organizations, subjects},
    db::page::PageRequest,
    resources::quotas::{self, Limits},
};
use trunkline_wire::{admin::*, query::Paging, resource::Empty};

use super::scopes::{self, commit, keep_an_admin};
use crate::{
    Context, Result,
    paging::{list_of, page_request},
    request::{Parsed, found, typed},
    visible,
};

/// List the organizations that the caller has a role in.
pub async fn list_organizations(context: &Context, params: &Paging) -> Result<OrganizationList> {
    let page = organizations::list(
        context.db(),
        visible::organizations(context).await?,
        page_request(params)?,
    )
    .await?;
    Ok(list_of(page, |organization| {
        show_organization(&organization)
    }))
}

/// Create an organization.
pub async fn create_organization(
    context: &Context,
    body: &Parsed<Organization>,
) -> Result<Organization> {
    context.require(Permission::Administer)?;
    let (request, faults) = body.parts()?;
    let name = read_name(&request.name, faults)?;
    let tx = context.store().begin().await?;
    let created = organizations::create(&tx, &name).await?;
    let event = Event::on_organization("organization.Create", &created.id);
    let shown = show_organization(&created);
    commit(context, tx, event, [None, Some(&shown)], shown.clone()).await
}

/// Get an organization.
pub async fn get_organization(context: &Context, id: &str) -> Result<Organization> {
    Ok(show_organization(
        &visible::organization(context, id).await?,
    ))
}

/// Rename an organization.
pub async fn update_organization(
    context: &Context,
    id: &str,
    body: &Parsed<Organization>,
) -> Result<Organization> {
    let (tx, before) = lock_organization(context, id, Permission::Administer).await?;
    let (request, faults) = body.parts()?;
    let after = show_organization(
        &organizations::rename(&tx, &before.id, &read_name(&request.name, faults)?).await?,
    );
    let event = Event::on_organization("organization.Update", &before.id);
    commit(
        context,
        tx,
        event,
        [Some(&show_organization(&before)), Some(&after)],
        after.clone(),
    )
    .await
}

/// Delete an organization that has no folders.
///
/// Its subjects lose all their roles, and their tokens are revoked.
pub async fn delete_organization(context: &Context, id: &str) -> Result<Empty> {
    let (tx, before) = lock_organization(context, id, Permission::Administer).await?;
    context.require(Permission::Administer)?;
    if let Some(folder) = folders::list(
        &tx,
        Some(&before.id),
        None,
        PageRequest {
            size: 1,
            after: None,
        },
    )
    .await?
    .items
    .first()
    {
        return Err(Refusal::new(
            Reason::ResourceInUse,
            format!(
                "This organization has folder {}. Delete that first.",
                folder.id
            ),
        )
        .into());
    }
    let had_admin = bindings::an_admin_remains(&tx).await?;
    scopes::record_revocations(context, &tx, &subjects::release_all(&tx, &before.id).await?)
        .await?;
    bindings::delete_in(&tx, &Scope::Organization(before.id.clone())).await?;
    keep_an_admin(&tx, had_admin).await?;
    organizations::delete(&tx, &before.id).await?;
    commit(
        context,
        tx,
        Event::on_organization("organization.Delete", &before.id),
        [Some(&show_organization(&before)), None],
        Empty {},
    )
    .await
}

/// Get an organization's quotas and their usage.
pub async fn get_quotas(context: &Context, id: &str) -> Result<Quotas> {
    let organization = visible::organization(context, id).await?;
    Ok(Quotas {
        limits: show_limits(&organization.limits)?,
        usage: show_limits(&fullest(context.db(), &organization).await?)?,
    })
}

/// Change an organization's quotas.
///
/// A limit cannot go below what is in use.
pub async fn update_quotas(
    context: &Context,
    id: &str,
    body: &Parsed<QuotaLimits>,
) -> Result<Quotas> {
    let (tx, organization) = lock_organization(context, id, Permission::Provision).await?;
    let (given, usage, mut faults): (Limits, _, _) = (
        typed(&body.value)?,
        fullest(&tx, &organization).await?,
        body.faults.clone(),
    );
    for (measure, limit) in &given {
        if !(0..=1_000_000).contains(limit) {
            faults.add(
                measure.as_str(),
                Reason::OutOfRange,
                format!("{limit} is out of range. Use 0 to 1000000."),
            );
        } else if *limit < usage[measure] {
            faults.add(
                measure.as_str(),
                Reason::ResourceInUse,
                format!("{0} are in use. Use {0} or more.", usage[measure]),
            );
        }
    }
    faults.into_result()?;
    quotas::set_limits(&tx, &organization.id, &given).await?;
    let before = show_limits(&organization.limits)?;
    let after = show_limits(&organization.limits.into_iter().chain(given).collect())?;
    let reply = Quotas {
        limits: after.clone(),
        usage: show_limits(&usage)?,
    };
    commit(
        context,
        tx,
        Event::on_organization("quotas.Update", &organization.id),
        [Some(&before), Some(&after)],
        reply,
    )
    .await
}

/// List the folders that the caller may see.
pub async fn list_folders(context: &Context, params: &FolderListing) -> Result<FolderList> {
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

/// Create a folder.
pub async fn create_folder(context: &Context, body: &Parsed<Folder>) -> Result<Folder> {
    let (request, mut faults) = body.parts()?;
    if request.organization_id.is_empty() {
        faults.missing("organizationId", "the id of an organization");
    }
    let name = read_name(&request.name, faults)?;
    let (tx, organization) =
        lock_organization(context, &request.organization_id, Permission::Administer).await?;
    let created = folders::create(&tx, &organization.id, &name).await?;
    let shown = show_folder(&created);
    commit(
        context,
        tx,
        Event::on_folder("folder.Create", &created),
        [None, Some(&shown)],
        shown.clone(),
    )
    .await
}

/// Get a folder.
pub async fn get_folder(context: &Context, id: &str) -> Result<Folder> {
    Ok(show_folder(&visible::folder(context, id).await?))
}

/// Rename a folder.
pub async fn update_folder(context: &Context, id: &str, body: &Parsed<Folder>) -> Result<Folder> {
    let (tx, before) = lock_folder(context, id).await?;
    let (request, mut faults) = body.parts()?;
    if !["", before.organization_id.as_str()].contains(&request.organization_id.as_str()) {
        faults.add(
            "organizationId",
            Reason::FieldImmutable,
            "A folder stays in its organization. Leave this as it is.",
        );
    }
    let after =
        show_folder(&folders::rename(&tx, &before.id, &read_name(&request.name, faults)?).await?);
    commit(
        context,
        tx,
        Event::on_folder("folder.Update", &before),
        [Some(&show_folder(&before)), Some(&after)],
        after.clone(),
    )
    .await
}

/// Delete an empty folder.
pub async fn delete_folder(context: &Context, id: &str) -> Result<Empty> {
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
    commit(
        context,
        tx,
        Event::on_folder("folder.Delete", &before),
        [Some(&show_folder(&before)), None],
        Empty {},
    )
    .await
}

async fn lock_organization(
    context: &Context,
    id: &str,
    permission: Permission,
) -> Result<(Tx, organizations::Organization)> {
    let organization = visible::organization(context, id).await?.id;
    context
        .caller
        .require(permission, Target::Organization(&organization))?;
    let tx = context.store().begin().await?;
    let locked = found(
        "organization",
        id,
        organizations::lock(&tx, &organization).await?,
    )?;
    Ok((tx, locked))
}

async fn lock_folder(context: &Context, id: &str) -> Result<(Tx, folders::Folder)> {
    let folder = visible::folder(context, id).await?;
    context
        .caller
        .require(Permission::Administer, folder.target())?;
    let tx = context.store().begin().await?;
    let locked = found("folder", id, folders::lock(&tx, &folder.id).await?)?;
    Ok((tx, locked))
}

/// For each quota, the highest of the organization's counters.
async fn fullest(db: &impl Db, organization: &organizations::Organization) -> Result<Limits> {
    let mut usage = quotas::of_organization(db, &organization.id).await?;
    usage.extend(quotas::counted(db, &organization.id).await?);
    let highest = |measure| {
        usage
            .iter()
            .filter(|(meter, _)| meter.measure == measure)
            .map(|(_, used)| *used)
            .max()
            .unwrap_or(0)
    };
    Ok(Measure::quotas()
        .map(|(measure, _)| (measure, highest(measure)))
        .collect())
}

fn read_name(text: &str, mut faults: Faults) -> Result<Name> {
    let name = faults.require("name", text, "a name");
    Ok(faults.finish(name)?)
}

fn show_limits(limits: &Limits) -> Result<QuotaLimits> {
    Ok(serde_json::from_value(serde_json::to_value(limits)?)?)
}

fn show_organization(organization: &organizations::Organization) -> Organization {
    Organization {
        id: organization.id.to_string(),
        name: organization.name.to_string(),
        created_at: Some(organization.created_at),
    }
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
