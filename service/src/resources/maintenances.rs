//! Handles maintenances. Staff plan one and drain its devices, and the affected tenants see a
//! notice.

use std::collections::BTreeSet;

use trunkline_domain::{
    Faults,
    access::Permission,
    id::FolderId,
    now,
    resource::{Change, Kind, Resource, Site, Spec},
};
use trunkline_entities::{Store, db::heavy, reports::overview, resources};
use trunkline_wire::{maintenance::*, operation::Operation, query::Listing};
use trunkline_workflows::accept::{outages, redundancy};

use crate::{
    Context, OrderContext, Result,
    etag::Tagged,
    messages::maintenances::{Maintenances, overlaps, read_site},
    request::{Parsed, or_not_found, parse_id},
    resources::{changing, ordering, reading},
    visible,
};

/// Lists maintenances, oldest first, which needs `Inspect`.
pub async fn list(context: &Context, params: &Listing) -> Result<MaintenanceList> {
    context.require(Permission::Inspect)?;
    let mut list = reading::list::<Maintenances>(context, params).await?;
    add_overlaps(context, &mut list.maintenances).await?;
    Ok(list)
}

/// Returns a maintenance that the caller may see.
pub async fn get(context: &Context, id: &str) -> Result<Tagged<Maintenance>> {
    let mut tagged = reading::get::<Maintenances>(context, id).await?;
    add_overlaps(context, std::slice::from_mut(&mut tagged.message)).await?;
    Ok(tagged)
}

/// Orders a new maintenance, which needs `Repair`. The affected tenants then see its notice.
pub async fn create(context: &OrderContext, body: &Parsed<Maintenance>) -> Result<Operation> {
    context.require(Permission::Repair)?;
    changing::create::<Maintenances>(context, body).await
}

/// Lists the links that a maintenance affects, and says which have no other path. The caller must
/// be able to see the maintenance.
pub async fn impact(context: &Context, id: &str) -> Result<Impact> {
    let resource = visible::resource(context, Kind::Maintenance, id)
        .await?
        .resource;
    let site = &or_not_found("maintenance", id, resource.spec.maintenance())?.site;
    Ok(Impact {
        resources: affected(context, site, None, true).await?,
    })
}

/// Lists the links that work on a cluster, or on some of its devices, would affect. This needs
/// `Inspect`.
pub async fn cluster_impact(context: &Context, params: &ImpactQuery, id: &str) -> Result<Impact> {
    context.require(Permission::Inspect)?;
    let inventory = context.require_inventory().await?;
    let mut faults = Faults::default();
    or_not_found("cluster", id, inventory.cluster(&parse_id("cluster", id)?))?;
    let site = read_site(id, &params.device_names, &mut faults);
    site.check(&inventory, &mut faults);
    faults.into_result()?;
    Ok(Impact {
        resources: affected(context, &site, None, true).await?,
    })
}

/// Lists the current and coming maintenances that affect links which the caller may see.
pub async fn list_notices(context: &Context, params: &NoticeQuery) -> Result<MaintenanceNotices> {
    let folders = visible::folders(context, &params.folder_id).await?;
    let mut maintenances = resources::maintenances(context.db()).await?;
    maintenances.retain(|stored| {
        stored
            .resource
            .spec
            .maintenance()
            .is_some_and(|maintenance| maintenance.is_current(now()))
    });
    let own_links = match &folders {
        Some(folders) if !maintenances.is_empty() => {
            Some(resources::links_by_cluster(context.db(), folders).await?)
        }
        _ => None,
    };
    let mut notices = Vec::new();
    for resources::StoredResource { resource, .. } in maintenances {
        let Some(maintenance) = resource.spec.maintenance() else {
            continue;
        };
        let on_cluster = own_links
            .as_ref()
            .map(|links| links.get(&maintenance.site.cluster).copied().unwrap_or(0));
        // Every tenant's home page asks for notices, and most maintenances are on clusters where
        // that tenant has nothing. Skipping those saves working out their impact.
        if on_cluster == Some(0) {
            continue;
        }
        let may_be_many = on_cluster.is_none_or(|count| count > heavy::RESOURCES_THRESHOLD);
        let inventory = context.require_inventory().await?;
        notices.push(MaintenanceNotice {
            id: resource.id.to_string(),
            text: resource.description.to_string(),
            point_of_presence_id: inventory
                .pop_of(&maintenance.site.cluster)
                .map(|pop| pop.id.to_string())
                .unwrap_or_default(),
            starts_at: Some(maintenance.starts_at),
            ends_at: Some(maintenance.ends_at),
            drained: maintenance.drained,
            resources: affected(context, &maintenance.site, folders.clone(), may_be_many).await?,
        });
    }
    notices.retain(|notice| !notice.resources.is_empty());
    notices.sort_by_key(|notice| notice.starts_at);
    Ok(MaintenanceNotices { notices })
}

