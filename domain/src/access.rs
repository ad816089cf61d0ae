//! Roles and permissions: who may do what.

use serde::{Deserialize, Serialize};

use crate::{
    Reason, Refusal,
    id::{ClusterId, FolderId, OrganizationId, Subject},
    resource::Resource,
    text::named_enum,
};

named_enum!(Role, "a role" {
    Viewer = "viewer",
    Editor = "editor",
    Admin = "admin",
    SecretViewer = "secretViewer",
    Support = "support",
    NetInfra = "netinfra",
    Agent = "agent",
    Monapp = "monapp",
});

/// Where a role is granted. The role applies there and to everything inside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "id", rename_all = "snake_case")]
pub enum Scope {
    Installation,
    Organization(OrganizationId),
    Folder(FolderId),
    Cluster(ClusterId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub role: Role,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permission {
    View,
    Edit,
    ViewSecrets,
    /// Cancel and retry operations.
    ControlOperations,
    /// Manage folders and role bindings, and read the audit trail.
    Administer,
    /// Hand out what costs the operator: trunks, capacity, public connections and quotas.
    Provision,
    /// Move, resize and suspend trunks, mark ports, and plan maintenance.
    Repair,
    /// See clusters, pools and what devices said, which concern many tenants at once.
    Inspect,
    /// Change the inventory, and pause clusters.
    Operate,
    /// Take configs, with their keys, and report on them.
    Deploy,
    /// Report what devices show, and activate trunks for billing.
    Monitor,
}

/// The thing on which a caller needs a permission.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Installation,
    Organization(&'a OrganizationId),
    Folder(&'a OrganizationId, &'a FolderId),
    Cluster(&'a ClusterId),
}

/// The bearer of a valid token.
#[derive(Clone, Debug)]
pub struct Caller {
    pub subject: Subject,
    pub grants: Vec<Grant>,
}

impl Caller {
    pub fn may(&self, permission: Permission, target: Target) -> bool {
        let granted = self
            .grants
            .iter()
            .any(|grant| grant.scope.contains(target) && grant.allows(permission));
        // An admin of the installation may act as an agent, but only if it may also read BGP keys,
        // because a config contains them.
        let needed_to_deploy = [Permission::Administer, Permission::ViewSecrets];
        granted
            || permission == Permission::Deploy
                && needed_to_deploy
                    .iter()
                    .all(|required| self.may(*required, Target::Installation))
    }

    /// Whether the caller has the agent role on this cluster.
    pub fn is_agent_of(&self, cluster: &ClusterId) -> bool {
        self.grants.iter().any(|grant| {
            grant.role == Role::Agent && grant.scope.contains(Target::Cluster(cluster))
        })
    }

    /// Whether the caller has the permission in at least one scope.
    pub fn may_somewhere(&self, permission: Permission) -> bool {
        self.grants.iter().any(|grant| grant.allows(permission))
    }

    /// Refuses a caller who lacks the permission. Use it for targets whose existence is no secret.
    pub fn require(&self, permission: Permission, target: Target) -> Result<(), Refusal> {
        if self.may(permission, target) {
            return Ok(());
        }
        let role = match permission {
            Permission::View => "viewer",
            Permission::Edit | Permission::ControlOperations => "editor",
            Permission::ViewSecrets => "secretViewer",
            Permission::Administer => "admin",
            Permission::Provision => "support",
            Permission::Repair | Permission::Inspect => "support or netinfra",
            Permission::Operate => "netinfra",
            Permission::Deploy => "agent",
            Permission::Monitor => "monapp",
        };
        let scope = if matches!(target, Target::Installation) {
            " on the installation"
        } else {
            ""
        };
        let message = format!(
            "{} may not do this. It takes the {role} role{scope}.",
            self.subject
        );
        Err(Refusal::new(Reason::PermissionDenied, message))
    }

    /// Like `require`, but a caller who may not even view the target is told that it does not
    /// exist. `what` and `id` name the target in that refusal.
    pub fn require_on(
        &self,
        permission: Permission,
        target: Target,
        what: &str,
        id: &str,
    ) -> Result<(), Refusal> {
        if !self.may(Permission::View, target) {
            return Err(Refusal::not_found(what, id));
        }
        self.require(permission, target)
    }
}

impl Grant {
    /// Whether the role can be granted in this scope. For example, `netinfra` means nothing on a
    /// folder.
    pub fn role_fits_scope(&self) -> bool {
        match (self.role, &self.scope) {
            (_, Scope::Installation) | (Role::Agent, Scope::Cluster(_)) => true,
            (Role::NetInfra | Role::Agent | Role::Monapp, _) | (_, Scope::Cluster(_)) => false,
            _ => true,
        }
    }

    fn allows(&self, permission: Permission) -> bool {
        use Permission::*;
        let on_installation = self.scope == Scope::Installation;
        match self.role {
            Role::Viewer => permission == View,
            Role::Editor => matches!(permission, View | Edit | ControlOperations),
            Role::Admin if on_installation => !matches!(permission, ViewSecrets | Deploy),
            Role::Admin => matches!(permission, View | Edit | ControlOperations | Administer),
            Role::SecretViewer => permission == ViewSecrets,
            Role::Support => matches!(
                permission,
                View | Edit | ControlOperations | Provision | Repair | Inspect
            ),
            Role::NetInfra => matches!(
                permission,
                View | ControlOperations | Repair | Inspect | Operate
            ),
            Role::Agent => permission == Deploy,
            Role::Monapp => matches!(permission, View | Inspect | Monitor),
        }
    }
}

impl Scope {
    fn contains(&self, target: Target) -> bool {
        match (self, target) {
            (Self::Installation, _) => true,
            (Self::Organization(granted_id), Target::Organization(id) | Target::Folder(id, _)) => {
                granted_id == id
            }
            (Self::Folder(granted_id), Target::Folder(_, id)) => granted_id == id,
            (Self::Cluster(granted_id), Target::Cluster(id)) => granted_id == id,
            _ => false,
        }
    }
}

impl Resource {
    pub fn target(&self) -> Target<'_> {
        Target::Folder(&self.organization_id, &self.folder_id)
    }
}
