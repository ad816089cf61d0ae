//! Clusters, their queues and their switches. For staff.

use std::collections::BTreeSet;

use poem::http::Method;
use serde_json::{Value, json};
use trunkline_domain::{
    Reason, Refusal,
    access::Permission,
    id::{ClusterId, DeviceName},
    marker::Version,
    pool::{Pool, PoolKind},
    queue::Queue,
};
use trunkline_entities::{
    clusters::{self, ClusterState, versions},
    operations::{self, journal},
    reports::totals,
};

use super::{attention, operations::summaries, pools};
use crate::{
    dashboard::{Answer, Page, diff, params::Params, visit::Visit},
    http::{self, Result, found},
    rest::operator::{cluster_head, cluster_status},
};

const VERSIONS_A_PAGE: Version = 10;

pub async fn list(visit: &Visit) -> Result<Page> {
    visit.require(Permission::Inspect)?;
    let Some(inventory) = visit.store().inventory(visit.db()).await? else {
        return Ok(Page::new("clusters.html", json!({})));
    };
    let heads = clusters::all(visit.db()).await?;
    let taken = visit.app.taken.get(visit.db()).await?;
    let row = |head: ClusterState| {
        let bars = Pool::CLUSTER_KINDS
            .map(|kind| pools::bar(&Pool::of_cluster(kind, &head.id), &taken, &inventory));
        let pop = inventory.pop_of(&head.id).map(|pop| &pop.name);
        let notices = attention::of_cluster(&head);
        json!({"pop": pop, "notices": notices, "bars": bars, "status": cluster_status(head)})
    };
    let public = [PoolKind::PublicSubnet, PoolKind::NatAddress]
        .map(|kind| pools::bar(&Pool::public(kind), &taken, &inventory));
    Ok(Page::new(
        "clusters.html",
        json!({
            "clusters": heads.into_iter().map(row).collect::<Value>(),
            "public": public,
            "limbo": pools::limbo(visit, "public").await?,
        }),
    ))
}

pub async fn show(visit: &Visit, id: &str) -> Result<Page> {
    let head = cluster_head(visit, id).await?;
    let inventory = visit.store().require_inventory(visit.db()).await?;
    let taken = totals::taken_values(visit.db(), Some(&head.id)).await?;
    let cluster = found("cluster", id, inventory.cluster(&head.id))?;
    let newest = visit
        .query
        .page()
        .after
        .unwrap_or(head.queue.last_new)
        .clamp(0, head.queue.last_new);
    let oldest = (newest - VERSIONS_A_PAGE + 1).max(1);
    Ok(Page::new(
        "cluster.html",
        json!({
            "pop": inventory.pop_of(&head.id).map(|pop| &pop.name),
            "on_reject": cluster.on_reject,
            "on_drift": cluster.on_drift,
            "notices": attention::of_cluster(&head),
            "queue": queue(&head.queue),
            "versions": version_rows(visit, &head.id, oldest, newest).await?,
            "next": visit.query.continued((oldest > 1).then_some(oldest - 1)),
            "drift": visit.read(&format!("/inventory/v1/clusters/{}/drift", head.id)).await?["devices"],
            "bars": Pool::CLUSTER_KINDS.map(|kind| pools::bar(&Pool::of_cluster(kind, &head.id), &taken, &inventory)),
            "devices": pools::port_map(visit, cluster).await?,
            "limbo": pools::limbo(visit, head.id.as_str()).await?,
            "comparison": attention::comparisons(visit).await?.into_iter().find(|it| it.cluster_id == head.id.as_str()),
            "status": cluster_status(head),
        }),
    ))
}

pub async fn impact(visit: &Visit, id: &str) -> Result<Page> {
    let cluster = cluster_head(visit, id).await?.id;
    let device = visit.query.term("device");
    let devices =
        crate::dashboard::params::query(&Vec::from_iter(device.map(|name| ("deviceNames", name))));
    let impact = visit
        .read(&format!(
            "/inventory/v1/clusters/{cluster}/impact?{devices}"
        ))
        .await?;
    Ok(Page::new(
        "impact.html",
        json!({"cluster": cluster, "device": device, "impact": impact}),
    ))
}

