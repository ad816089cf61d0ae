//! Reads the installation's gauges from the database, for a scrape of the metrics.

use std::{collections::BTreeMap, sync::Arc};

use metrics::gauge;
use trunkline_domain::{
    Time,
    access::Permission,
    inventory::Inventory,
    paths::Report,
    pool::{Pool, PoolKind, PoolState},
    resource::Resource,
};
use trunkline_entities::{
    billing::{records, spans},
    clusters::{
        self, ClusterState,
        comparisons::{self, Comparison},
    },
    reports::totals::{self, TakenValues},
    resources,
};
use trunkline_wire::capacity::CapacityReport;
use trunkline_workflows::accept::redundancy;

use crate::{Context, Result, Service, accounts::sign_in, clusters::capacity};

/// The values of the installation's gauges, from one snapshot of the database.
pub struct Gauges {
    unfinished_operations: i64,
    oldest_operation_seconds: f64,
    oldest_limbo_seconds: f64,
    unsent_usage_records: i64,
    metered_until: Time,
    /// For each cluster, the seconds since an agent last called.
    agent_silence: Vec<(String, f64)>,
    clusters: Vec<ClusterState>,
    comparisons: Vec<Comparison>,
    taken_values: TakenValues,
    inventory: Option<Arc<Inventory>>,
    /// Each routing instance that has more than one connection, with its report.
    resiliency: Vec<(Resource, Report)>,
    capacity: CapacityReport,
}

/// Sets this server's own Postgres gauges, and reads the installation's. Returns `None` while
/// Postgres is down.
///
/// Unless the metrics are public, there must be a caller, who needs `Inspect`. Its context is
/// dropped after that check, so a scrape holds none of the token's turns while it reads.
pub async fn read(service: &Service, context: Option<Context>) -> Result<Option<Gauges>> {
    if !service.settings.public_metrics {
        let context = context.ok_or_else(sign_in::unknown_token)?;
        context.require(Permission::Inspect)?;
    }
    let store = service.store();
    gauge!("trunkline_postgres_up").set(u8::from(store.is_up()));
    gauge!("trunkline_postgres_full").set(u8::from(store.is_full()));
    if !store.is_up() {
        return Ok(None);
    }
    let tx = store.snapshot().await?;
    let (unfinished_operations, oldest_operation_seconds) =
        totals::unfinished_operations(&tx).await?;
    // Without a billing endpoint no record is ever sent, so this would count every record.
    let sends_usage = service.workflows.jobs.settings.billing.is_some();
    let unsent_usage_records = if sends_usage {
        records::count_unsent(&tx).await?
    } else {
        0
    };
    let inventory = store.inventory(&tx).await?;
    let instances = resources::by_id(resources::redundant_instances(&tx).await?);
    let instances: Vec<_> = instances.into_values().collect();
    let reports = match inventory.as_ref().filter(|_| !instances.is_empty()) {
        Some(inventory) => redundancy::reports(&tx, inventory, &instances).await?,
        None => BTreeMap::new(),
    };
    Ok(Some(Gauges {
        // Both lists are in the order of the instances' ids.
        resiliency: instances.into_iter().zip(reports.into_values()).collect(),
        capacity: capacity::report(&tx, inventory.as_deref()).await?,
        unfinished_operations,
        oldest_operation_seconds,
        oldest_limbo_seconds: totals::oldest_limbo(&tx).await?,
        unsent_usage_records,
        metered_until: spans::metered_until(&tx).await?,
        agent_silence: totals::agent_silence(&tx).await?,
        clusters: clusters::all(&tx).await?,
        comparisons: comparisons::all(&tx).await?,
        taken_values: totals::taken_values(&tx, None).await?,
        inventory,
    }))
}

impl Gauges {
    /// Sets every gauge in the current metrics recorder.
    pub fn record(&self) {
        let metering_lag = trunkline_domain::now() - self.metered_until;
        gauge!("trunkline_operations_unfinished").set(self.unfinished_operations as f64);
        gauge!("trunkline_oldest_unfinished_operation_seconds").set(self.oldest_operation_seconds);
        gauge!("trunkline_usage_records_unsent").set(self.unsent_usage_records as f64);
        gauge!("trunkline_metering_lag_seconds").set(metering_lag.as_seconds_f64());
        gauge!("trunkline_oldest_limbo_seconds").set(self.oldest_limbo_seconds);
        for (cluster, seconds) in &self.agent_silence {
            gauge!("trunkline_agent_silence_seconds", "cluster" => cluster.clone()).set(*seconds);
        }
        self.comparisons.iter().for_each(record_comparison);
        self.clusters.iter().for_each(record_cluster);
        self.record_pools();
        self.record_capacity();
        for (instance, report) in &self.resiliency {
            let labels = [
                ("folder_id", instance.folder_id.to_string()),
                ("resource_id", instance.id.to_string()),
            ];
            gauge!("trunkline_resiliency_level", &labels).set(report.level as u8);
            gauge!("trunkline_resiliency_current_level", &labels).set(report.current_level as u8);
        }
    }

