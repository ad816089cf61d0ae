//! Finds out, before anything is changed, which of a plan's steps the API would refuse.
//!
//! The API can try out a step only against what it has now, and many steps rely on earlier ones. So
//! the checks here work on a `Forecast` of the whole plan first. `trial` then has the API try each
//! step that it can, which also finds the refusals that no check here knows of.

mod access;
mod devices;
mod forecast;
mod handovers;
mod rules;
mod subnets;
mod trial;

use forecast::Forecast;
use trunkline_client::{Client, Result};
use trunkline_domain::{id::ResourceId, inventory::Inventory};
use trunkline_wire::inventory::ClusterStatusList;

use crate::{LiveState, merge::Authority, plan::Plan};

/// This many calls keep a server busy.
const MAX_CONCURRENT_CALLS: usize = 8;

/// A reason why the API would refuse to change a resource.
struct Obstacle {
    resource: ResourceId,
    /// A message that names the resource, and says what to do.
    description: String,
}

/// Returns one message for each refusal that the plan would meet. A missing role is an error
/// instead, because it would make every other check fail too.
pub async fn refusals(
    api: &Client,
    plan: &Plan,
    live: &LiveState,
    inventory: &Inventory,
    authority: Authority,
) -> Result<Vec<String>> {
    let starts_mirror = authority == Authority::Mirror;
    if plan.phases.is_empty() && !starts_mirror {
        return Ok(Vec::new());
    }
    access::require_roles(api, plan, starts_mirror).await?;
    let ClusterStatusList { clusters } = api.get("/inventory/v1/clusters").await?;
    let forecast = Forecast::of(plan, &live.estate);

    let mut obstacles = rules::broken_rules(&forecast, inventory);
    obstacles.extend(rules::taken_names(&forecast));
    obstacles.extend(handovers::deadlocks(&forecast));
    obstacles.extend(handovers::cabled_ports(&forecast, inventory));
    obstacles.extend(devices::out_of_service(&forecast, inventory, &clusters));
    obstacles.extend(devices::unusable_ports(api, &forecast).await?);
    obstacles.extend(subnets::in_deleted_networks(api, &forecast).await?);
    obstacles.extend(trial::refused_steps(api, plan, &forecast, &obstacles).await?);

    let mut messages: Vec<_> = obstacles
        .into_iter()
        .map(|obstacle| obstacle.description)
        .collect();
    if starts_mirror {
        messages.extend(devices::deployed_by_server(&clusters));
    }
    Ok(messages)
}
