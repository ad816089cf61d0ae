//! Maintenance: staff plan it and drain its devices, and the tenants that it hits see a notice.

use std::collections::BTreeSet;

use trunkline_domain::{
    Faults,
    access::Permission,
    id::FolderId,
    now,
    resource::{Kind, Resource, Site, Spec},
};
use trunkline_entities::{Store, db::heavy, reports::overview, resources};
use trunkline_wire::{maintenance::*, operation::Operation, query::Listing};
use trunkline_workflows::accept::redundancy;

use crate::{
    Context, OrderContext, Result,
    messages::maintenances::{Maintenances, read_site},
    request::{Parsed, found, parse_id},
    resources::{changing, reading},
    visible,
};

/// List maintenances, oldest first.
pub async fn list(context: &Context, params: &Listing) -> Result<MaintenanceList> {
    context.require(Permission::Inspect)?;
    reading::list::<Maintenances>(context, params, None).await
}

/// Plan a maintenance, and so give notice of it.
pub async fn create(context: &OrderContext, body: &Parsed<Maintenance>) -> Result<Operation> {
    context.require(Permission::Repair)?;
    changing::create::<Maintenances>(context, body).await
}

/// List whom a maintenance hits, and who has no other path.
pub async fn impact(context: &Context, id: &str) -> Result<Impact> {
    let resource = visible::resource(context, Kind::Maintenance, id)
        .await?
        .resource;
    let site = &found("maintenance", id, resource.spec.maintenance())?.site;
    Ok(Impact {
        resources: affected(context, site, None, true).await?,
    })
}

/// List whom work on a cluster, or on some of its devices, would hit.
pub async fn cluster_impact(context: &Context, params: &ImpactQuery, id: &str) -> Result<Impact> {
    context.require(Permission::Inspect)?;
    let inventory = context.store().require_inventory(context.db()).await?;
    let mut faults = Faults::default();
    found("cluster", id, inventory.cluster(&parse_id("cluster", id)?))?;
    let site = read_site(id, &params.device_names, &mut faults);
    site.check(&inventory, &mut faults);
    faults.into_result()?;
    Ok(Impact {
        resources: affected(context, &site, None, true).await?,
    })
}

/// List the maintenances that are to come or under way, and that hit the caller's links.
pub async fn notices(context: &Context, params: &NoticeQuery) -> Result<MaintenanceNotices> {
    let folders = visible::folders(context, &params.folder_id).await?;
    let mut maintenances = resources::maintenances(context.db()).await?;
    maintenances.retain(|it| {
        it.resource
            .spec
            .maintenance()
            .is_some_and(|work| work.is_current(now()))
    });
    let own_links = match &folders {
        Some(folders) if !maintenances.is_empty() => {
            Some(resources::links_by_cluster(context.db(), folders).await?)
        }
        _ => None,
    };
    let mut notices = Vec::new();
    for resources::Stored { resource, .. } in maintenances {
        let Some(work) = resource.spec.maintenance() else {
            continue;
        };
        let on_cluster = own_links
            .as_ref()
            .map(|links| links.get(&work.site.cluster).copied().unwrap_or(0));
        // Every tenant's Home asks, and most maintenances are on clusters where that tenant has nothing.
        if on_cluster == Some(0) {
            continue;
        }
        let may_be_many = on_cluster.is_none_or(|count| count > heavy::RESOURCES);
        let inventory = context.store().require_inventory(context.db()).await?;
        notices.push(MaintenanceNotice {
            id: resource.id.to_string(),
            text: resource.description.to_string(),
            point_of_presence_id: inventory
                .pop_of(&work.site.cluster)
                .map(|pop| pop.id.to_string())
                .unwrap_or_default(),
            starts_at: Some(work.starts_at),
            ends_at: Some(work.ends_at),
            drained: work.drained,
            resources: affected(context, &work.site, folders.clone(), may_be_many).await?,
        });
    }
    notices.retain(|notice| !notice.resources.is_empty());
    notices.sort_by_key(|notice| notice.starts_at);
    Ok(MaintenanceNotices { notices })
}

pub async fn set_drained(context: &OrderContext, id: &str, drained: bool) -> Result<Operation> {
    let verb = if drained { "Drain" } else { "Restore" };
    changing::edit::<Maintenances>(context, verb, id, &[], |resource| {
        if let Spec::Maintenance(work) = &mut resource.spec {
            work.drained = drained;
        }
        Ok(Faults::default())
    })
    .await
}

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
