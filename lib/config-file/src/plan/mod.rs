//! Works out what the API must be told so that it has what a file has, and in which order.

mod quotas;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use trunkline_domain::{
    id::{ClusterId, FolderId, OrganizationId, ResourceId},
    inventory::Inventory,
    peering::BgpKey,
    quota::Measure,
    resource::{Footprint, Kind, Resource, Spec},
};

use crate::{
    Estate, FolderPath, Live, Wanted,
    clashes::clashes,
    describe::differing_fields,
    merge::{Merged, comparable},
};

/// What to delete of all that the file does not have.
#[derive(Clone, Copy, PartialEq)]
pub struct Prune {
    pub scope: Scope,
    /// They are the cloud's own registry, and never reach a device.
    pub networks: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Nothing,
    /// Only what the file once listed there. The rest is the tenants' own business.
    ListedFolders,
    Everywhere,
}

/// In the order in which they run. The steps of one phase do not depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Organizations,
    Folders,
    Moves,
    // What is deleted goes first, since the file may give its ports and VLANs to another.
    Detachments,
    OldConnections,
    OldTrunks,
    Trunks,
    Connections,
    RoutingInstances,
    /// Trunks and networks that were in use until now.
    Vacated,
}

#[derive(Default)]
pub struct Plan {
    pub phases: BTreeMap<Phase, Vec<Step>>,
    /// What the file no longer lists, and that stays for want of pruning.
    pub kept: Vec<String>,
    /// What the listed folders have that the file has never listed.
    pub foreign: Vec<String>,
    /// Where the API stays unlike the file, because only the API has changed.
    pub left_alone: Vec<String>,
}

pub struct Step {
    pub action: Action,
    pub subject: String,
    /// What changes, with no key.
    pub details: Vec<String>,
}

/// An id may be a stand-in for one that an earlier step gets.
pub enum Action {
    CreateOrganization(OrganizationId, String),
    CreateFolder(FolderId, FolderPath),
    RaiseQuotas(OrganizationId, BTreeMap<Measure, i64>),
    Create(Box<Desired>),
    /// With the resource as the API has it, so that only what differs is sent.
    Update(Box<Desired>, Box<Resource>),
    Move(Box<Resource>),
    Delete(Box<Resource>),
}

pub struct Desired {
    pub resource: Resource,
    /// Set unless the connection has this key already, or is to have none.
    pub key: Option<BgpKey>,
    /// Whether to pin its creation date.
    pub dated: bool,
}

/// Why a file cannot be applied to this API.
#[derive(Debug, thiserror::Error)]
#[error("the file does not fit what the API has, so nothing was changed\n{}", .0.join("\n"))]
pub struct Conflicts(pub Vec<String>);

struct Planner<'a> {
    wanted: &'a Estate,
    live: &'a Estate,
    /// Has both sides, with the file's names for what it renames.
    names: Estate,
    plan: Plan,
    conflicts: Vec<String>,
}

pub fn plan(
    merged: &Merged,
    live: &Live,
    inventory: &Inventory,
    prune: Prune,
) -> Result<Plan, Conflicts> {
    if !merged.conflicts.is_empty() {
        return Err(Conflicts(merged.conflicts.clone()));
    }
    let file = &merged.wanted;
    let wanted = &file.estate;
    let plan = Plan {
        left_alone: merged.left_alone.clone(),
        ..Plan::default()
    };
    let mut planner = Planner {
        wanted,
        live: &live.estate,
        names: live.estate.with(wanted),
        plan,
        conflicts: Vec::new(),
    };

    let is_prunable = |resource: &Resource| merged.prunable.contains(&resource.id);
    let extra = live
        .estate
        .resources
        .values()
        .filter(|resource| !wanted.resources.contains_key(&resource.id));
    let (going, staying): (Vec<_>, Vec<_>) =
        extra.partition(|it| is_prunable(it) && prune.covers(it, wanted));
    let remaining: Vec<_> = staying
        .iter()
        .copied()
        .chain(wanted.resources.values())
        .collect();
    planner.conflicts.extend(
        clashes(remaining.iter().copied(), &planner.names, inventory)
            .into_iter()
            .map(|clash| clash.description),
    );
    for resource in staying
        .iter()
        .filter(|resource| wanted.folders.contains_key(&resource.folder_id))
    {
        let list = if is_prunable(resource) {
            &mut planner.plan.kept
        } else {
            &mut planner.plan.foreign
        };
        list.push(live.estate.label(&resource.id));
    }

    planner.accounts(live, &remaining);
    planner.deletions(&going, &staying, inventory);
    for resource in wanted.resources.values() {
        planner.bring_in_line(resource, file, merged.new_keys.contains(&resource.id));
    }
    let Planner {
        plan, conflicts, ..
    } = planner;
    if conflicts.is_empty() {
        Ok(plan)
    } else {
        Err(Conflicts(conflicts))
    }
}

