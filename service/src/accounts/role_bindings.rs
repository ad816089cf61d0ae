//! Grants roles to subjects, lists them and removes them.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{self, Grant, Permission, Role},
    id::Subject,
};
use trunkline_entities::{
    accounts::{
        audit::Event,
        bindings::{self, Granted, Granter},
    },
    db::page::PageRequest,
};
use trunkline_wire::{
    admin::{BindingListing, Identity, RoleBinding, RoleBindingList, Scope},
    resource::Empty,
};

use super::administration::{
    commit_audited, read_subject_filter, record_revocations, require_admin_of,
    require_an_admin_remains,
};
use crate::{
    Context, Result,
    paging::{list_of, page_request},
    request::{Parsed, or_not_found, parse_id},
};

/// Returns the caller's subject and its role bindings.
pub async fn identity(context: &Context) -> Result<Identity> {
    let subject = &context.caller.subject;
    let first_page = PageRequest {
        size: 1000,
        after: None,
    };
    let page = bindings::list(context.db(), None, Some(subject), first_page).await?;
    Ok(Identity {
        subject: subject.to_string(),
        role_bindings: page.items.iter().map(show_binding).collect(),
    })
}

/// Lists the role bindings in a scope, for an admin of that scope. Without a scope it lists all
/// bindings, for an admin of the installation.
pub async fn list(context: &Context, params: &BindingListing) -> Result<RoleBindingList> {
    let mut faults = Faults::default();
    let scope = (params.scope != Scope::default())
        .then(|| read_scope(&params.scope, &mut faults))
        .flatten();
    faults.into_result()?;
    let administered = scope.as_ref().unwrap_or(&access::Scope::Installation);
    require_admin_of(context, administered).await?;
    let subject = read_subject_filter(&params.subject)?;
    let page = page_request(&params.paging)?;
    let page = bindings::list(context.db(), scope.as_ref(), subject.as_ref(), page).await?;
    Ok(list_of(page, |binding| show_binding(&binding)))
}

/// Grants a role, if the caller passes `require_may_grant`.
///
/// A subject belongs to the organization that first grants it a role. Only an admin of the
/// installation may give it a role in another organization.
pub async fn create(context: &Context, body: &Parsed<RoleBinding>) -> Result<RoleBinding> {
    let (request, mut faults) = body.parts()?;
    let subject = faults.require::<Subject>(
        "subject",
        &request.subject,
        "the person or program that gets the role",
    );
    let role = faults.require("role", &request.role, "a role, such as viewer");
    let grant = role
        .zip(read_scope(&request.scope, &mut faults))
        .map(|(role, scope)| Grant { role, scope });
    if grant.as_ref().is_some_and(|grant| !grant.role_fits_scope()) {
        let advice = "Grant netinfra and monapp on the installation, agent there or on a cluster, and the others on anything but a cluster.";
        faults.add(
            "role",
            Reason::InvalidValue,
            format!("This role means nothing in this scope. {advice}"),
        );
    }
    let (subject, grant) = faults.finish(subject.zip(grant))?;
    let event = require_may_grant(context, "roleBinding.Create", &subject, &grant).await?;
    let tx = context.store().begin().await?;
    let granter = if context.may(Permission::Administer) {
        Granter::Installation
    } else {
        Granter::Tenant
    };
    let Granted {
        binding,
        revoked_tokens,
    } = bindings::grant(&tx, &subject, &grant, granter).await?;
    record_revocations(context, &tx, &revoked_tokens).await?;
    let shown = show_binding(&binding);
    commit_audited(context, tx, event, None, Some(&shown)).await?;
    Ok(shown)
}

/// Removes a role binding that the caller could have granted.
pub async fn delete(context: &Context, id: &str) -> Result<Empty> {
    let binding = bindings::get(context.db(), &parse_id("role binding", id)?).await?;
    let binding = or_not_found("role binding", id, binding)?;
    // Only a scope's admins may list its bindings, so anyone else is told that this binding does
    // not exist.
    if !context.may(Permission::Administer)
        && require_admin_of(context, &binding.grant.scope)
            .await
            .is_err()
    {
        return Err(Refusal::not_found("role binding", id).into());
    }
    let event = require_may_grant(
        context,
        "roleBinding.Delete",
        &binding.subject,
        &binding.grant,
    )
    .await?;
    let tx = context.store().begin().await?;
    let had_admin = bindings::an_admin_remains(&tx).await?;
    bindings::delete(&tx, &binding.id).await?;
    require_an_admin_remains(&tx, had_admin).await?;
    commit_audited(context, tx, event, Some(&show_binding(&binding)), None).await?;
    Ok(Empty {})
}

/// Requires the right to grant or remove a role, and returns the audit event for doing so. An admin
/// may grant the tenant roles within its own scope. Staff and machine roles take an admin of the
/// installation.
async fn require_may_grant(
    context: &Context,
    action: &str,
    subject: &Subject,
    grant: &Grant,
) -> Result<Event> {
    let scope_event = require_admin_of(context, &grant.scope).await?;
    if !matches!(
        grant.role,
        Role::Viewer | Role::Editor | Role::Admin | Role::SecretViewer
    ) {
        context.require(Permission::Administer)?;
    }
    Ok(Event {
        action: action.to_owned(),
        target: subject.to_string(),
        ..scope_event
    })
}

fn read_scope(scope: &Scope, faults: &mut Faults) -> Option<access::Scope> {
    match (
        scope.installation,
        scope.organization_id.as_str(),
        scope.folder_id.as_str(),
        scope.cluster_id.as_str(),
    ) {
        (true, "", "", "") => Some(access::Scope::Installation),
        (false, id, "", "") if !id.is_empty() => faults
            .parse("organizationId", id)
            .map(access::Scope::Organization),
        (false, "", id, "") if !id.is_empty() => {
            faults.parse("folderId", id).map(access::Scope::Folder)
        }
        (false, "", "", id) if !id.is_empty() => {
            faults.parse("clusterId", id).map(access::Scope::Cluster)
        }
        _ => {
            faults.add(
                "folderId",
                Reason::FieldRequired,
                "Give exactly one of folderId, organizationId, clusterId and installation.",
            );
            None
        }
    }
}

fn show_binding(binding: &bindings::Binding) -> RoleBinding {
    let mut scope = Scope::default();
    match &binding.grant.scope {
        access::Scope::Installation => scope.installation = true,
        access::Scope::Organization(id) => scope.organization_id = id.to_string(),
        access::Scope::Folder(id) => scope.folder_id = id.to_string(),
        access::Scope::Cluster(id) => scope.cluster_id = id.to_string(),
    }
    let id = binding.id.to_string();
    let subject = binding.subject.to_string();
    let role = binding.grant.role.to_string();
    RoleBinding {
        id,
        subject,
        role,
        scope,
        created_at: Some(binding.created_at),
    }
}
