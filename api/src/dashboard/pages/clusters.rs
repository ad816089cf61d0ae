//! The pages that show staff the clusters, their queues and their config versions.

use std::collections::BTreeSet;

use poem::http::Method;
use serde_json::{Value, json};
use trunkline_domain::{
    Reason, Refusal,
    id::{ClusterId, DeviceName},
    queue::Queue,
};
use trunkline_service::{
    Result,
    clusters::{mirrors, status},
    overview::clusters::{self, ClusterSummary},
    request::parse_id,
    resources::maintenances,
};
use trunkline_wire::{diff, maintenance::ImpactQuery};

use super::notices::with_links;
use crate::dashboard::{
    page::{Answer, Page},
    params::Params,
    visit::Visit,
};

pub async fn list(visit: &Visit) -> Result<Page> {
    let Some(all) = clusters::list(visit).await? else {
        return Ok(Page::new("clusters.html", json!({})));
    };
    let rows: Vec<_> = all.clusters.iter().map(summary_fields).collect();
    let context = json!({"clusters": rows, "public": all.public_pools, "limbo": all.public_limbo});
    Ok(Page::new("clusters.html", context))
}

pub async fn show(visit: &Visit, id: &str) -> Result<Page> {
    let detail = clusters::detail(visit, id, visit.query.after()).await?;
    let comparisons = mirrors::list_differences(visit).await?.clusters;
    let mut context = summary_fields(&detail.summary);
    context["on_reject"] = json!(detail.on_reject);
    context["on_drift"] = json!(detail.on_drift);
    context["queue"] = json!(queue_cells(&detail.queue));
    context["versions"] = json!(detail.versions.rows);
    context["next"] = json!(visit.query.next_page_link(detail.versions.next));
    context["drift"] = json!(status::get_drift(visit, id).await?.devices);
    context["devices"] = json!(detail.devices);
    context["limbo"] = json!(detail.limbo);
    context["comparison"] = json!(
        comparisons
            .iter()
            .find(|comparison| comparison.cluster_id == id)
    );
    Ok(Page::new("cluster.html", context))
}

pub async fn impact(visit: &Visit, id: &str) -> Result<Page> {
    let device = visit.query.term("device");
    let query = ImpactQuery {
        device_names: device.map(str::to_owned).into_iter().collect(),
    };
    let impact = maintenances::cluster_impact(visit, &query, id).await?;
    Ok(Page::new(
        "impact.html",
        json!({"cluster": id, "device": device, "impact": impact}),
    ))
}

pub async fn version_detail(visit: &Visit, id: &str, version: &str) -> Result<Page> {
    let detail = clusters::version_detail(visit, id, version).await?;
    let context = json!({
        "cluster": detail.cluster,
        "row": detail.row,
        "pointers": {"deployed": detail.queue.deployed, "dirty": detail.queue.dirty},
        "rejection": detail.rejection,
        "withdraws": detail.withdraws,
        "pieces": diff::pieces(&detail.changes),
        "deploy": detail.deploy,
    });
    Ok(Page::new("version.html", context))
}

/// Handles the buttons of a cluster's page, by calling the REST route that each stands for.
pub async fn run_command(visit: &Visit, id: &str, form: &Params) -> Result<Answer> {
    let target = match form.get("verb") {
        verb @ ("pause" | "resume" | "acceptMarkers") => {
            format!("clusters/{}:{verb}", parse_id::<ClusterId>("cluster", id)?)
        }
        verb @ ("takeOutOfService" | "returnToService") => {
            format!(
                "devices/{}:{verb}",
                parse_id::<DeviceName>("device", form.get("device"))?
            )
        }
        verb @ ("markPorts" | "unmarkPorts") => {
            let target = format!(
                "/inventory/v1/devices/{}:{verb}",
                parse_id::<DeviceName>("device", form.get("device"))?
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

fn summary_fields(summary: &ClusterSummary) -> Value {
    json!({
        "pop": summary.pop_name,
        "notices": with_links(&summary.notices),
        "bars": summary.pools,
        "status": summary.status,
    })
}

/// Returns the cells of the queue's picture: the versions around each pointer, each with the number
/// of versions that are left out before it.
fn queue_cells(queue: &Queue) -> Vec<Value> {
    let pointers = [queue.deployed, queue.dirty, queue.last_new]
        .into_iter()
        .chain(queue.search.map(|search| search.rejected));
    let near = pointers
        .flat_map(|pointer| pointer - 1..=pointer + 1)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_queue_is_drawn_around_its_pointers() {
        let cells = queue_cells(&Queue {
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
