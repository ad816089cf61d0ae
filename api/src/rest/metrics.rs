//! `/metrics`: what this server has counted, and the installation's gauges as the database has them now.

use std::sync::Arc;

use metrics::gauge;
use poem::{IntoResponse, Request, web::Data};
use trunkline_domain::{
    access::{Permission, Target},
    pool::{Pool, PoolKind, PoolState},
};
use trunkline_entities::{
    Store,
    billing::{records, spans},
    clusters::{self, comparisons},
    reports::totals,
};
use trunkline_runtime::recorder;

use crate::{
    App,
    http::{Result, authenticate},
};

const HELP: [(&str, &str); 29] = [
    (
        "trunkline_postgres_full",
        "Whether Postgres has told this server that its disk is full, and still has no room.",
    ),
    (
        "trunkline_postgres_up",
        "Whether this server reaches a Postgres that takes writes.",
    ),
    (
        "trunkline_operations_run_directly_total",
        "Times that this server ran an operation because Redis delivered no hint.",
    ),
    (
        "trunkline_device_behind",
        "A device that deploys skip because it did not answer, with what it refuses, if anything.",
    ),
    (
        "trunkline_operations_total",
        "Operations that this server finished, by workflow and outcome.",
    ),
    ("trunkline_step_seconds", "How long a step's own work took."),
    (
        "trunkline_step_failures_total",
        "Attempts of a step that failed.",
    ),
    ("trunkline_deploys_total", "Agents' reports, by outcome."),
    (
        "trunkline_http_requests_total",
        "Requests answered, by route and status.",
    ),
    (
        "trunkline_hints_swept_total",
        "Hints that the sweeper had to send.",
    ),
    (
        "trunkline_hints_waiting",
        "Hints in Redis's queue, and those that wait on this server for their organization's turn.",
    ),
    (
        "trunkline_redis_up",
        "Whether this server is connected to Redis.",
    ),
    (
        "trunkline_operations_unfinished",
        "Operations that are not done.",
    ),
    (
        "trunkline_oldest_unfinished_operation_seconds",
        "The age of the oldest unfinished operation.",
    ),
    (
        "trunkline_oldest_limbo_seconds",
        "How long the oldest value has been in Limbo.",
    ),
    (
        "trunkline_agent_silence_seconds",
        "The time since an agent last called about a cluster.",
    ),
    (
        "trunkline_pointer_lag",
        "How many versions a pointer is behind the newest.",
    ),
    ("trunkline_cluster_paused", "Whether a cluster is paused."),
    (
        "trunkline_cluster_failing",
        "Whether a cluster's deploys are failing.",
    ),
    (
        "trunkline_blamed_version",
        "The version that a device is proved to refuse, or 0.",
    ),
    (
        "trunkline_drifted_devices",
        "A cluster's devices with hand edits that were left in place.",
    ),
    (
        "trunkline_drift_repairs_total",
        "Times that hand edits on a device were overwritten.",
    ),
    (
        "trunkline_cluster_mirrored",
        "Whether a config file, and not the API, feeds a cluster's devices.",
    ),
    (
        "trunkline_file_differences",
        "How many fields differ between a cluster's config file and the API.",
    ),
    (
        "trunkline_file_difference",
        "One of the first 100 such fields.",
    ),
    (
        "trunkline_usage_pushes_total",
        "Batches of usage records that this server sent, by outcome.",
    ),
    (
        "trunkline_usage_records_unsent",
        "Usage records that the billing endpoint has yet to accept.",
    ),
    (
        "trunkline_metering_lag_seconds",
        "The time since the end of the last hour that is metered whole.",
    ),
    ("trunkline_pool_values", "A pool's values in each state."),
];

pub fn install() {
    recorder::install(&HELP);
}

#[poem::handler]
pub async fn scrape(request: &Request, Data(app): Data<&Arc<App>>) -> Result<impl IntoResponse> {
    let store = &app.workflows.engine.store;
    if !app.settings.public_metrics {
        let (caller, _) = authenticate(app, request).await?;
        caller.require(Permission::Inspect, Target::Installation)?;
    }
    gauge!("trunkline_postgres_up").set(u8::from(store.is_up()));
    gauge!("trunkline_postgres_full").set(u8::from(store.is_full()));
    let gauges = if store.is_up() {
        gauges(store, app.workflows.jobs.settings.billing.is_some()).await?
    } else {
        String::new()
    };
    Ok((recorder::render() + &gauges).with_content_type(recorder::CONTENT_TYPE))
}

