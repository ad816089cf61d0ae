//! Maintenance: staff plan it and drain its devices, and the tenants that it hits see a notice.

use std::collections::BTreeSet;

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Faults, Invalid, Reason, Time,
    access::Permission,
    id::FolderId,
    now,
    resource::{self, Change, Kind, Resource, Site, Spec},
};
use trunkline_entities::{
    Store,
    db::{cipher::Cipher, heavy},
    reports::overview,
    resources,
};
use trunkline_wire::{
    maintenance::*,
    operation::Operation,
    query::{Listing, Mutating},
    resource::{Header, Update},
};
use trunkline_workflows::accept::redundancy;

use super::collection::{Collection, View, read_id};
use crate::{
    Tag,
    http::{Body, Call, Json, Reply, Result, found},
};

pub struct Maintenances;

#[OpenApi(tag = "Tag::Inventory")]
impl Maintenances {
    /// List maintenances, oldest first
    #[oai(
        path = "/inventory/v1/maintenances",
        method = "get",
        operation_id = "listMaintenances"
    )]
    async fn list(&self, call: Call<Listing>) -> Reply<MaintenanceList> {
        call.require(Permission::Inspect)?;
        call.list::<Self>(None).await
    }

    /// Plan a maintenance, and so give notice of it
    #[oai(
        path = "/inventory/v1/maintenances",
        method = "post",
        operation_id = "createMaintenance"
    )]
    async fn create(&self, call: Call<Mutating>, body: Body<Maintenance>) -> Reply<Operation> {
        call.require(Permission::Repair)?;
        call.create::<Self>(&body).await
    }

    /// Get a maintenance
    #[oai(
        path = "/inventory/v1/maintenances/:id",
        method = "get",
        operation_id = "getMaintenance"
    )]
    async fn get(&self, call: Call, id: Path<String>) -> Reply<Maintenance> {
        call.get::<Self>(&id).await
    }

    /// Change a maintenance
    #[oai(
        path = "/inventory/v1/maintenances/:id",
        method = "patch",
        operation_id = "updateMaintenance"
    )]
    async fn update(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<Update<Maintenance>>,
    ) -> Reply<Operation> {
        call.update::<Self, _>(&id, &body).await
    }

    /// Delete a maintenance, and restore what it has drained
    #[oai(
        path = "/inventory/v1/maintenances/:id",
        method = "delete",
        operation_id = "deleteMaintenance"
    )]
    async fn delete(&self, call: Call<Mutating>, id: Path<String>) -> Reply<Operation> {
        call.delete::<Self>(&id).await
    }

    /// Move traffic off a maintenance's devices
    ///
    /// BGP graceful shutdown asks both ends to prefer any other path. No session is reset, and a connection with no other
    /// path goes on working.
    #[oai(
        path = "/inventory/v1/maintenances/:id/_verb/drain",
        method = "post",
        operation_id = "drainMaintenance"
    )]
    async fn drain(&self, call: Call<Mutating>, id: Path<String>) -> Reply<Operation> {
        set_drained(&call, "Drain", &id, true).await
    }

    /// Let traffic back onto a maintenance's devices
    #[oai(
        path = "/inventory/v1/maintenances/:id/_verb/restore",
        method = "post",
        operation_id = "restoreMaintenance"
    )]
    async fn restore(&self, call: Call<Mutating>, id: Path<String>) -> Reply<Operation> {
        set_drained(&call, "Restore", &id, false).await
    }

    /// List whom a maintenance hits, and who has no other path
    #[oai(
        path = "/inventory/v1/maintenances/:id/impact",
        method = "get",
        operation_id = "getMaintenanceImpact"
    )]
    async fn impact(&self, call: Call, id: Path<String>) -> Reply<Impact> {
        let resource = call.load(Kind::Maintenance, &id).await?.resource;
        let site = &found("maintenance", &id, resource.spec.maintenance())?.site;
        Ok(Json(Impact {
            resources: affected(&call, site, None, true).await?,
        }))
    }

    /// List whom work on a cluster, or on some of its devices, would hit
    #[oai(
        path = "/inventory/v1/clusters/:id/impact",
        method = "get",
        operation_id = "getClusterImpact"
    )]
    async fn cluster_impact(&self, call: Call<ImpactQuery>, id: Path<String>) -> Reply<Impact> {
        call.require(Permission::Inspect)?;
        let inventory = call.store().require_inventory(call.db()).await?;
        let mut faults = Faults::default();
        found(
            "cluster",
            &id,
            inventory.cluster(&crate::http::id("cluster", &id)?),
        )?;
        let site = read_site(&id, &call.params.device_names, &mut faults);
        site.check(&inventory, &mut faults);
        faults.into_result()?;
        Ok(Json(Impact {
            resources: affected(&call, &site, None, true).await?,
        }))
    }

    /// List the maintenances that are to come or under way, and that hit the caller's links
    #[oai(
        path = "/cic/v1/maintenanceNotices",
        method = "get",
        operation_id = "listMaintenanceNotices"
    )]
    async fn notices(&self, call: Call<NoticeQuery>) -> Reply<MaintenanceNotices> {
        let folders = call.folders(&call.params.folder_id).await?;
        let mut maintenances = resources::maintenances(call.db()).await?;
        maintenances.retain(|it| {
            it.resource
                .spec
                .maintenance()
                .is_some_and(|work| work.is_current(now()))
        });
        let own_links = match &folders {
            Some(folders) if !maintenances.is_empty() => {
                Some(resources::links_by_cluster(call.db(), folders).await?)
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
            let inventory = call.store().require_inventory(call.db()).await?;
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
                resources: affected(&call, &work.site, folders.clone(), may_be_many).await?,
            });
        }
        notices.retain(|notice| !notice.resources.is_empty());
        notices.sort_by_key(|notice| notice.starts_at);
        Ok(Json(MaintenanceNotices { notices }))
    }
}

