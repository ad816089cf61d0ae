//! Grants roles to subjects, lists them and removes them.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{self, Grant, Holder, Permission},
};
use trunkline_entities::{
    accounts::{
        audit::Event,
        bindings::{self, Granted, Granter},
        organizations, subjects,
    },
    db::page::PageRequest,
};
use trunkline_wire::{
    admin::{BindingListing, Identity, RoleBinding, RoleBindingList, Scope},
    resource::Empty,
};

use super::administration::{
    commit_audited, record_revocations, require_admin_of, require_an_admin_remains,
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
    let groups = context.groups.iter().cloned().map(Holder::Group);
    let holders = groups.chain([Holder::Subject(subject.clone())]).collect();
    let page = bindings::list(context.db(), None, Some(holders), first_page).await?;
    Ok(Identity {
        groups: context.groups.iter().map(ToString::to_string).collect(),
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
    let is_narrowed = !params.subject.is_empty() || !params.group.is_empty();
    let holder = is_narrowed.then(|| read_holder(&params.subject, &params.group, &mut faults));
    faults.into_result()?;
    let administered = scope.as_ref().unwrap_or(&access::Scope::Installation);
    require_admin_of(context, administered).await?;
    let page = page_request(&params.paging)?;
    let page = bindings::list(
        context.db(),
        scope.as_ref(),
        holder.map(Vec::from_iter),
        page,
    )
    .await?;
    Ok(list_of(page, |binding| show_binding(&binding)))
}

/// Grants a role, if the caller passes `require_may_grant`.
///
/// A subject belongs to the organization that first grants it a role. Only an admin of the
/// installation may give it a role in another organization.
pub async fn create(context: &Context, body: &Parsed<RoleBinding>) -> Result<RoleBinding> {
    let (request, mut faults) = body.parts()?;
    let holder = read_holder(&request.subject, &request.group, &mut faults);
    let role = faults.require("role", &request.role, "a role, such as viewer");
    let grant = role
        .zip(read_scope(&request.scope, &mut faults))
        .map(|(role, scope)| Grant { role, scope });
    if grant.as_ref().is_some_and(|grant| !grant.role_fits_scope()) {
        let advice = "Grant netinfra, monapp and gateway on the installation, agent there or on a cluster, partner on a partner, \
                      and the others on the installation, an organization or a folder.";
        faults.add(
            "role",
            Reason::InvalidValue,
            format!("This role means nothing in this scope. {advice}"),
        );
    }
    let (holder, grant) = faults.finish(holder.zip(grant))?;
    let event = require_may_grant(context, "roleBinding.Create", &holder, &grant).await?;
    if let access::Scope::Partner(id) = &grant.scope {
        or_not_found(
            "partner",
            id.as_str(),
            context.require_inventory().await?.partner(id),
        )?;
    }
    let tx = context.store().begin().await?;
    if let Some(id) = subjects::organization_of(&tx, &grant.scope).await? {
        let organization = or_not_found(
            "organization",
            id.as_str(),
            organizations::lock(&tx, &id).await?,
        )?;
        if organization.offboarding_since.is_some() {
            return Err(Refusal::new(
                Reason::ResourceBusy,
                "This organization is being offboarded.",
            )
            .into());
        }
    }
    let granter = if context.may(Permission::Administer) {
        Granter::Installation
    } else {
        Granter::Tenant
    };
    let Granted {
        binding,
        revoked_tokens,
    } = bindings::grant(&tx, &holder, &grant, granter).await?;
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
        &binding.holder,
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
    holder: &Holder,
    grant: &Grant,
) -> Result<Event> {
    let scope_event = require_admin_of(context, &grant.scope).await?;
    if !grant.role.is_for_tenants() {
        context.require(Permission::Administer)?;
    }
    Ok(Event {
        action: action.to_owned(),
        target: holder.to_string(),
        ..scope_event
    })
}

fn read_holder(subject: &str, group: &str, faults: &mut Faults) -> Option<Holder> {
    if group.is_empty() {
        let wanted = "the person or program that gets the role, or else a group";
        return faults
            .require("subject", subject, wanted)
            .map(Holder::Subject);
    }
    if !subject.is_empty() {
        faults.add(
            "group",
            Reason::InvalidValue,
            "Give either subject or group.",
        );
    }
    faults.parse("group", group).map(Holder::Group)
}

fn read_scope(scope: &Scope, faults: &mut Faults) -> Option<access::Scope> {
    let ids = [
        &scope.organization_id,
        &scope.folder_id,
        &scope.cluster_id,
        &scope.partner_id,
    ];
    match (scope.installation, ids.map(String::as_str)) {
        (true, ["", "", "", ""]) => Some(access::Scope::Installation),
        (false, [id, "", "", ""]) if !id.is_empty() => faults
            .parse("organizationId", id)
            .map(access::Scope::Organization),
        (false, ["", id, "", ""]) if !id.is_empty() => {
            faults.parse("folderId", id).map(access::Scope::Folder)
        }
        (false, ["", "", id, ""]) if !id.is_empty() => {
            faults.parse("clusterId", id).map(access::Scope::Cluster)
        }
        (false, ["", "", "", id]) if !id.is_empty() => {
            faults.parse("partnerId", id).map(access::Scope::Partner)
        }
        _ => {
            let advice = "Give exactly one of folderId, organizationId, partnerId, clusterId and installation.";
            faults.add("folderId", Reason::FieldRequired, advice);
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
        access::Scope::Partner(id) => scope.partner_id = id.to_string(),
    }
    let id = binding.id.to_string();
    let (subject, group) = match &binding.holder {
        Holder::Subject(subject) => (subject.to_string(), String::new()),
        Holder::Group(group) => (String::new(), group.to_string()),
    };
    let role = binding.grant.role.to_string();
    RoleBinding {
        id,
        subject,
        group,
        role,
        scope,
        created_at: Some(binding.created_at),
    }
}
