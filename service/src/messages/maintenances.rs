//! Converts between a maintenance and its message.

use trunkline_domain::{
    Faults, Reason,
    access::Permission,
    id::ResourceId,
    parse_time,
    resource::{self, Change, Kind, Resource, Site, Spec},
};
use trunkline_entities::{Store, db::cipher::Cipher};
use trunkline_wire::{maintenance::*, resource::Header};
use trunkline_workflows::accept::redundancy;

use crate::{
    Result,
    messages::collection::{Collection, View, read_id},
};

pub struct Maintenances;

impl Collection for Maintenances {
    const KIND: Kind = Kind::Maintenance;
    const IMMUTABLE: &[&str] = &["clusterId"];
    type Message = Maintenance;
    type List = MaintenanceList;

    fn show(header: Header, resource: &Resource, _: &View) -> Maintenance {
        let Some(maintenance) = resource.spec.maintenance() else {
            return Maintenance::default();
        };
        Maintenance {
            header: Header {
                folder_id: String::new(),
                ..header
            },
            cluster_id: maintenance.site.cluster.to_string(),
            device_names: maintenance
                .site
                .devices
                .iter()
                .map(ToString::to_string)
                .collect(),
            starts_at: format!("{:?}", maintenance.starts_at),
            ends_at: format!("{:?}", maintenance.ends_at),
            drained: maintenance.drained,
            // These depend on other resources, so the callers add them with `overlaps`.
            overlaps: Vec::new(),
        }
    }

    fn read(message: &Maintenance, old: Option<&Spec>, _: &Cipher, faults: &mut Faults) -> Spec {
        let starts_at = faults.check("startsAt", parse_time(&message.starts_at));
        let ends_at = faults.check("endsAt", parse_time(&message.ends_at));
        if starts_at
            .zip(ends_at)
            .is_some_and(|(start, end)| end <= start)
        {
            faults.add("endsAt", Reason::OutOfRange, "Give a time after startsAt.");
        }
        // An update may set a past end, which is how staff record that work finished early.
        if old.is_none() && ends_at.is_some_and(|end| end <= trunkline_domain::now()) {
            let advice =
                "This time has passed, so no tenant would see the notice. Give a later one.";
            faults.add("endsAt", Reason::OutOfRange, advice);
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

/// Returns the other maintenances that take a second path away during this one.
pub(crate) async fn overlaps(store: &Store, maintenance: &Resource) -> Result<Vec<Overlap>> {
    let inventory = store.require_inventory(store.db()).await?;
    let found = redundancy::overlaps(store.db(), &inventory, maintenance).await?;
    let show = |(other, connections): (ResourceId, Vec<ResourceId>)| Overlap {
        maintenance_id: other.to_string(),
        connection_ids: connections.iter().map(ToString::to_string).collect(),
    };
    Ok(found.into_iter().map(show).collect())
}

pub(crate) fn read_site(cluster: &str, devices: &[String], faults: &mut Faults) -> Site {
    let cluster = read_id("clusterId", cluster, "the id of a cluster", faults);
    Site {
        cluster,
        devices: devices
            .iter()
            .filter_map(|name| faults.parse("deviceNames", name))
            .collect(),
    }
}
