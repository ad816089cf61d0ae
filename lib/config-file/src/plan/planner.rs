//! Compares a merged file with what the API has, and works out the steps between them.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::{ClusterId, ResourceId},
    inventory::Inventory,
    quota::Measure,
    resource::{Footprint, Kind, Resource, Spec},
};

use super::{Action, Conflicts, DesiredResource, Phase, Plan, Prune, Scope, Step, quotas};
use crate::{
    Estate, LiveState, WantedState,
    clashes::clashes,
    describe::{FieldChange, ResourceState, differing_fields},
    merge::{Merged, comparable},
};

struct Planner<'a> {
    wanted: &'a Estate,
    live: &'a Estate,
    /// The resources of both the API and the file, for naming them in messages.
    names: Estate,
    plan: Plan,
    conflicts: Vec<String>,
}

pub fn plan(
    merged: &Merged,
    live: &LiveState,
    inventory: &Inventory,
    prune: Prune,
) -> Result<Plan, Conflicts> {
    if !merged.conflicts.is_empty() {
        return Err(Conflicts(merged.conflicts.clone()));
    }
    let wanted = &merged.wanted.estate;
    let mut planner = Planner {
        wanted,
        live: &live.estate,
        names: live.estate.overlaid_with(wanted),
        plan: Plan {
            left_alone: merged.left_alone.clone(),
            ..Plan::default()
        },
        conflicts: Vec::new(),
    };

    let is_prunable = |resource: &Resource| merged.prunable.contains(&resource.id);
    let only_in_api = live
        .estate
        .resources
        .values()
        .filter(|resource| !wanted.resources.contains_key(&resource.id));
    let (to_delete, to_leave): (Vec<_>, Vec<_>) = only_in_api
        .partition(|resource| is_prunable(resource) && is_pruned(resource, prune, wanted));
    for resource in &to_leave {
        if !wanted.folders.contains_key(&resource.folder_id) {
            continue;
        }
        let label = live.estate.label(&resource.id);
        if is_prunable(resource) {
            planner.plan.kept.push(label);
        } else {
            planner.plan.foreign.push(label);
        }
    }

    let final_resources: Vec<_> = to_leave
        .iter()
        .copied()
        .chain(wanted.resources.values())
        .collect();
    for clash in clashes(final_resources.iter().copied(), &planner.names, inventory) {
        planner.conflicts.push(clash.description);
    }
    planner.plan_accounts(live, &final_resources);
    planner.plan_deletions(&to_delete, &to_leave, inventory);
    for resource in wanted.resources.values() {
        let has_new_key = merged.new_keys.contains(&resource.id);
        planner.plan_resource(resource, &merged.wanted, has_new_key);
    }
    if planner.conflicts.is_empty() {
        Ok(planner.plan)
    } else {
        Err(Conflicts(planner.conflicts))
    }
}

