//! Works out what the API will have once a plan has run, and the change to each resource.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::ResourceId,
    pool::PoolValue,
    resource::{Change, Footprint, Resource, Resources},
};

use super::Obstacle;
use crate::{
    Estate,
    merge::comparable,
    plan::{Action, Plan},
};

pub struct Forecast<'a> {
    /// All that the API will have.
    pub resources: Resources,
    /// For each resource that the plan touches, the sum of its steps.
    pub changes: BTreeMap<ResourceId, Change>,
    /// The resources of before and after, for naming them in messages.
    pub names: Estate,
    /// The resource that has each port, VLAN and address before the plan runs.
    holders: BTreeMap<PoolValue, &'a Resource>,
}

impl<'a> Forecast<'a> {
    pub fn of(plan: &Plan, live: &'a Estate) -> Self {
        let mut names = live.clone();
        let mut touched = BTreeSet::new();
        let mut deleted = BTreeSet::new();
        for step in plan.steps() {
            if let Action::CreateFolder(id, path) = &step.action {
                names.folders.insert(id.clone(), path.clone());
            }
            let Some(resource) = step.resource() else {
                continue;
            };
            if let Action::Delete(_) = step.action {
                deleted.insert(&resource.id);
            }
            touched.insert(&resource.id);
            let id = resource.id.clone();
            names.resources.insert(id, resource.clone());
        }
        let mut resources = names.resources.clone();
        resources.retain(|id, _| !deleted.contains(id));

        let change_of = |id: &ResourceId| {
            let state_in = |resources: &Resources| Some(Box::new(comparable(resources.get(id)?)));
            let change = match (state_in(&live.resources), state_in(&resources)) {
                (Some(before), Some(after)) => Change::Update { before, after },
                (Some(before), None) => Change::Delete { before },
                (None, after) => Change::Create { after: after? },
            };
            Some((id.clone(), change))
        };
        let changes = touched.into_iter().filter_map(change_of).collect();
        let held_values = |resource: &'a Resource| {
            let values = Footprint::of(Some(resource)).values;
            values.into_iter().map(move |value| (value, resource))
        };
        Self {
            resources,
            changes,
            names,
            holders: live.resources.values().flat_map(held_values).collect(),
        }
    }

    pub fn holder_of(&self, value: &PoolValue) -> Option<&'a Resource> {
        self.holders.get(value).copied()
    }

    /// `problem` continues a sentence that starts with the resource's name.
    pub fn obstacle(&self, id: &ResourceId, problem: impl std::fmt::Display) -> Obstacle {
        let description = format!("{}{problem}", self.names.label(id));
        Obstacle {
            resource: id.clone(),
            description: self.names.with_names(&description),
        }
    }
}