pub async fn version(visit: &Visit, id: &str, version: &str) -> Result<Page> {
    let head = cluster_head(visit, id).await?;
    let number = http::id("version", version)?;
    let record = found(
        "version",
        version,
        versions::get(visit.db(), &head.id, number).await?,
    )?;
    let mut outputs = Vec::new();
    if let Some(operation) = &record.operation {
        outputs.extend(
            journal::entries(visit.db(), operation)
                .await?
                .into_iter()
                .filter_map(|(entry, _)| entry.output),
        );
    }
    let own = json!({"clusterId": head.id, "version": number.to_string()});
    let publishing = outputs.iter().find(|output| {
        output["versions"]
            .as_array()
            .is_some_and(|versions| versions.contains(&own))
    });
    let changes = publishing.and_then(|output| output["changes"].as_array());
    Ok(Page::new(
        "version.html",
        json!({
            "cluster": head.id,
            "row": version_rows(visit, &head.id, number, number).await?.pop(),
            "pointers": {"deployed": head.queue.deployed, "dirty": head.queue.dirty},
            "rejection": record.rejection,
            "withdraws": publishing.is_some() && changes.is_none(),
            "pieces": diff::pieces(changes.into_iter().flatten().filter(|change| change["clusterId"] == head.id.as_str())),
            "deploy": versions::deploy_of(visit.db(), &head.id, number).await?,
        }),
    ))
}

pub async fn switch(visit: &Visit, id: &str, form: &Params) -> Result<Answer> {
    let target = match form.get("verb") {
        verb @ ("pause" | "resume" | "acceptMarkers") => {
            format!("clusters/{}:{verb}", http::id::<ClusterId>("cluster", id)?)
        }
        verb @ ("takeOutOfService" | "returnToService") => {
            format!(
                "devices/{}:{verb}",
                http::id::<DeviceName>("device", form.get("device"))?
            )
        }
        verb @ ("markPorts" | "unmarkPorts") => {
            let target = format!(
                "/inventory/v1/devices/{}:{verb}",
                http::id::<DeviceName>("device", form.get("device"))?
            );
            let names: Vec<_> = form
                .get("names")
                .split([',', ' '])
                .filter(|name| !name.is_empty())
                .collect();
            let body = json!({"names": names, "mark": form.get("mark"), "note": form.get("note")});
            visit.send(Method::POST, &target, &body, "").await?;
            return Ok(Answer::Redirect(format!("{}#devices", visit.path)));
        }
        _ => {
            return Err(Refusal::field(
                "verb",
                Reason::InvalidValue,
                "Use one of the page's buttons.",
            )
            .into());
        }
    };
    visit.post(&format!("/inventory/v1/{target}")).await?;
    Ok(Answer::Redirect(visit.path.clone()))
}

/// The versions around each pointer, and how many are left out before each.
fn queue(queue: &Queue) -> Vec<Value> {
    let marks = [queue.deployed, queue.dirty, queue.last_new]
        .into_iter()
        .chain(queue.search.map(|search| search.rejected));
    let near = marks
        .flat_map(|mark| mark - 1..=mark + 1)
        .chain(queue.deployed - 3..queue.deployed);
    let mut last = None;
    let cell = |version| json!({"version": version, "skipped": last.replace(version).map_or(0, |last| version - last - 1)});
    let shown = queue.deployed.min(1)..=queue.last_new;
    near.filter(|version| shown.contains(version))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(cell)
        .collect()
}

/// Newest first.
async fn version_rows(
    visit: &Visit,
    cluster: &ClusterId,
    oldest: Version,
    newest: Version,
) -> Result<Vec<Value>> {
    let records = versions::between(visit.db(), cluster, oldest, newest).await?;
    let operations = operations::get_many(
        visit.db(),
        records
            .iter()
            .filter_map(|(_, record)| record.operation.as_ref()),
    )
    .await?;
    let summaries = summaries(visit, &operations).await?;
    let failed = operations
        .iter()
        .filter(|operation| operation.error.is_some())
        .map(|operation| &operation.id);
    let withdrawn = versions::of_operations(visit.db(), failed.collect::<Vec<_>>()).await?;
    let row = |(version, record): &(Version, versions::Record)| {
        let undoes = withdrawn.iter().any(|it| {
            Some(&it.operation) == record.operation.as_ref()
                && it.cluster == *cluster
                && it.version < *version
        });
        let operation = summaries
            .iter()
            .find(|summary| summary["id"] == json!(record.operation));
        json!({"version": version, "created_at": record.created_at, "refused": record.rejection.is_some(), "operation": operation, "undoes": undoes})
    };
    Ok(records.iter().map(row).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_queue_is_drawn_around_its_pointers() {
        let cells = queue(&Queue {
            deployed: 2,
            dirty: 40,
            last_new: 500,
            ..Queue::default()
        });
        let drawn: Vec<_> = cells
            .iter()
            .map(|cell| format!("{}+{}", cell["version"], cell["skipped"]))
            .collect();
        assert_eq!(
            drawn,
            [
                "1+0", "2+0", "3+0", "39+35", "40+0", "41+0", "499+457", "500+0"
            ]
        );
    }
}