impl Planner<'_> {
    /// Creates the missing organizations and folders, and raises quotas to fit `final_resources`,
    /// which are all that the API will have after the apply.
    fn plan_accounts(&mut self, live: &LiveState, final_resources: &[&Resource]) {
        let mut organizations = BTreeMap::new();
        for (id, path) in &self.wanted.folders {
            organizations.insert(&path.organization_id, &path.organization);
            if !self.live.folders.contains_key(id) {
                let action = Action::CreateFolder(id.clone(), path.clone());
                self.add_step(Phase::Folders, action, format!("folder {path}"), Vec::new());
            }
        }
        let needs = quotas::needed_limits(final_resources);
        let with_new_networks: BTreeSet<_> = final_resources
            .iter()
            .filter(|resource| resource.kind() == Kind::Network)
            .filter(|network| !self.live.resources.contains_key(&network.id))
            .map(|network| &network.organization_id)
            .collect();
        for (id, name) in organizations {
            let limits = live
                .organizations
                .get(name)
                .map(|organization| &organization.quotas);
            if limits.is_none() {
                let action = Action::CreateOrganization(id.clone(), name.clone());
                let subject = format!("organization {name}");
                self.add_step(Phase::Organizations, action, subject, Vec::new());
            }
            let mut raised = quotas::to_raise(needs.get(id), limits);
            // An organization keeps the networks that it had before networks had a quota. So that
            // quota is raised only if the file adds a network.
            if !with_new_networks.contains(id) {
                raised.remove(&Measure::Networks);
            }
            if !raised.is_empty() {
                let details = raised
                    .iter()
                    .map(|(measure, limit)| format!("{measure}: {limit}"))
                    .collect();
                let action = Action::RaiseQuotas(id.clone(), raised);
                self.add_step(Phase::Folders, action, format!("quotas of {name}"), details);
            }
        }
    }

    /// `to_delete` and `to_leave` together are the resources that the API has and the file lacks.
    fn plan_deletions(
        &mut self,
        to_delete: &[&Resource],
        to_leave: &[&Resource],
        inventory: &Inventory,
    ) {
        let deleted_ids: BTreeSet<_> = to_delete.iter().map(|resource| &resource.id).collect();
        for dependent in to_leave {
            for parent in parent_ids(dependent).filter(|parent| deleted_ids.contains(parent)) {
                let parent = self.live.label(&parent);
                let dependent = self.live.label(&dependent.id);
                self.conflicts.push(format!(
                    "{parent} cannot be deleted, since {dependent} uses it. Keep it in the file."
                ));
            }
        }
        let survivors = self
            .live
            .resources
            .values()
            .filter(|resource| !deleted_ids.contains(&resource.id));
        let still_used: BTreeSet<_> = survivors.flat_map(parent_ids).collect();
        for resource in to_delete {
            let label = self.live.label(&resource.id);
            // A file that covers only a part of the server's network must not empty the rest.
            if let Some(cluster) = cluster_of(resource)
                && inventory.cluster(cluster).is_none()
            {
                self.conflicts.push(format!(
                    "{label} is on {cluster}, which the inventory lacks. Add that cluster, even to empty it."
                ));
            }
            if resource.deletion_protection {
                self.conflicts.push(format!(
                    "{label} is protected. Apply it with `deletion_protection: false` before you remove it."
                ));
            }
            let phase = match resource.kind() {
                Kind::RoutingInstance => Phase::Detachments,
                Kind::PrivateConnection | Kind::PublicConnection => Phase::ConnectionDeletions,
                Kind::Trunk if !still_used.contains(&resource.id) => Phase::TrunkDeletions,
                _ => Phase::LateDeletions,
            };
            let action = Action::Delete(Box::new((*resource).clone()));
            self.add_step(phase, action, label, Vec::new());
        }
        self.plan_detachments(&deleted_ids);
    }

    /// Makes each routing instance give up, ahead of its own update, the connections that are to be
    /// deleted and the members that another routing instance is to get.
    fn plan_detachments(&mut self, deleted_ids: &BTreeSet<&ResourceId>) {
        let wanted_instances: Vec<_> = self
            .wanted
            .resources
            .values()
            .filter(|resource| resource.kind() == Kind::RoutingInstance)
            .collect();
        let future_owners: BTreeMap<_, _> = wanted_instances
            .iter()
            .flat_map(|instance| parent_ids(instance).map(|member| (member, &instance.id)))
            .collect();
        for wanted_instance in &wanted_instances {
            let Some(before) = self.live.resources.get(&wanted_instance.id) else {
                continue;
            };
            let goes_to_another = |member: &ResourceId| {
                future_owners
                    .get(member)
                    .is_some_and(|owner| **owner != before.id)
            };
            let mut resource = before.clone();
            let Spec::RoutingInstance(instance) = &mut resource.spec else {
                continue;
            };
            let connections = instance
                .connections
                .extract_if(.., |id| {
                    deleted_ids.contains(&id.0) || goes_to_another(&id.0)
                })
                .map(|id| id.0);
            let networks = instance
                .networks
                .extract_if(.., |member| goes_to_another(&member.network.0))
                .map(|member| member.network.0);
            let details: Vec<_> = connections
                .chain(networks)
                .map(|id| format!("detaches {}", self.live.label(&id)))
                .collect();
            if !details.is_empty() {
                let desired = DesiredResource {
                    resource,
                    key: None,
                    pins_created_at: false,
                };
                let action = Action::Update(Box::new(desired), Box::new(before.clone()));
                self.add_step(
                    Phase::Detachments,
                    action,
                    self.live.label(&before.id),
                    details,
                );
            }
        }
    }

    /// Creates one of the file's resources, or moves and updates it as far as it differs.
    fn plan_resource(&mut self, resource: &Resource, file: &WantedState, has_new_key: bool) {
        let id = &resource.id;
        let label = self.names.label(id);
        let phase = match resource.kind() {
            Kind::PrivateConnection | Kind::PublicConnection => Phase::Connections,
            Kind::RoutingInstance => Phase::RoutingInstances,
            _ => Phase::Trunks,
        };
        let before = self.live.resources.get(id);
        if has_key(resource) && !file.keys.contains_key(id) && !before.is_some_and(has_key) {
            self.conflicts.push(format!(
                "The API has no key to keep for {label}. Give the real one."
            ));
        }
        let key = file
            .keys
            .get(id)
            .filter(|_| has_new_key || before.is_none())
            .cloned();
        let desired = Box::new(DesiredResource {
            resource: resource.clone(),
            key,
            pins_created_at: file.dated.contains(id),
        });
        let Some(before) = before else {
            return self.add_step(phase, Action::Create(desired), label, Vec::new());
        };

        if before.kind() == Kind::Trunk
            && cluster_of(before).is_some_and(|old| Some(old) != cluster_of(resource))
        {
            self.conflicts.push(format!(
                "{label} cannot go to another cluster. Give the new trunk another name, and its connections move."
            ));
        }
        if before.folder_id != resource.folder_id {
            let details = vec![format!("from {}", self.live.folder_path_of(before))];
            let action = Action::Move(Box::new(resource.clone()));
            self.add_step(Phase::Moves, action, label.clone(), details);
        }
        let mut details = self.describe_changes(before, resource);
        if has_new_key && has_key(before) {
            details.push("key: replaced".to_owned());
        }
        if !details.is_empty() {
            let action = Action::Update(desired, Box::new(comparable(before)));
            self.add_step(phase, action, label, details);
        }
    }

    fn describe_changes(&self, before: &Resource, after: &Resource) -> Vec<String> {
        // The merged file has an activation date only where it changes that date. Elsewhere the
        // API's date is left out too, so that it does not show as removed.
        let new_date = self.wanted.activated.get(&after.id).copied();
        let old_date = new_date.and(self.live.activated.get(&after.id).copied());
        let old = ResourceState {
            resource: before,
            activated_at: old_date,
        };
        let new = ResourceState {
            resource: after,
            activated_at: new_date,
        };
        differing_fields(&self.names, old, new)
            .into_iter()
            .map(|FieldChange { field, old, new }| format!("{field}: {old} → {new}"))
            .collect()
    }

    fn add_step(&mut self, phase: Phase, action: Action, subject: String, details: Vec<String>) {
        self.plan.phases.entry(phase).or_default().push(Step {
            action,
            subject,
            details,
        });
    }
}

/// Whether `prune` covers a resource that the file lacks.
fn is_pruned(resource: &Resource, prune: Prune, file: &Estate) -> bool {
    let in_scope = match prune.scope {
        Scope::Nothing => false,
        Scope::ListedFolders => file.folders.contains_key(&resource.folder_id),
        Scope::Everywhere => true,
    };
    in_scope && (prune.networks || resource.kind() != Kind::Network)
}

/// The resources that this one uses, such as a connection's trunk or a routing instance's members.
fn parent_ids(resource: &Resource) -> impl Iterator<Item = ResourceId> + use<> {
    let parents = Footprint::of(Some(resource)).parents;
    parents.into_keys().map(|parent| parent.id)
}

fn cluster_of(resource: &Resource) -> Option<&ClusterId> {
    match &resource.spec {
        Spec::Trunk(trunk) => Some(&trunk.placement.as_ref()?.cluster),
        Spec::Connection(connection) => Some(&connection.handoff.as_ref()?.cluster),
        _ => None,
    }
}

fn has_key(resource: &Resource) -> bool {
    let connection = resource.spec.connection();
    connection.is_some_and(|connection| connection.key.is_some())
}
