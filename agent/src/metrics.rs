//! The agent's metrics, and the HTTP routes that serve them.

use std::time::Instant;

use metrics::{counter, histogram};
use poem::{IntoResponse, Route, endpoint::make_sync, get};
use trunkline_device::{Failure, FailureKind};
use trunkline_domain::id::ClusterId;
use trunkline_runtime::recorder;

const HELP: [(&str, &str); 10] = [
    (
        "trunkline_agent_api_up",
        "Whether the API answered when it was last asked about the clusters.",
    ),
    (
        "trunkline_agent_lease_held",
        "Whether this agent holds a cluster's lease.",
    ),
    (
        "trunkline_agent_attempts_total",
        "Deploys and drift checks, by outcome.",
    ),
    (
        "trunkline_agent_attempt_seconds",
        "How long a deploy or a drift check took.",
    ),
    (
        "trunkline_agent_device_failures_total",
        "Attempts that failed on a device, by outcome.",
    ),
    (
        "trunkline_agent_drift_total",
        "Attempts that found hand edits on a device.",
    ),
    (
        "trunkline_agent_file_valid",
        "Whether the config file could be used when it was last read.",
    ),
    (
        "trunkline_agent_file_deployed",
        "Whether a cluster's devices have the last valid config file.",
    ),
    (
        "trunkline_agent_file_pushed",
        "Whether the API has all of the last valid config file.",
    ),
    (
        "trunkline_agent_file_differences",
        "How many fields differ between a cluster's config file and the API.",
    ),
];

pub(crate) fn install() {
    recorder::install(&HELP);
}

/// Counts a deploy or a drift check that has just ended, and records how long it took.
pub(crate) fn record_attempt(cluster: &ClusterId, started: Instant, failure: Option<&Failure>) {
    let outcome = match failure.map(|failure| failure.kind) {
        None => "deployed",
        Some(FailureKind::Unreachable) => "unreachable",
        Some(FailureKind::Rejected) => "rejected",
        Some(FailureKind::Fenced) => "fenced",
    };
    let labels = [
        ("cluster", cluster.to_string()),
        ("outcome", outcome.to_owned()),
    ];
    counter!("trunkline_agent_attempts_total", &labels).increment(1);
    histogram!("trunkline_agent_attempt_seconds", "cluster" => cluster.to_string())
        .record(started.elapsed());
    if let Some(failure) = failure {
        let labels = [&labels[..], &[("device", failure.device.to_string())]].concat();
        counter!("trunkline_agent_device_failures_total", &labels).increment(1);
    }
}

pub fn routes() -> Route {
    let metrics = make_sync(|_| recorder::render().with_content_type(recorder::CONTENT_TYPE));
    Route::new()
        .at("/metrics", get(metrics))
        .at("/healthz", get(make_sync(|_| "ok\n")))
}