async fn gauges(store: &Store, sends_usage: bool) -> Result<String> {
    let tx = store.snapshot().await?;
    let (unfinished, oldest) = totals::unfinished_operations(&tx).await?;
    let taken = totals::taken_values(&tx, None).await?;
    let limbo_age = totals::oldest_limbo(&tx).await?;
    let heads = clusters::all(&tx).await?;
    let silence = totals::agent_silence(&tx).await?;
    let inventory = store.inventory(&tx).await?;
    let metered_until = spans::metered_until(&tx).await?;
    let compared = comparisons::all(&tx).await?;
    // With no endpoint, every record ever made would have to be counted.
    let unsent = if sends_usage {
        records::unsent(&tx).await?
    } else {
        0
    };

    Ok(recorder::render_once(&HELP, || {
        gauge!("trunkline_operations_unfinished").set(unfinished as f64);
        gauge!("trunkline_oldest_unfinished_operation_seconds").set(oldest);
        gauge!("trunkline_usage_records_unsent").set(unsent as f64);
        gauge!("trunkline_metering_lag_seconds")
            .set((trunkline_domain::now() - metered_until).as_seconds_f64());
        gauge!("trunkline_oldest_limbo_seconds").set(limbo_age);
        for (cluster, seconds) in silence {
            gauge!("trunkline_agent_silence_seconds", "cluster" => cluster).set(seconds);
        }
        for comparisons::Comparison {
            cluster, findings, ..
        } in compared
        {
            gauge!("trunkline_file_differences", "cluster" => cluster.to_string())
                .set(findings.total as f64);
            for difference in findings.differences {
                let labels = [
                    ("cluster", cluster.to_string()),
                    ("resource", difference.resource),
                    ("field", difference.field),
                ];
                gauge!("trunkline_file_difference", &labels).set(1);
            }
        }
        let mut pools = [PoolKind::PublicSubnet, PoolKind::NatAddress]
            .map(Pool::public)
            .to_vec();
        for head in heads {
            let cluster = head.id.to_string();
            let queue = &head.queue;
            for (pointer, version) in [("dirty", queue.dirty), ("deployed", queue.deployed)] {
                gauge!("trunkline_pointer_lag", "cluster" => cluster.clone(), "pointer" => pointer)
                    .set((queue.last_new - version) as f64);
            }
            gauge!("trunkline_cluster_paused", "cluster" => cluster.clone())
                .set(u8::from(head.paused));
            gauge!("trunkline_cluster_mirrored", "cluster" => cluster.clone())
                .set(u8::from(head.notes.mirror.is_some()));
            gauge!("trunkline_cluster_failing", "cluster" => cluster.clone())
                .set(u8::from(head.notes.trouble.is_some()));
            for trouble in head
                .notes
                .absent
                .values()
                .filter_map(|absence| absence.behind.as_ref())
            {
                let refusal = if trouble.rejected {
                    one_line(&trouble.message)
                } else {
                    String::new()
                };
                let labels = [
                    ("cluster", cluster.clone()),
                    ("device", trouble.device.to_string()),
                    ("refusal", refusal),
                ];
                gauge!("trunkline_device_behind", &labels).set(1);
            }
            gauge!("trunkline_drifted_devices", "cluster" => cluster.clone())
                .set(head.notes.drifted.len() as f64);
            gauge!("trunkline_blamed_version", "cluster" => cluster)
                .set(queue.blamed().unwrap_or(0) as f64);
            pools.extend(Pool::CLUSTER_KINDS.map(|kind| Pool::of_cluster(kind, &head.id)));
        }
        for (inventory, pool) in inventory
            .iter()
            .flat_map(|inventory| pools.iter().map(move |pool| (inventory, pool)))
        {
            for (state, count) in PoolState::ALL.iter().zip(taken.of(pool, inventory)) {
                let labels = [
                    ("kind", pool.kind.to_string()),
                    ("scope", pool.scope.clone()),
                    ("state", state.to_string()),
                ];
                gauge!("trunkline_pool_values", &labels).set(count);
            }
        }
    }))
}

/// The start of a device's error, short enough for a label. The agent has redacted its keys.
fn one_line(message: &str) -> String {
    const LONGEST: usize = 200;
    let line = message.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() > LONGEST {
        format!("{}…", &line[..line.floor_char_boundary(LONGEST)])
    } else {
        line
    }
}
