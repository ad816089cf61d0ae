//! The checks that changes to organizations, folders, roles and tokens share.

use serde::Serialize;
use trunkline_domain::{
    Reason, Refusal,
    access::{self, Permission, Target},
};
use trunkline_entities::{
    Tx,
    accounts::{
        audit::{self, Event},
        bindings,
    },
};

use crate::{Context, Result, visible};

/// Requires the admin role in a scope, and returns an event that is filed there.
pub(crate) async fn administer(context: &Context, scope: &access::Scope) -> Result<Event> {
    match scope {
        access::Scope::Installation | access::Scope::Cluster(_) => context
            .require(Permission::Administer)
            .map(|()| Event::default()),
        access::Scope::Organization(id) => {
            context.caller.require(
                Permission::Administer,
                Target::Organization(&visible::organization(context, id.as_str()).await?.id),
            )?;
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

/// Writes an audit entry for each token that was revoked because its subject changed hands.
pub(crate) async fn record_revocations(
    context: &Context,
    tx: &Tx,
    tokens: &[String],
) -> Result<()> {
    for token in tokens {
        audit::record(
            tx,
            &context.caller.subject,
            Event::new("token.Revoke", token),
        )
        .await?;
    }
    Ok(())
}

pub(crate) async fn keep_an_admin(tx: &Tx, had_admin: bool) -> Result<()> {
    if had_admin && !bindings::an_admin_remains(tx).await? {
        return Err(Refusal::new(
            Reason::LastAdmin,
            "This would leave the installation without an admin. Make another first.",
        )
        .into());
    }
    Ok(())
}

/// Commits a change together with its entry in the audit trail, and answers with `reply`.
pub(crate) async fn commit<T: Serialize, R>(
    context: &Context,
    tx: Tx,
    event: Event,
    [before, after]: [Option<&T>; 2],
    reply: R,
) -> Result<R> {
    audit::record(&tx, &context.caller.subject, event.changing(before, after)?).await?;
    tx.commit().await?;
    Ok(reply)
}
