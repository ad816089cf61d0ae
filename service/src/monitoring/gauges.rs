//! The installation's gauges, as the database has them now.

use metrics::gauge;
use trunkline_domain::{
    access::Permission,
    pool::{Pool, PoolKind, PoolState},
};
use trunkline_entities::{
    billing::{records, spans},
    clusters::{self, comparisons},
    reports::totals,
};

use crate::{Context, Result, Service, accounts::sign_in};

/// Reads the installation's gauges, and returns a function that sets them in the current recorder.
/// There is no context when the caller has sent no token, which only public metrics allow.
pub async fn read(
    service: &Service,
    context: Option<&Context>,
) -> Result<Option<impl FnOnce() + use<>>> {
    if !service.settings.public_metrics {
        context
            .ok_or_else(sign_in::unknown_token)?
            .require(Permission::Inspect)?;
    }
    let store = service.store();
    gauge!("trunkline_postgres_up").set(u8::from(store.is_up()));
    gauge!("trunkline_postgres_full").set(u8::from(store.is_full()));
    if !store.is_up() {
        return Ok(None);
    }
    let sends_usage = service.workflows.jobs.settings.billing.is_some();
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

    Ok(Some(move || {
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
