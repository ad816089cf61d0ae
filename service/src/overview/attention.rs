//! Finds what needs a person's attention, and describes each problem in one sentence.

use serde::Serialize;
use trunkline_domain::{
    Time,
    access::Permission,
    id::FolderId,
    inventory::{Cluster, Inventory},
    listed,
    pool::{Pool, PoolKind, PortMark},
    resource::Resource,
};
use trunkline_entities::{
    clusters::{self, ClusterState},
    reports::{overview, totals::TakenValues},
    resources::{
        self,
        port_marks::{self, MarkedPort},
    },
};
use trunkline_wire::migration::Comparison;

use crate::{Context, Result, clusters::mirrors};

/// Where a person can learn more about a notice.
pub enum NoticeSubject {
    Workers,
    Clusters,
    Cluster(String),
    DevicesOf(String),
    Resource(String),
    PendingTickets,
}

#[derive(Serialize)]
pub struct Notice {
    /// True if orders or traffic have stopped.
    grave: bool,
    title: &'static str,
    text: String,
    #[serde(skip)]
    pub about: NoticeSubject,
    since: Option<Time>,
}

impl Notice {
    fn warning(title: &'static str, text: impl Into<String>, about: NoticeSubject) -> Self {
        Self {
            grave: false,
            title,
            text: text.into(),
            about,
            since: None,
        }
    }

    fn grave(title: &'static str, text: impl Into<String>, about: NoticeSubject) -> Self {
        Self {
            grave: true,
            ..Self::warning(title, text, about)
        }
    }

    fn since(self, since: Option<Time>) -> Self {
        Self { since, ..self }
    }
}

/// Returns the notices about servers, clusters and pools, the grave ones first. They are for staff
/// only.
pub(super) async fn of_network(context: &Context) -> Result<Vec<Notice>> {
    let db = context.db();
    let states = clusters::all(db).await?;
    let mut notices = of_server(context);
    notices.extend(states.iter().flat_map(of_cluster));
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
    notices.extend(still_cabled(&port_marks::all(db).await?, &inventory));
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
        let text = format!("{id} gets no deploys until NetInfra resumes it.");
        notices.push(Notice::warning("Paused", text, about()));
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

/// Returns a notice for each of a tenant's links that is down, and tells support how many tickets
/// wait. `folders` is `None` for staff, who get no notices about links.
pub(super) async fn of_tenants(
    context: &Context,
    folders: Option<&[FolderId]>,
) -> Result<Vec<Notice>> {
    let mut notices = Vec::new();
    if let Some(folders) = folders {
        for (id, name) in overview::links_down(context.db(), folders).await? {
            let label = if name.is_empty() { &id } else { &name };
            let text = format!("{label} carries no traffic.");
            let about = NoticeSubject::Resource(id);
            notices.push(Notice::grave("Link down", text, about));
        }
    }
    if context.caller.may_somewhere(Permission::Provision)
        && let (count @ 1.., since) = overview::pending_tickets(context.db(), folders).await?
    {
        let tickets_wait = if count == 1 {
            "ticket waits"
        } else {
            "tickets wait"
        };
        let text = format!("{count} {tickets_wait} for an answer.");
        notices.push(Notice::warning("Tickets", text, NoticeSubject::PendingTickets).since(since));
    }
    Ok(notices)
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
            notices.push(Notice {
                grave: free == 0,
                ..Notice::warning("Pool running out", text, about)
            });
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
