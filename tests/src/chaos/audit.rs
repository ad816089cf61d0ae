//! The checks after a chaos run. They compare what the installation holds with what the customers
//! were told.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use serde_json::Value;
use tokio::time::timeout;
use trunkline_client::Method;
use trunkline_entities::operations::{
    self,
    journal::{self, StepOutcome},
};
use trunkline_workflows::catalog;

use super::{STUCK_TIMEOUT, customer::Customer};
use crate::{EventReader, Zones, network::Network, path};

pub async fn check_all(zones: &mut Zones, customers: &[Customer]) -> anyhow::Result<()> {
    each_operation_ran_once(zones, customers).await?;
    resources_match_the_ledgers(zones, customers).await?;
    check_at_rest(zones, super::NETWORK).await
}

/// Checks that nothing is left to do, that the invariants hold, that the devices equal
/// `config(last_new)`, and that no program crashed or logged an unexpected error.
pub async fn check_at_rest(zones: &mut Zones, network: Network) -> anyhow::Result<()> {
    // The devices are held to `config(last_new)` only once every operation has finished and every
    // cluster is at rest. Both are required here, so that the check of the devices cannot pass by
    // being skipped.
    let unfinished = zones
        .database
        .count("operations WHERE next_step IS NOT NULL")
        .await;
    ensure!(unfinished == 0, "{unfinished} operations are unfinished");
    for cluster in network.clusters() {
        let comes_to_rest = async {
            loop {
                let status = zones.cluster(&cluster).await;
                if status.deployed_version == status.last_new_version
                    && status.details.last_error.is_none()
                {
                    return status;
                }
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        };
        let status = timeout(STUCK_TIMEOUT, comes_to_rest)
            .await
            .with_context(|| format!("{cluster} never came to rest"))?;
        ensure!(!status.paused, "{cluster} paused itself: {status:?}");
    }
    let violations = zones.database.violations(&zones.simulator).await;
    ensure!(violations.is_empty(), "broken invariants: {violations:#?}");
    ensure!(
        zones
            .database
            .count("pool_values WHERE state = 'LIMBO'")
            .await
            == 0,
        "values are left in Limbo"
    );

    let mut programs = zones.servers.iter_mut().chain(&mut zones.agents);
    ensure!(
        programs.all(|program| program.exit_status().is_none()),
        "a server or an agent ended by itself"
    );
    // The logs are searched because an INTERNAL error is logged even when its reply reaches no
    // client.
    let logs = zones.logs();
    let is_expected = |line: &str| {
        ["Postgres cannot be used", "deploys now skip it"]
            .iter()
            .any(|expected| line.contains(expected))
    };
    let is_bad =
        |line: &&str| line.contains("panicked") || line.contains("ERROR") && !is_expected(line);
    let bad: Vec<_> = logs.lines().filter(is_bad).take(20).collect();
    ensure!(bad.is_empty(), "errors were logged: {bad:#?}");
    Ok(())
}

/// `reader` has followed the event cursor through all the faults.
pub async fn each_end_was_told_once(
    reader: &mut EventReader,
    customers: &[Customer],
) -> anyhow::Result<()> {
    reader.catch_up().await?;
    let receipts = customers.iter().flat_map(|customer| &customer.receipts);
    let mut ordered: Vec<_> = receipts.map(|receipt| receipt.operation.as_str()).collect();
    ordered.sort();
    let told = reader.ended_operations();
    ensure!(
        told == ordered,
        "{} operations have ended, but the cursor gave {} ends, or other ones",
        ordered.len(),
        told.len()
    );
    Ok(())
}

async fn each_operation_ran_once(zones: &Zones, customers: &[Customer]) -> anyhow::Result<()> {
    let receipts: Vec<_> = customers
        .iter()
        .flat_map(|customer| &customer.receipts)
        .collect();
    let distinct: BTreeSet<_> = receipts.iter().map(|receipt| &receipt.operation).collect();
    ensure!(
        distinct.len() == receipts.len(),
        "two keys got one operation"
    );
    for rows in [
        "operations",
        "idempotency_keys",
        "audit_trail WHERE operation_id IS NOT NULL AND action NOT LIKE 'operation.%'",
    ] {
        let count = zones.database.count(rows).await;
        ensure!(
            count == receipts.len() as i64,
            "{} keys were used, but there are {count} of {rows}",
            receipts.len()
        );
    }
    // An operation publishes one version on each of its clusters, and a second one if it rolls
    // back.
    let republished = "(SELECT FROM versions v JOIN operations o ON o.id = v.operation_id GROUP BY o.id, v.cluster_id
                        HAVING count(*) <> CASE WHEN o.error IS NULL THEN 1 ELSE 2 END) AS republished";
    ensure!(
        zones.database.count(republished).await == 0,
        "an operation published too few versions, or too many"
    );

    let store = zones.database.open(1).await;
    let registry = catalog::registry();
    for receipt in receipts {
        let id = receipt.operation.parse()?;
        let key = &receipt.key;
        let stored = operations::get(store.db(), &id)
            .await?
            .with_context(|| format!("{id} of {key} is lost"))?;
        let failure = stored.error.as_ref().map(|error| error.reason);
        ensure!(
            stored.is_done() && failure == receipt.failure,
            "{key} saw {:?}, but {stored:?}",
            receipt.failure
        );

        // The journal must list the plan's steps in order. If a step ended the operation early, the
        // whole rollback from that step must follow it.
        let plan = registry.plan(&stored.workflow, stored.workflow_version)?;
        let journal: Vec<_> = journal::entries(store.db(), &id)
            .await?
            .into_iter()
            .map(|(entry, _)| entry)
            .collect();
        let mut expected: Vec<_> = plan.forward.iter().map(|step| step.name.as_str()).collect();
        if let Some(failed_step) = journal
            .iter()
            .position(|entry| entry.state != StepOutcome::Done)
        {
            expected.truncate(failed_step + 1);
            let first = plan
                .rollback_from(&journal[failed_step].name)
                .with_context(|| format!("{id} turned back too late"))?;
            expected
                .extend(plan.steps_from(trunkline_workflows::engine::Direction::Backward, first));
        }
        let ran: Vec<_> = journal.iter().map(|entry| entry.name.as_str()).collect();
        ensure!(ran == expected, "{id} ran {ran:?}, and not {expected:?}");
    }
    store.close().await;
    Ok(())
}