/// Orders traffic off a maintenance's devices, which needs `Repair`. Unless the request accepts an
/// outage, each tenant's second path must be up.
pub async fn drain(
    context: &OrderContext,
    id: &str,
    body: &Parsed<DrainRequest>,
) -> Result<Operation> {
    let (request, faults) = body.parts()?;
    let plan = || async { Ok((set_drained(context, id, true).await?, faults.clone())) };
    ordering::submit_risking_outage(
        context,
        outages::DRAIN,
        &body.sent,
        request.accept_outage,
        plan,
    )
    .await
}

/// Lets traffic back onto a maintenance's devices, which needs `Repair`.
pub async fn restore(context: &OrderContext, id: &str) -> Result<Operation> {
    let plan = || async { Ok((set_drained(context, id, false).await?, Faults::default())) };
    ordering::submit(context, "Restore", &[], plan).await
}

async fn set_drained(context: &Context, id: &str, drained: bool) -> Result<Change> {
    let before = changing::editable(context, Kind::Maintenance, id).await?;
    let mut after = before.clone();
    if let Spec::Maintenance(maintenance) = &mut after.spec {
        maintenance.drained = drained;
    }
    Ok(Change::Update { before, after })
}

async fn add_overlaps(context: &Context, messages: &mut [Maintenance]) -> Result<()> {
    for stored in resources::maintenances(context.db()).await? {
        let id = stored.resource.id.as_str();
        if let Some(message) = messages.iter_mut().find(|message| message.header.id == id) {
            message.overlaps = overlaps(context.store(), &stored.resource).await?;
        }
    }
    Ok(())
}

/// Lists the links at a site, in the given folders or in all. If they may be many, the work leaves
/// the async threads.
async fn affected(
    context: &Context,
    site: &Site,
    folders: Option<Vec<FolderId>>,
    may_be_many: bool,
) -> Result<Vec<Affected>> {
    let store = context.store().clone();
    let site = site.clone();
    heavy::run_if(may_be_many, async move {
        list_affected(&store, &site, folders.as_deref()).await
    })
    .await
}

async fn list_affected(
    store: &Store,
    site: &Site,
    folders: Option<&[FolderId]>,
) -> Result<Vec<Affected>> {
    let inventory = store.require_inventory(store.db()).await?;
    let impact = redundancy::impact(store.db(), &inventory, site, folders).await?;
    let folders: BTreeSet<_> = impact
        .iter()
        .map(|(resource, _)| &resource.folder_id)
        .collect();
    let folders = overview::folder_names(store.db(), Some(folders)).await?;
    let show = |(resource, other_path): (Resource, _)| Affected {
        id: resource.id.to_string(),
        kind: resource.kind().to_string(),
        name: resource.name.to_string(),
        organization_id: resource.organization_id.to_string(),
        folder_id: resource.folder_id.to_string(),
        folder_name: folders
            .get(resource.folder_id.as_str())
            .cloned()
            .unwrap_or_default(),
        other_path,
    };
    Ok(impact.into_iter().map(show).collect())
}
