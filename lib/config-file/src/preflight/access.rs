//! Checks that the token has the roles for every step of a plan.

use trunkline_client::{Client, Error, Result};
use trunkline_domain::{
    Refusal,
    access::{Caller, Grant, Permission, Scope, Target},
};
use trunkline_wire::{
    admin::{Identity, RoleBinding},
    operation::Status,
};

use crate::plan::{Action, Plan};

/// Fails as the API would at the first step that the token may not take.
pub async fn require_roles(api: &Client, plan: &Plan, starts_mirror: bool) -> Result<()> {
    let caller = read_caller(api).await?;
    let require = |what: &dyn std::fmt::Display, permission, target| {
        caller.require(permission, target).map_err(|refusal| {
            let message = format!("cannot {what}, so nothing was changed: {refusal}");
            Error::Refused(Status::from(&Refusal::new(refusal.reason, message)))
        })
    };
    require(&"apply a file", Permission::Provision, Target::Installation)?;
    if starts_mirror {
        require(&"mirror a file", Permission::Operate, Target::Installation)?;
    }
    for step in plan.steps() {
        let parent = match &step.action {
            Action::CreateOrganization(..) => Target::Installation,
            Action::CreateFolder(_, path) => Target::Organization(&path.organization_id),
            _ => continue,
        };
        require(step, Permission::Administer, parent)?;
    }
    Ok(())
}

async fn read_caller(api: &Client) -> Result<Caller> {
    let identity: Identity = api.get("/admin/v1/me").await?;
    let subject = identity
        .subject
        .parse()
        .map_err(|error| Error::Invalid(format!("the API's reply is unusable: {error}")))?;
    Ok(Caller {
        subject,
        grants: identity.role_bindings.iter().filter_map(grant).collect(),
    })
}

/// Returns `None` for a role on a folder or a cluster, since no step of a plan can rely on one.
fn grant(binding: &RoleBinding) -> Option<Grant> {
    let scope = if binding.scope.installation {
        Scope::Installation
    } else {
        Scope::Organization(binding.scope.organization_id.parse().ok()?)
    };
    Some(Grant {
        role: binding.role.parse().ok()?,
        scope,
    })
}