async fn resources_match_the_ledgers(zones: &Zones, customers: &[Customer]) -> anyhow::Result<()> {
    let mut listed = BTreeMap::new();
    for folder in customers
        .iter()
        .flat_map(|customer| &customer.ledger.folders)
        .collect::<BTreeSet<_>>()
    {
        for collection in [path::TRUNKS, path::PRIVATE, path::INSTANCES, path::NETWORKS] {
            let list = zones
                .admin
                .request(Method::GET, collection)
                .query("folderId", folder)
                .query("pageSize", 1000);
            let page: Value = list.send().await?;
            for resource in page[collection.rsplit('/').next().unwrap()]
                .as_array()
                .into_iter()
                .flatten()
            {
                listed.insert(
                    resource["id"].as_str().unwrap().to_owned(),
                    resource.clone(),
                );
            }
        }
    }
    for entry in customers
        .iter()
        .flat_map(|customer| &customer.ledger.entries)
    {
        let read = listed
            .remove(&entry.id)
            .with_context(|| format!("{} is lost", entry.id))?;
        // A network shows a status only while it is not ACTIVE.
        let active = read.get("status").is_none_or(|status| status == "ACTIVE");
        ensure!(
            active && entry.matches(&read),
            "the ledger has {:?}, but the API has {read}",
            entry.fields
        );
    }
    ensure!(listed.is_empty(), "no ledger has {listed:#?}");
    Ok(())
}
