//! Finds the subnets that keep a network from being deleted. A file cannot list subnets, so no plan
//! deletes one.

use trunkline_client::{Client, Result};
use trunkline_domain::{listed, resource::Kind};
use trunkline_wire::vpc::{Subnet, SubnetList};

use super::{Forecast, Obstacle};

pub async fn in_deleted_networks(api: &Client, forecast: &Forecast<'_>) -> Result<Vec<Obstacle>> {
    let mut obstacles = Vec::new();
    for (id, change) in &forecast.changes {
        if change.after().is_some() || change.resource().kind() != Kind::Network {
            continue;
        }
        let path = format!("/vpc/v1/networks/{id}/subnets");
        let subnets = api.list::<SubnetList>(&path).await?;
        if !subnets.is_empty() {
            let problem = format!(
                " cannot be deleted, since it has subnets: {}. Delete those first, or keep it in the file.",
                listed(subnets.iter().map(name_or_id))
            );
            obstacles.push(forecast.obstacle(id, problem));
        }
    }
    Ok(obstacles)
}

fn name_or_id(subnet: &Subnet) -> &str {
    match subnet.header.name.as_str() {
        "" => &subnet.header.id,
        name => name,
    }
}