impl Planner<'_> {
    fn accounts(&mut self, live: &Live, remaining: &[&Resource]) {
        let mut organizations = BTreeMap::new();
        for (id, path) in &self.wanted.folders {
            organizations.insert(&path.organization_id, &path.organization);
            if !self.live.folders.contains_key(id) {
                self.add(
                    Phase::Folders,
                    Action::CreateFolder(id.clone(), path.clone()),
                    format!("folder {path}"),
                    Vec::new(),
                );
            }
        }
        let needs = quotas::needs(remaining);
        for (id, name) in organizations {
            let limits = live.organizations.get(name).map(|(_, limits)| limits);
            if limits.is_none() {
                let action = Action::CreateOrganization(id.clone(), name.clone());
                self.add(
                    Phase::Organizations,
                    action,
                    format!("organization {name}"),
                    Vec::new(),
                );
            }
            let mut raised = quotas::to_raise(needs.get(id), limits);
            // An organization keeps the networks that it had before they had a quota, and needs room only for more.
            let mut networks = remaining
                .iter()
                .filter(|it| it.kind() == Kind::Network && it.organization_id == *id);
            if networks.all(|network| self.live.resources.contains_key(&network.id)) {
                raised.remove(&Measure::Networks);
            }
            if !raised.is_empty() {
                let details = raised
                    .iter()
                    .map(|(measure, need)| format!("{measure}: {need}"))
                    .collect();
                self.add(
                    Phase::Folders,
                    Action::RaiseQuotas(id.clone(), raised),
                    format!("quotas of {name}"),
                    details,
                );
            }
        }
    }

    fn deletions(&mut self, going: &[&Resource], staying: &[&Resource], inventory: &Inventory) {
        let parents = |resource: &Resource| {
            Footprint::of(Some(resource))
                .parents
                .into_keys()
                .map(|parent| parent.id)
        };
        let gone: BTreeSet<_> = going.iter().map(|resource| &resource.id).collect();
        for user in staying {
            for parent in parents(user).filter(|parent| gone.contains(parent)) {
                let parent = self.live.label(&parent);
                let user = self.live.label(&user.id);
                self.conflicts.push(format!(
                    "{parent} cannot be deleted, since {user} uses it. Keep it in the file."
                ));
            }
        }
        let survivors = self
            .live
            .resources
            .values()
            .filter(|resource| !gone.contains(&resource.id));
        let still_used: BTreeSet<_> = survivors.flat_map(parents).collect();
        for resource in going {
            let label = self.live.label(&resource.id);
            // A file that covers only a part of the server's network must not empty the rest.
            if let Some(cluster) =
                cluster(resource).filter(|cluster| inventory.cluster(cluster).is_none())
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
                Kind::PrivateConnection | Kind::PublicConnection => Phase::OldConnections,
                Kind::Trunk if !still_used.contains(&resource.id) => Phase::OldTrunks,
                _ => Phase::Vacated,
            };
            self.add(
                phase,
                Action::Delete(Box::new((*resource).clone())),
                label,
                Vec::new(),
            );
        }
        self.detachments(&gone);
    }

    /// A routing instance lets go early of the connections that are deleted, and of the members that another one gets.
    fn detachments(&mut self, gone: &BTreeSet<&ResourceId>) {
        let instances = || {
            self.wanted
                .resources
                .values()
                .filter(|resource| resource.kind() == Kind::RoutingInstance)
        };
        let members = |instance: &Resource| {
            Footprint::of(Some(instance))
                .parents
                .into_keys()
                .map(|member| member.id)
        };
        let owners: BTreeMap<_, _> = instances()
            .flat_map(|instance| members(instance).map(|member| (member, &instance.id)))
            .collect();
        let befores: Vec<_> = instances()
            .filter_map(|instance| self.live.resources.get(&instance.id))
            .collect();
        for before in befores {
            let taken =
                |member: &ResourceId| owners.get(member).is_some_and(|owner| **owner != before.id);
            let mut resource = before.clone();
            let Spec::RoutingInstance(instance) = &mut resource.spec else {
                continue;
            };
            let connections = instance
                .connections
                .extract_if(.., |id| gone.contains(&id.0) || taken(&id.0))
                .map(|id| id.0);
            let networks = instance
                .networks
                .extract_if(.., |member| taken(&member.network.0))
                .map(|member| member.network.0);
            let details: Vec<_> = connections
                .chain(networks)
                .map(|id| format!("detaches {}", self.live.label(&id)))
                .collect();
            if !details.is_empty() {
                let action = Action::Update(
                    Box::new(Desired {
                        resource,
                        key: None,
                        dated: false,
                    }),
                    Box::new(before.clone()),
                );
                self.add(
                    Phase::Detachments,
                    action,
                    self.live.label(&before.id),
                    details,
                );
            }
        }
    }

    fn bring_in_line(&mut self, resource: &Resource, file: &Wanted, new_key: bool) {
        let id = &resource.id;
        let label = self.names.label(&resource.id);
        let phase = match resource.kind() {
            Kind::PrivateConnection | Kind::PublicConnection => Phase::Connections,
            Kind::RoutingInstance => Phase::RoutingInstances,
            _ => Phase::Trunks,
        };
        let before = self.live.resources.get(id);
        let has_key = |resource: &Resource| {
            resource
                .spec
                .connection()
                .is_some_and(|connection| connection.key.is_some())
        };
        if has_key(resource) && !file.keys.contains_key(id) && !before.is_some_and(has_key) {
            self.conflicts.push(format!(
                "The API has no key to keep for {label}. Give the real one."
            ));
        }
        let key = file
            .keys
            .get(id)
            .filter(|_| new_key || before.is_none())
            .cloned();
        let desired = Box::new(Desired {
            resource: resource.clone(),
            key,
            dated: file.dated.contains(id),
        });
        let Some(before) = before else {
            return self.add(phase, Action::Create(desired), label, Vec::new());
        };

        if before.kind() == Kind::Trunk
            && cluster(before).is_some_and(|old| Some(old) != cluster(resource))
        {
            self.conflicts.push(format!(
                "{label} cannot go to another cluster. Give the new trunk another name, and its connections move."
            ));
        }
        if before.folder_id != resource.folder_id {
            let details = vec![format!("from {}", self.live.folders[&before.folder_id])];
            self.add(
                Phase::Moves,
                Action::Move(Box::new(resource.clone())),
                label.clone(),
                details,
            );
        }
        let mut details = self.changes(before, resource);
        details.extend((new_key && has_key(before)).then(|| "key: replaced".to_owned()));
        if !details.is_empty() {
            self.add(
                phase,
                Action::Update(desired, Box::new(comparable(before))),
                label,
                details,
            );
        }
    }

    fn changes(&self, before: &Resource, after: &Resource) -> Vec<String> {
        // The file has a date only where it changes it.
        let billed = self.wanted.activated.get(&after.id);
        let was_billed = billed.and(self.live.activated.get(&after.id));
        let fields = differing_fields(&self.names, [(before, was_billed), (after, billed)]);
        fields
            .into_iter()
            .map(|(field, [old, new])| format!("{field}: {old} → {new}"))
            .collect()
    }

    fn add(&mut self, phase: Phase, action: Action, subject: String, details: Vec<String>) {
        self.plan.phases.entry(phase).or_default().push(Step {
            action,
            subject,
            details,
        });
    }
}

fn cluster(resource: &Resource) -> Option<&ClusterId> {
    match &resource.spec {
        Spec::Trunk(trunk) => Some(&trunk.placement.as_ref()?.cluster),
        Spec::Connection(connection) => Some(&connection.handoff.as_ref()?.cluster),
        _ => None,
    }
}

impl Prune {
    fn covers(self, resource: &Resource, file: &Estate) -> bool {
        let in_scope = match self.scope {
            Scope::Nothing => false,
            Scope::ListedFolders => file.folders.contains_key(&resource.folder_id),
            Scope::Everywhere => true,
        };
        in_scope && (self.networks || resource.kind() != Kind::Network)
    }
}

impl Plan {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.phases.values().flatten()
    }
}

impl Step {
    pub fn verb(&self) -> &'static str {
        match self.action {
            Action::CreateOrganization(..) | Action::CreateFolder(..) | Action::Create(_) => {
                "create"
            }
            Action::RaiseQuotas(..) => "raise",
            Action::Update(..) => "update",
            Action::Move(_) => "move",
            Action::Delete(_) => "delete",
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb(), self.subject)
    }
}
