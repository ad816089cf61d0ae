//! Finds what needs staff's attention among servers, clusters, devices and pools.

use std::time::Duration;

use trunkline_domain::{
    inventory::{Cluster, Inventory},
    listed,
    pool::{Pool, PoolKind, PoolState, PortMark},
    resource::Resource,
};
use trunkline_entities::{
    clusters::{self, ClusterState, drift},
    reports::{overview, totals::TakenValues},
    resources::{
        self, pools,
        port_marks::{self, MarkedPort},
    },
};
use trunkline_wire::migration::Comparison;
use trunkline_workflows::accept::redundancy;

use super::attention::{Notice, NoticeSubject};
use crate::{Context, Result, clusters::mirrors};

/// For how long Home mentions a hand edit after it was undone.
const UNDONE_EDITS_SHOWN: Duration = Duration::from_secs(24 * 3600);
/// A trunk that is younger than this may simply not have had its first reading yet.
const FIRST_READING_DUE: Duration = Duration::from_secs(120);

/// Returns the notices about servers, clusters and pools, the grave ones first. They are for staff
/// only.
pub(super) async fn of_network(context: &Context) -> Result<Vec<Notice>> {
    let db = context.db();
    let states = clusters::all(db).await?;
    let mut notices = of_server(context);
    notices.extend(states.iter().flat_map(of_cluster));
    let undone = drift::ended_within(db, UNDONE_EDITS_SHOWN).await?;
    notices.extend(undone.into_iter().map(undone_edit));
    notices.extend(unread_trunks(context).await?);
    notices.extend(
        overview::without_gateway(db)
            .await?
            .into_iter()
            .map(gateway_down),
    );
    let comparisons = mirrors::list_differences(context).await?.clusters;
    notices.extend(comparisons.into_iter().filter_map(file_differs));
    let maintenances = resources::maintenances(db).await?;
    notices.extend(
        maintenances
            .iter()
            .filter_map(|stored| drained(&stored.resource)),
    );
    let Some(inventory) = context.inventory().await? else {
        let text = "Nothing can be ordered until NetInfra stores an inventory.";
        notices.push(Notice::grave("No inventory", text, NoticeSubject::Clusters));
        return Ok(notices);
    };
    for stored in &maintenances {
        notices.extend(overlapping(context, &inventory, &stored.resource).await?);
    }
    let marks = port_marks::all(db).await?;
    notices.extend(broken_in_use(context, &marks, &inventory).await?);
    notices.extend(still_cabled(&marks, &inventory));
    let taken = context.service.taken_values.get(db).await?;
    notices.extend(pools_running_out(&states, &taken, &inventory));
    notices.sort_by_key(|notice| !notice.grave);
    Ok(notices)
}

