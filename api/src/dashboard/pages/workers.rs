//! Who does the work: servers, agents and monapps, and how much waits for them. For staff.

use serde_json::{Value, json};
use trunkline_domain::access::Permission;
use trunkline_entities::{clusters, reports::overview};

use crate::{
    dashboard::{Page, visit::Visit},
    http::Result,
    rest::operator::cluster_status,
};

pub async fn show(visit: &Visit) -> Result<Page> {
    visit.require(Permission::Inspect)?;
    let agent = |head: clusters::ClusterState| json!({"silent": head.is_unattended(), "status": cluster_status(head)});
    Ok(Page::new(
        "workers.html",
        json!({
            "workforce": visit.workflows().dispatcher.workforce(),
            "backlog": overview::backlog(visit.db()).await?,
            "clusters": clusters::all(visit.db()).await?.into_iter().map(agent).collect::<Value>(),
            "monapps": overview::monapps(visit.db()).await?,
        }),
    ))
}
