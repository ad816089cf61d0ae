//! Serves `/metrics`: what this server has counted, and the installation's gauges from the
//! database.

use std::sync::Arc;

use poem::{IntoResponse, Request, web::Data};
use trunkline_runtime::recorder;
use trunkline_service::{Service, monitoring::gauges};

use crate::http::{Result, authenticate};

const HELP: [(&str, &str); 35] = [
    (
        "trunkline_unsafe_devices",
        "Devices that take nothing new, because a setting of theirs would expose tenants.",
    ),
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
    (
        "trunkline_event_deliveries_total",
        "Attempts to send an event to a subscription, by outcome.",
    ),
    (
        "trunkline_batches_total",
        "Transactions that several operations shared, by outcome.",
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
    (
        "trunkline_free_ports",
        "The ports of a transceiver that a PoP can hand out.",
    ),
    (
        "trunkline_ports_run_out_seconds",
        "The time until those run out, at the pace of the last 90 days.",
    ),
    (
        "trunkline_uplink_sold_ratio",
        "The capacity that is sold through a device, over the speed of one uplink.",
    ),
];

pub fn install() {
    recorder::install(&HELP);
}

#[poem::handler]
pub async fn scrape(
    request: &Request,
    Data(service): Data<&Arc<Service>>,
) -> Result<impl IntoResponse> {
    let context = if service.settings().public_metrics {
        None
    } else {
        Some(authenticate(service, request).await?)
    };
    // A fresh recorder renders these gauges, so that a label disappears with its row in the
    // database.
    let gauges = gauges::read(service, context)
        .await?
        .map(|gauges| recorder::render_once(&HELP, || gauges.record()))
        .unwrap_or_default();
    Ok((recorder::render() + &gauges).with_content_type(recorder::CONTENT_TYPE))
}
