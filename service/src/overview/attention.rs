//! What is wrong, in a sentence each, with the thing that it is about.

use serde::Serialize;
use trunkline_domain::{
    Time,
    access::Permission,
    id::FolderId,
    inventory::{Cluster, Inventory},
    listed,
    pool::{Pool, PoolKind, PortMark},
};
use trunkline_entities::{
    clusters::{self, ClusterState},
    reports::overview,
    resources::{
        self,
        port_marks::{self, Marked},
    },
};

use crate::{Context, Result, clusters::migration};

/// Where a person can learn more about a notice.
pub enum About {
    Workers,
    Clusters,
    Cluster(String),
    DevicesOf(String),
    Resource(String),
    PendingTickets,
}

#[derive(Serialize)]
pub struct Notice {
    /// Orders or traffic have stopped.
    grave: bool,
    title: &'static str,
    text: String,
    #[serde(skip)]
    pub about: About,
    since: Option<Time>,
}

/// For staff.
pub(super) async fn of_network(context: &Context) -> Result<Vec<Notice>> {
    let heads = clusters::all(context.db()).await?;
    let mut notices = Vec::new();
    if context
        .workflows()
        .dispatcher
        .workforce()
        .servers
        .is_empty()
    {
        let text =
            "This server cannot reach Redis. It runs orders by itself, a little more slowly.";
        notices.push(Notice::new(false, "No Redis", text, About::Workers));
    }
    if context.store().is_full() {
        notices.push(Notice::new(
            true,
            "Disk full",
            "Postgres has no room on its disk, so orders fail.",
            About::Workers,
        ));
    }
    notices.extend(heads.iter().flat_map(of_cluster));
    for it in migration::differences(context)
        .await?
        .clusters
        .into_iter()
        .filter(|it| it.differing_since.is_some())
    {
        let first = it.differences.first().map_or(it.push_error, |first| {
            format!("First: {} of {}.", first.field, first.resource)
        });
        let text = format!(
            "On {}, the API is not what the config file says. {first}",
            it.cluster_id
        );
        notices.push(Notice {
            since: it.differing_since,
            ..Notice::new(false, "File differs", text, About::Cluster(it.cluster_id))
        });
    }
    for stored in resources::maintenances(context.db()).await? {
        if let Some(work) = stored
            .resource
            .spec
            .maintenance()
            .filter(|work| work.drained)
        {
            let text = format!("A maintenance keeps traffic off {}.", work.site.cluster);
            notices.push(Notice::new(
                false,
                "Drained",
                text,
                About::Resource(stored.resource.id.to_string()),
            ));
        }
    }
    let Some(inventory) = context.store().inventory(context.db()).await? else {
        let text = "Nothing can be ordered until NetInfra stores an inventory.";
        notices.push(Notice::new(true, "No inventory", text, About::Clusters));
        return Ok(notices);
    };
    notices.extend(still_cabled(
        &port_marks::all(context.db()).await?,
        &inventory,
    ));
    let taken = context.service.taken_values.get(context.db()).await?;
    let of_clusters = heads.iter().flat_map(|head| {
        Pool::CLUSTER_KINDS.map(|kind| {
            (
                Pool::of_cluster(kind, &head.id),
                About::Cluster(head.id.to_string()),
            )
        })
    });
    let public = [PoolKind::PublicSubnet, PoolKind::NatAddress]
        .map(|kind| (Pool::public(kind), About::Clusters));
    for (pool, about) in of_clusters.chain(public) {
        let [free, busy, limbo] = taken.of(&pool, &inventory);
        let all = free + busy + limbo;
        if free * 10 < all {
            let text = format!(
                "{}: {free} of {all} values in the {} pool are Free.",
                pool.scope,
                pool.kind.noun()
            );
            notices.push(Notice::new(free == 0, "Pool running out", text, about));
        }
    }
    notices.sort_by_key(|notice| !notice.grave);
    Ok(notices)
}

