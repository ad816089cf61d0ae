//! Defines a plan: the steps that bring the API to the state that a file asks for, in their order.

mod planner;
mod quotas;

use std::{collections::BTreeMap, fmt};

pub use planner::plan;
use trunkline_domain::{
    id::{FolderId, OrganizationId},
    peering::BgpKey,
    quota::Measure,
    resource::Resource,
};

use crate::FolderPath;

/// Says which resources to delete, of those that the API has and the file lacks.
#[derive(Clone, Copy, PartialEq)]
pub struct Prune {
    pub scope: Scope,
    /// Whether to delete networks too. They are the cloud's own registry, and never reach a device.
    pub networks: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Nothing,
    /// Deletes only in the file's folders, and only what the file once listed. The rest belongs to
    /// the tenants.
    ListedFolders,
    Everywhere,
}

/// The phases run in this order. The steps of one phase do not depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Organizations,
    /// Creates folders and raises quotas.
    Folders,
    Moves,
    // Deletions come before creations, since the file may give the ports and VLANs of a deleted
    // resource to another.
    /// Deletes routing instances, and takes members out of the ones that stay.
    Detachments,
    ConnectionDeletions,
    TrunkDeletions,
    /// Creates and updates trunks and networks.
    Trunks,
    Connections,
    RoutingInstances,
    /// Deletes networks, and the trunks that were in use until the phases above had run.
    LateDeletions,
}

#[derive(Default)]
pub struct Plan {
    pub phases: BTreeMap<Phase, Vec<Step>>,
    /// The resources that the file once listed, and that stay only because they are not pruned.
    pub kept: Vec<String>,
    /// The resources in the file's folders that the file has never listed.
    pub foreign: Vec<String>,
    /// One message for each place where the API stays unlike the file, because only the API has
    /// changed.
    pub left_alone: Vec<String>,
}

pub struct Step {
    pub action: Action,
    /// Names what the step acts on, such as `trunk example-corp/default/office`.
    pub subject: String,
    /// One line for each change. No line shows a BGP key.
    pub details: Vec<String>,
}

/// Any id in an action may be a placeholder for the id that an earlier step gets from the API.
pub enum Action {
    CreateOrganization(OrganizationId, String),
    CreateFolder(FolderId, FolderPath),
    RaiseQuotas(OrganizationId, BTreeMap<Measure, i64>),
    Create(Box<DesiredResource>),
    /// The second value is the resource as the API has it, so that only what differs is sent.
    Update(Box<DesiredResource>, Box<Resource>),
    Move(Box<Resource>),
    Delete(Box<Resource>),
}

pub struct DesiredResource {
    pub resource: Resource,
    /// The BGP key to send. It is `None` if the connection keeps its key, or is to have none.
    pub key: Option<BgpKey>,
    /// Whether the request sets the resource's creation date.
    pub pins_created_at: bool,
}

/// The reasons why a file cannot be applied to this API.
#[derive(Debug, thiserror::Error)]
#[error("the file does not fit what the API has, so nothing was changed\n{}", .0.join("\n"))]
pub struct Conflicts(pub Vec<String>);

impl Plan {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.phases.values().flatten()
    }
}

impl Step {
    /// The resource as the step leaves it or, for a deletion, as it was. A step that changes an
    /// account or a quota has none.
    pub(crate) fn resource(&self) -> Option<&Resource> {
        match &self.action {
            Action::Create(desired) | Action::Update(desired, _) => Some(&desired.resource),
            Action::Move(resource) | Action::Delete(resource) => Some(resource),
            Action::CreateOrganization(..) | Action::CreateFolder(..) | Action::RaiseQuotas(..) => {
                None
            }
        }
    }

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