impl Collection for Maintenances {
    const KIND: Kind = Kind::Maintenance;
    const IMMUTABLE: &[&str] = &["clusterId"];
    type Message = Maintenance;
    type List = MaintenanceList;

    fn show(header: Header, resource: &Resource, _: &View) -> Maintenance {
        let Some(work) = resource.spec.maintenance() else {
            return Maintenance::default();
        };
        Maintenance {
            header: Header {
                folder_id: String::new(),
                ..header
            },
            cluster_id: work.site.cluster.to_string(),
            device_names: work.site.devices.iter().map(ToString::to_string).collect(),
            starts_at: format!("{:?}", work.starts_at),
            ends_at: format!("{:?}", work.ends_at),
            drained: work.drained,
        }
    }

    fn read(message: &Maintenance, _: Option<&Spec>, _: &Cipher, faults: &mut Faults) -> Spec {
        let [starts_at, ends_at] = [
            ("startsAt", &message.starts_at),
            ("endsAt", &message.ends_at),
        ]
        .map(|(field, text)| faults.check(field, time(text)));
        if starts_at
            .zip(ends_at)
            .is_some_and(|(start, end)| end <= start)
        {
            faults.add("endsAt", Reason::OutOfRange, "Give a time after startsAt.");
        }
        Spec::Maintenance(resource::Maintenance {
            site: read_site(&message.cluster_id, &message.device_names, faults),
            starts_at: starts_at.unwrap_or_default(),
            ends_at: ends_at.unwrap_or_default(),
            drained: message.drained,
        })
    }

    fn permission(_: &Change) -> Permission {
        Permission::Repair
    }
}

async fn set_drained(
    call: &Call<Mutating>,
    verb: &str,
    id: &str,
    drained: bool,
) -> Reply<Operation> {
    call.edit::<Maintenances>(verb, id, &[], |resource| {
        if let Spec::Maintenance(work) = &mut resource.spec {
            work.drained = drained;
        }
        Ok(Faults::default())
    })
    .await
}

async fn affected<Params>(
    call: &Call<Params>,
    site: &Site,
    folders: Option<Vec<FolderId>>,
    may_be_many: bool,
) -> Result<Vec<Affected>> {
    let store = call.store().clone();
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

fn read_site(cluster: &str, devices: &[String], faults: &mut Faults) -> Site {
    let cluster = read_id("clusterId", cluster, "the id of a cluster", faults);
    Site {
        cluster,
        devices: devices
            .iter()
            .filter_map(|name| faults.parse("deviceNames", name))
            .collect(),
    }
}

fn time(text: &str) -> Result<Time, Invalid> {
    let time = text
        .parse()
        .ok()
        .filter(|_| text.as_bytes().get(4) == Some(&b'-'));
    time.ok_or_else(|| {
        Invalid::new(
            Reason::InvalidValue,
            "Give a time with its zone, such as 2099-01-01T01:00:00Z.",
        )
    })
}