/// One for each cluster that has such ports.
fn still_cabled(marks: &[Marked], inventory: &Inventory) -> Vec<Notice> {
    let notice = |cluster: &Cluster| {
        let cabled: Vec<_> = marks
            .iter()
            .filter(|marked| marked.mark == PortMark::Cabled && marked.is_on(cluster))
            .collect();
        let since = Some(cabled.first()?.since);
        let ports = listed(cabled.iter().map(|marked| &marked.port));
        let text = format!(
            "No other organization gets {ports} until someone confirms that the fibre is gone."
        );
        let about = About::DevicesOf(cluster.id.to_string());
        Some(Notice {
            since,
            ..Notice::new(false, "Still cabled", text, about)
        })
    };
    inventory.clusters().filter_map(notice).collect()
}

pub(super) fn of_cluster(head: &ClusterState) -> Vec<Notice> {
    let id = &head.id;
    let notes = &head.notes;
    let mut notices = Vec::new();
    let mut note = |grave, title, text: String, since| {
        notices.push(Notice {
            since,
            ..Notice::new(grave, title, text, About::Cluster(head.id.to_string()))
        })
    };
    if !notes.strange_markers.is_empty() {
        let devices = listed(notes.strange_markers.keys());
        note(
            true,
            "Unknown config",
            format!("{id} is paused: this database does not know the config on {devices}."),
            None,
        );
    } else if head.paused {
        note(
            false,
            "Paused",
            format!("{id} gets no deploys until NetInfra resumes it."),
            None,
        );
    }
    if head.is_unattended() {
        note(
            true,
            "Silent agent",
            format!("No agent works on {id}."),
            head.last_contact_at,
        );
    }
    if let Some(trouble) = &notes.trouble {
        let (title, verb) = if trouble.rejected {
            ("Refused", "refuses a commit")
        } else {
            ("Unreachable", "cannot be reached")
        };
        note(
            true,
            title,
            format!("{} of {id} {verb}.", trouble.device),
            Some(trouble.since),
        );
    }
    for trouble in notes
        .absent
        .values()
        .filter_map(|absence| absence.behind.as_ref())
    {
        let state = if trouble.rejected {
            "refuses its config"
        } else {
            "cannot be reached"
        };
        note(
            true,
            "Behind",
            format!("{} of {id} {state}, so deploys skip it.", trouble.device),
            Some(trouble.since),
        );
    }
    if !notes.drifted.is_empty() {
        note(
            false,
            "Drift",
            format!(
                "Hand edits were left in place on {} of {id}.",
                listed(&notes.drifted)
            ),
            None,
        );
    }
    if !head.out_of_service().is_empty() {
        note(
            false,
            "Out of service",
            format!("Deploys on {id} skip {}.", listed(head.out_of_service())),
            None,
        );
    }
    notices
}

/// A tenant's own links that are down, and for support the tickets that wait.
pub(super) async fn of_tenants(
    context: &Context,
    folders: Option<&[FolderId]>,
) -> Result<Vec<Notice>> {
    let mut notices = Vec::new();
    if let Some(folders) = folders {
        for (id, name) in overview::links_down(context.db(), folders).await? {
            let text = format!(
                "{} carries no traffic.",
                if name.is_empty() { &id } else { &name }
            );
            notices.push(Notice::new(true, "Link down", text, About::Resource(id)));
        }
    }
    if context.caller.may_somewhere(Permission::Provision)
        && let (count @ 1.., since) = overview::pending_tickets(context.db(), folders).await?
    {
        let text = format!(
            "{count} {} for an answer.",
            if count == 1 {
                "ticket waits"
            } else {
                "tickets wait"
            }
        );
        notices.push(Notice {
            since,
            ..Notice::new(false, "Tickets", text, About::PendingTickets)
        });
    }
    Ok(notices)
}

impl Notice {
    fn new(grave: bool, title: &'static str, text: impl Into<String>, about: About) -> Self {
        Self {
            grave,
            title,
            text: text.into(),
            about,
            since: None,
        }
    }
}
