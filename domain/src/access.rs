//! Roles and permissions: who may do what.

use serde::{Deserialize, Serialize};

use crate::{
    Invalid, Reason, Refusal,
    id::{ClusterId, FolderId, Group, OrganizationId, PartnerId, Subject},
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
    Partner = "partner",
    Gateway = "gateway",
});

/// To whom a role is granted.
#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Subject(Subject),
    Group(Group),
}

/// Where a role is granted. The role applies there and to everything inside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "id", rename_all = "snake_case")]
pub enum Scope {
    Installation,
    Organization(OrganizationId),
    Folder(FolderId),
    Cluster(ClusterId),
    Partner(PartnerId),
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
    /// See a partner's joints, and offer their capacity.
    Sell,
    /// Follow the hand-offs, and say which are built.
    BuildHandoffs,
    /// Have events sent somewhere, and see where they are sent.
    Subscribe,
}

/// The thing on which a caller needs a permission.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Installation,
    Organization(&'a OrganizationId),
    Folder(&'a OrganizationId, &'a FolderId),
    Cluster(&'a ClusterId),
    Partner(&'a PartnerId),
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
            Permission::Subscribe if matches!(target, Target::Installation) => {
                "support or netinfra"
            }
            Permission::Edit | Permission::ControlOperations | Permission::Subscribe => "editor",
            Permission::ViewSecrets => "secretViewer",
            Permission::Administer => "admin",
            Permission::Provision => "support",
            Permission::Repair | Permission::Inspect => "support or netinfra",
            Permission::Operate => "netinfra",
            Permission::Deploy => "agent",
            Permission::Monitor => "monapp",
            Permission::Sell => "partner",
            Permission::BuildHandoffs => "gateway",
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

impl Role {
    /// Whether an organization's own admin may grant it.
    pub fn is_for_tenants(self) -> bool {
        matches!(
            self,
            Self::Viewer | Self::Editor | Self::Admin | Self::SecretViewer
        )
    }
}

impl Holder {
    /// No subject has a colon, so no token can get the roles of a group.
    const GROUP_PREFIX: &str = "group:";
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Subject(subject) => subject.fmt(f),
            Self::Group(group) => write!(f, "{}{group}", Self::GROUP_PREFIX),
        }
    }
}

impl std::str::FromStr for Holder {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.strip_prefix(Self::GROUP_PREFIX) {
            Some(group) => group.parse().map(Self::Group),
            None => text.parse().map(Self::Subject),
        }
    }
}

impl Grant {
    /// Whether the role can be granted in this scope. For example, `netinfra` means nothing on a
    /// folder.
    pub fn role_fits_scope(&self) -> bool {
        match (self.role, &self.scope) {
            (Role::Partner, Scope::Partner(_)) => true,
            (Role::Partner, _) | (_, Scope::Partner(_)) => false,
            (_, Scope::Installation) | (Role::Agent, Scope::Cluster(_)) => true,
            (Role::NetInfra | Role::Agent | Role::Monapp | Role::Gateway, _)
            | (_, Scope::Cluster(_)) => false,
            _ => true,
        }
    }

    fn allows(&self, permission: Permission) -> bool {
        use Permission::*;
        let on_installation = self.scope == Scope::Installation;
        match self.role {
            Role::Viewer => permission == View,
            Role::Editor => matches!(permission, View | Edit | ControlOperations | Subscribe),
            Role::Admin if on_installation => !matches!(permission, ViewSecrets | Deploy),
            Role::Admin => matches!(
                permission,
                View | Edit | ControlOperations | Subscribe | Administer
            ),
            Role::SecretViewer => permission == ViewSecrets,
            Role::Support => matches!(
                permission,
                View | Edit | ControlOperations | Provision | Repair | Inspect | Sell | Subscribe
            ),
            Role::NetInfra => matches!(
                permission,
                View | ControlOperations | Repair | Inspect | Operate | Subscribe
            ),
            Role::Agent => permission == Deploy,
            Role::Monapp => matches!(permission, View | Inspect | Monitor),
            Role::Partner => matches!(permission, Sell | Subscribe),
            Role::Gateway => permission == BuildHandoffs,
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
            (Self::Partner(granted_id), Target::Partner(id)) => granted_id == id,
            _ => false,
        }
    }
}

impl Resource {
    pub fn target(&self) -> Target<'_> {
        Target::Folder(&self.organization_id, &self.folder_id)
    }
}
