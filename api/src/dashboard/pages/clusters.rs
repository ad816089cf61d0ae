//! The pages that show staff the clusters, their queues and their config versions.

use poem::http::Method;
use serde_json::{Value, json};
use trunkline_domain::{
    Reason, Refusal,
    id::{ClusterId, DeviceName},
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
    visit::{Guards, Visit},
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
    context["queue"] = json!(detail.queue);
    context["versions"] = json!(detail.versions.rows);
    context["next"] = json!(visit.query.next_page_link(detail.versions.next));
    context["drift"] = json!(status::get_drift(visit, id).await?);
    context["unreachable"] = json!(detail.unreachable);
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
        "version": detail.version,
        "operation": detail.operation,
        "pieces": diff::pieces(&detail.changes),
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
        "unmarkPorts" => {
            let device: DeviceName = parse_id("device", form.get("device"))?;
            let target = format!("/inventory/v1/devices/{device}:unmarkPorts");
            let body = json!({"names": [form.get("port")], "mark": form.get("mark")});
            visit
                .send(Method::POST, &target, &body, Guards::default())
                .await?;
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