/// Returns the notices about one cluster's deploys and devices.
pub(super) fn of_cluster(state: &ClusterState) -> Vec<Notice> {
    let id = &state.id;
    let notes = &state.notes;
    let about = || NoticeSubject::Cluster(id.to_string());
    let mut notices = Vec::new();
    if !notes.strange_markers.is_empty() {
        let devices = listed(notes.strange_markers.keys());
        let text = format!("{id} is paused: this database does not know the config on {devices}.");
        notices.push(Notice::grave("Unknown config", text, about()));
    } else if state.paused {
        let pause = notes.paused_by.as_ref();
        let by = pause.map_or("Someone", |(subject, _)| subject.as_str());
        let text = format!("{by} has paused {id}. It gets no deploys until NetInfra resumes it.");
        notices.push(Notice::warning("Paused", text, about()).since(pause.map(|(_, at)| *at)));
    }
    if state.is_unattended() {
        let text = format!("No agent works on {id}.");
        notices.push(Notice::grave("Silent agent", text, about()).since(state.last_contact_at));
    }
    if let Some(error) = &notes.last_failure {
        let (title, problem) = if error.rejected {
            ("Refused", "refuses a commit")
        } else {
            ("Unreachable", "cannot be reached")
        };
        let text = format!("{} of {id} {problem}.", error.device);
        notices.push(Notice::grave(title, text, about()).since(Some(error.since)));
    }
    // The last failure names only one device, while several may be dead.
    let skipped = state.skipped();
    let named = notes.last_failure.as_ref().map(|error| &error.device);
    for (device, since) in &notes.unreachable_since {
        if Some(device) != named && !skipped.contains(device) {
            let text = format!("{device} of {id} cannot be reached.");
            notices.push(Notice::grave("Unreachable", text, about()).since(Some(*since)));
        }
    }
    let absences = notes.absent.values();
    for error in absences.filter_map(|absence| absence.behind.as_ref()) {
        let problem = if error.rejected {
            "refuses its config"
        } else {
            "cannot be reached"
        };
        let text = format!("{} of {id} {problem}, so deploys skip it.", error.device);
        notices.push(Notice::grave("Behind", text, about()).since(Some(error.since)));
    }
    for device in state.unsafe_devices() {
        let text = format!(
            "{device} of {id} has a setting that would expose tenants, so nothing new is placed on it."
        );
        let about = NoticeSubject::DevicesOf(id.to_string());
        notices.push(Notice::grave("Unsafe setting", text, about));
    }
    if !notes.drifted.is_empty() {
        let devices = listed(&notes.drifted);
        let text = format!("Hand edits were left in place on {devices} of {id}.");
        notices.push(Notice::warning("Drift", text, about()));
    }
    if !state.out_of_service().is_empty() {
        let text = format!("Deploys on {id} skip {}.", listed(state.out_of_service()));
        notices.push(Notice::warning("Out of service", text, about()));
    }
    notices
}

fn of_server(context: &Context) -> Vec<Notice> {
    let mut notices = Vec::new();
    let workforce = context.workflows().dispatcher.workforce();
    if workforce.servers.is_empty() {
        let text =
            "This server cannot reach Redis. It runs orders by itself, a little more slowly.";
        notices.push(Notice::warning("No Redis", text, NoticeSubject::Workers));
    }
    if context.store().is_full() {
        let text = "Postgres has no room on its disk, so orders fail.";
        notices.push(Notice::grave("Disk full", text, NoticeSubject::Workers));
    }
    notices
}

fn undone_edit(finding: drift::Finding) -> Notice {
    let text = format!("A hand edit on {} has been undone.", finding.device);
    Notice::warning("Hand edit", text, NoticeSubject::Cluster(finding.cluster))
        .since(Some(finding.found_at))
}

fn gateway_down((cluster, count): (String, i64)) -> Notice {
    let noun = if count == 1 {
        "connection"
    } else {
        "connections"
    };
    let text = format!("The cloud's gateway does not answer for {count} {noun} on {cluster}.");
    Notice::grave("Gateway down", text, NoticeSubject::Cluster(cluster))
}

async fn unread_trunks(context: &Context) -> Result<Option<Notice>> {
    let trunks = match overview::unread_trunks(context.db(), FIRST_READING_DUE).await? {
        0 => return Ok(None),
        1 => "1 trunk".to_owned(),
        count => format!("{count} trunks"),
    };
    let text = format!("Monapp has no recent reading of {trunks}.");
    Ok(Some(Notice::warning(
        "State unknown",
        text,
        NoticeSubject::Workers,
    )))
}

/// Returns a notice for each port that is marked broken while a trunk uses it.
async fn broken_in_use(
    context: &Context,
    marks: &[MarkedPort],
    inventory: &Inventory,
) -> Result<Vec<Notice>> {
    let mut notices = Vec::new();
    for cluster in inventory.clusters() {
        let broken: Vec<_> = marks
            .iter()
            .filter(|marked| marked.mark == PortMark::Broken && marked.is_on(cluster))
            .collect();
        if broken.is_empty() {
            continue;
        }
        let ports = Pool::of_cluster(PoolKind::Port, &cluster.id);
        let taken = pools::in_pool(context.db(), &ports).await?;
        for marked in broken {
            let holder = taken
                .iter()
                .find(|port| port.state == PoolState::Busy && port.value.value == marked.port);
            if let Some(holder) = holder {
                let text = format!("{} is marked broken, and a trunk uses it.", marked.port);
                let about = NoticeSubject::Resource(holder.resource.to_string());
                notices.push(Notice::warning("Broken port", text, about).since(Some(marked.since)));
            }
        }
    }
    Ok(notices)
}

