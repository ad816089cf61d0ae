//! Checks a plan's changes by the domain's rules, against all that the API will have. The file was
//! checked alone when it was read, but it is merged with other people's changes since.

use std::collections::BTreeMap;

use trunkline_domain::{
    Faults,
    id::ResourceId,
    inventory::Inventory,
    resource::{Claim, Footprint, Resource, RuleContext},
};

use super::{Forecast, Obstacle};
use crate::resolve::in_file_words;

pub fn broken_rules(forecast: &Forecast, inventory: &Inventory) -> Vec<Obstacle> {
    let mut instances_by_member = BTreeMap::new();
    for resource in forecast.resources.values() {
        if let Some(instance) = resource.spec.routing_instance() {
            let members = instance.connections.iter();
            instances_by_member.extend(members.map(|member| (&member.0, resource)));
        }
    }
    let mut obstacles = Vec::new();
    for (id, change) in &forecast.changes {
        let Some(after) = change.after() else {
            continue;
        };
        let mut related_ids = parent_ids(after);
        if let Some(instance) = instances_by_member.get(id) {
            related_ids.push(instance.id.clone());
            related_ids.extend(parent_ids(instance));
        }
        let related = related_ids
            .iter()
            .filter_map(|id| forecast.resources.get(id))
            .map(|resource| (resource.id.clone(), resource.clone()))
            .collect();
        let context = RuleContext {
            inventory,
            related: &related,
        };
        let mut faults = Faults::default();
        context.check(change, &mut faults);
        for fault in faults {
            obstacles.push(forecast.obstacle(id, format!(": {}", in_file_words(&fault))));
        }
    }
    obstacles
}

/// Finds the resources that would get a name which another in their folder keeps.
pub fn taken_names(forecast: &Forecast) -> Vec<Obstacle> {
    let mut claimants = BTreeMap::<_, usize>::new();
    for resource in forecast.resources.values() {
        for name in name_claims(Footprint::of(Some(resource))) {
            *claimants.entry(name).or_default() += 1;
        }
    }
    let problem = " cannot have its name, since another resource in the folder has it. Rename one.";
    forecast
        .changes
        .iter()
        .filter(|(_, change)| name_claims(change.gained()).any(|name| claimants[&name] > 1))
        .map(|(id, _)| forecast.obstacle(id, problem))
        .collect()
}

fn name_claims(footprint: Footprint) -> impl Iterator<Item = Claim> {
    let claims = footprint.claims.into_keys();
    claims.filter(|claim| matches!(claim, Claim::Name { .. }))
}

fn parent_ids(resource: &Resource) -> Vec<ResourceId> {
    let parents = Footprint::of(Some(resource)).parents;
    parents.into_keys().map(|parent| parent.id).collect()
}