    fn record_capacity(&self) {
        for ports in &self.capacity.ports {
            let labels = [
                ("pop", ports.point_of_presence_id.clone()),
                ("transceiver", ports.transceiver.clone()),
            ];
            gauge!("trunkline_free_ports", &labels).set(ports.free);
            if let Some(time) = ports.runs_out_at {
                let time_left = time - trunkline_domain::now();
                gauge!("trunkline_ports_run_out_seconds", &labels)
                    .set(time_left.as_seconds_f64().max(0.0));
            }
        }
        for uplink in &self.capacity.uplinks {
            if let Some(speed) = uplink.speed_mbps {
                gauge!("trunkline_uplink_sold_ratio", "device" => uplink.device_name.clone())
                    .set(uplink.sold_mbps as f64 / f64::from(speed));
            }
        }
    }

    fn record_pools(&self) {
        let Some(inventory) = &self.inventory else {
            return;
        };
        let public_pools = [PoolKind::PublicSubnet, PoolKind::NatAddress].map(Pool::public);
        let cluster_pools = self
            .clusters
            .iter()
            .flat_map(|state| Pool::CLUSTER_KINDS.map(|kind| Pool::of_cluster(kind, &state.id)));
        for pool in public_pools.into_iter().chain(cluster_pools) {
            let counts = self.taken_values.of(&pool, inventory);
            for (state, count) in PoolState::ALL.iter().zip(counts) {
                let labels = [
                    ("kind", pool.kind.to_string()),
                    ("scope", pool.scope.clone()),
                    ("state", state.to_string()),
                ];
                gauge!("trunkline_pool_values", &labels).set(count);
            }
        }
    }
}

fn record_comparison(comparison: &Comparison) {
    let cluster = comparison.cluster.to_string();
    let findings = &comparison.findings;
    gauge!("trunkline_file_differences", "cluster" => cluster.clone()).set(findings.total as f64);
    for difference in &findings.differences {
        let labels = [
            ("cluster", cluster.clone()),
            ("resource", difference.resource.clone()),
            ("field", difference.field.clone()),
        ];
        gauge!("trunkline_file_difference", &labels).set(1);
    }
}

fn record_cluster(state: &ClusterState) {
    let cluster = state.id.to_string();
    let queue = &state.queue;
    let notes = &state.notes;
    let labels = [("cluster", cluster.clone())];
    gauge!("trunkline_cluster_paused", &labels).set(u8::from(state.paused));
    gauge!("trunkline_cluster_mirrored", &labels).set(u8::from(notes.mirror.is_some()));
    gauge!("trunkline_cluster_failing", &labels).set(u8::from(notes.last_failure.is_some()));
    gauge!("trunkline_drifted_devices", &labels).set(notes.drifted.len() as f64);
    gauge!("trunkline_unsafe_devices", &labels).set(state.unsafe_devices().len() as f64);
    gauge!("trunkline_blamed_version", &labels).set(queue.blamed().unwrap_or(0) as f64);
    for (pointer, version) in [("dirty", queue.dirty), ("deployed", queue.deployed)] {
        gauge!("trunkline_pointer_lag", "cluster" => cluster.clone(), "pointer" => pointer)
            .set((queue.last_new - version) as f64);
    }
    let absences = notes.absent.values();
    for error in absences.filter_map(|absence| absence.behind.as_ref()) {
        let refusal = if error.rejected {
            one_line(&error.message)
        } else {
            String::new()
        };
        let labels = [
            ("cluster", cluster.clone()),
            ("device", error.device.to_string()),
            ("refusal", refusal),
        ];
        gauge!("trunkline_device_behind", &labels).set(1);
    }
}

/// Shortens a device's error to fit a label. The agent has already redacted any keys in it.
fn one_line(message: &str) -> String {
    const MAX_BYTES: usize = 200;
    let line = message.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() > MAX_BYTES {
        format!("{}…", &line[..line.floor_char_boundary(MAX_BYTES)])
    } else {
        line
    }
}