fn file_differs(comparison: Comparison) -> Option<Notice> {
    let since = comparison.differing_since?;
    let detail = match comparison.differences.first() {
        Some(first) => format!("First: {} of {}.", first.field, first.resource),
        None => comparison.push_error,
    };
    let cluster = comparison.cluster_id;
    let text = format!("On {cluster}, the API is not what the config file says. {detail}");
    Some(Notice::warning("File differs", text, NoticeSubject::Cluster(cluster)).since(Some(since)))
}

fn drained(resource: &Resource) -> Option<Notice> {
    let maintenance = resource.spec.maintenance()?;
    let cluster = &maintenance.site.cluster;
    let text = format!("A maintenance keeps traffic off {cluster}.");
    let about = NoticeSubject::Resource(resource.id.to_string());
    maintenance
        .drained
        .then(|| Notice::warning("Drained", text, about))
}

async fn overlapping(
    context: &Context,
    inventory: &Inventory,
    resource: &Resource,
) -> Result<Option<Notice>> {
    let overlaps = redundancy::overlaps(context.db(), inventory, resource).await?;
    let maintenance = resource.spec.maintenance().filter(|_| !overlaps.is_empty());
    Ok(maintenance.map(|maintenance| {
        let cluster = &maintenance.site.cluster;
        let text =
            format!("A maintenance on {cluster} overlaps another on a tenant's second path.");
        Notice::warning(
            "Overlap",
            text,
            NoticeSubject::Resource(resource.id.to_string()),
        )
    }))
}

/// Returns a notice for each cluster with ports that may still hold a former tenant's fibre.
fn still_cabled(marks: &[MarkedPort], inventory: &Inventory) -> Vec<Notice> {
    let notice = |cluster: &Cluster| {
        let cabled: Vec<_> = marks
            .iter()
            .filter(|marked| marked.mark == PortMark::Cabled && marked.is_on(cluster))
            .collect();
        let since = cabled.first()?.since;
        let ports = listed(cabled.iter().map(|marked| &marked.port));
        let text = format!(
            "No other organization gets {ports} until someone confirms that the fibre is gone."
        );
        let about = NoticeSubject::DevicesOf(cluster.id.to_string());
        Some(Notice::warning("Still cabled", text, about).since(Some(since)))
    };
    inventory.clusters().filter_map(notice).collect()
}

/// Returns a notice for each pool in which less than a tenth of the values are Free.
fn pools_running_out(
    states: &[ClusterState],
    taken: &TakenValues,
    inventory: &Inventory,
) -> Vec<Notice> {
    let mut notices = Vec::new();
    let mut check = |pool: Pool, about: NoticeSubject| {
        let [free, busy, limbo] = taken.of(&pool, inventory);
        let all = free + busy + limbo;
        if free * 10 < all {
            let scope = &pool.scope;
            let noun = pool.kind.noun();
            let text = format!("{scope}: {free} of {all} values in the {noun} pool are Free.");
            let notice = if free == 0 {
                Notice::grave
            } else {
                Notice::warning
            };
            notices.push(notice("Pool running out", text, about));
        }
    };
    for state in states {
        for kind in Pool::CLUSTER_KINDS {
            let about = NoticeSubject::Cluster(state.id.to_string());
            check(Pool::of_cluster(kind, &state.id), about);
        }
    }
    for kind in [PoolKind::PublicSubnet, PoolKind::NatAddress] {
        check(Pool::public(kind), NoticeSubject::Clusters);
    }
    notices
}
