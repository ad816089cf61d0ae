//! The checks, locks and audit entries that changes to organizations, folders, roles and tokens
//! share.

use serde::Serialize;
use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{self, Permission, Target},
    id::{OrganizationId, Subject},
    label::Name,
};
use trunkline_entities::{
    Tx,
    accounts::{
        audit::{self, Event},
        bindings, organizations,
    },
};

use crate::{Context, Result, request::or_not_found, visible};

/// Requires `Administer` in a scope. Returns an audit event that is filed under that scope, and has
/// no action yet.
pub async fn require_admin_of(context: &Context, scope: &access::Scope) -> Result<Event> {
    match scope {
        access::Scope::Installation | access::Scope::Cluster(_) | access::Scope::Partner(_) => {
            context.require(Permission::Administer)?;
            Ok(Event::default())
        }
        access::Scope::Organization(id) => {
            visible::organization(context, id.as_str()).await?;
            context
                .caller
                .require(Permission::Administer, Target::Organization(id))?;
            Ok(Event::on_organization("", id))
        }
        access::Scope::Folder(id) => {
            let folder = visible::folder(context, id.as_str()).await?;
            context
                .caller
                .require(Permission::Administer, folder.target())?;
            Ok(Event::on_folder("", &folder))
        }
    }
}

/// Returns the organizations that the caller administers whole. `None` means all of them.
pub fn administered_organizations(context: &Context) -> Option<Vec<OrganizationId>> {
    if context.may(Permission::Administer) {
        return None;
    }
    let administered = context
        .caller
        .grants
        .iter()
        .filter_map(|grant| match &grant.scope {
            access::Scope::Organization(id) if grant.role == access::Role::Admin => {
                Some(id.clone())
            }
            _ => None,
        });
    Some(administered.collect())
}

/// Writes an audit entry for each token that was revoked because its subject joined or left an
/// organization.
pub async fn record_revocations(context: &Context, tx: &Tx, tokens: &[String]) -> Result<()> {
    for token in tokens {
        let event = Event::new("token.Revoke", token);
        audit::record(tx, &context.caller.subject, event).await?;
    }
    Ok(())
}

/// Refuses a change that has removed the installation's last admin. `had_admin` says whether there
/// was an admin before the change.
pub async fn require_an_admin_remains(tx: &Tx, had_admin: bool) -> Result<()> {
    if had_admin && !bindings::an_admin_remains(tx).await? {
        return Err(Refusal::new(
            Reason::LastAdmin,
            "This would leave the installation without an admin who has one of Trunkline's own tokens. Make another first.",
        )
        .into());
    }
    Ok(())
}

/// Commits a change together with its audit entry, which shows the state before and after it.
pub async fn commit_audited<T: Serialize>(
    context: &Context,
    tx: Tx,
    event: Event,
    before: Option<&T>,
    after: Option<&T>,
) -> Result<()> {
    audit::record(&tx, &context.caller.subject, event.changing(before, after)?).await?;
    Ok(tx.commit().await?)
}

/// Parses a list's `subject` parameter. Returns `None` if the parameter is empty.
pub fn read_subject_filter(text: &str) -> Result<Option<Subject>> {
    let mut faults = Faults::default();
    let subject = if text.is_empty() {
        Some(None)
    } else {
        faults.parse("subject", text).map(Some)
    };
    Ok(faults.finish(subject)?)
}

/// Requires `permission` on an organization, and locks its row in a new transaction.
pub async fn lock_organization(
    context: &Context,
    id: &str,
    permission: Permission,
) -> Result<(Tx, organizations::Organization)> {
    let organization = visible::organization(context, id).await?.id;
    context
        .caller
        .require(permission, Target::Organization(&organization))?;
    let tx = context.store().begin().await?;
    let locked = organizations::lock(&tx, &organization).await?;
    Ok((tx, or_not_found("organization", id, locked)?))
}

/// Parses the `name` field, and refuses the request if this or any earlier field has a fault.
pub fn read_name(text: &str, mut faults: Faults) -> Result<Name> {
    let name = faults.require("name", text, "a name");
    Ok(faults.finish(name)?)
}
