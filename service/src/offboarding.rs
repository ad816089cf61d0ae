//! Deletes an organization with all that it has. Its statements and its audit trail stay.
//!
//! The request only marks the organization. Every server then orders whatever deletion is next, so the
//! work survives a restart, and each deletion is an operation like any other.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use trunkline_domain::{
    Faults, Reason, Refusal,
    access::Permission,
    id::OrganizationId,
    listed,
    resource::{Change, Kind, Resource},
};
use trunkline_entities::{
    accounts::{
        self,
        audit::{self, Event},
        offboarding,
    },
    db::page::PageRequest,
    resources::{self, StoredResource},
};
use trunkline_wire::admin::{OffboardQuery, OffboardRequest, Offboarding, OffboardingItem};

use crate::{
    Context, OrderContext, Result, Service,
    accounts::{administration::lock_organization, folders, organizations},
    request::{Parsed, read_timeout},
    resources::ordering,
};

/// Nothing refers to the resources of a stage once the earlier stages are gone. Tickets go with their
/// folders.
const STAGES: [&[Kind]; 3] = [
    &[Kind::RoutingInstance],
    &[
        Kind::PrivateConnection,
        Kind::PublicConnection,
        Kind::Subnet,
    ],
    &[Kind::Trunk, Kind::Network],
];

/// Starts or resumes an offboarding, and follows it until it is done, is stuck, or the time is up. This
/// needs `Administer` on the installation. The organization's people and programs lose their access at once.
pub async fn offboard(
    context: &Context,
    id: &str,
    params: &OffboardQuery,
    body: &Parsed<OffboardRequest>,
) -> Result<Offboarding> {
    let (tx, organization) = lock_organization(context, id, Permission::Administer).await?;
    context.require(Permission::Administer)?;
    let request = body.strict()?;
    let deadline = Instant::now() + read_timeout(&params.timeout, Duration::from_secs(30))?;
    let id = &organization.id;
    let plan = remaining(&tx, id).await?;
    if params.validate_only {
        return Ok(plan);
    }
    if organization.offboarding_since.is_none() && !request.include_protected {
        require_unprotected(&plan)?;
    }
    organizations::remove_access(context, &tx, id).await?;
    offboarding::start(&tx, id, &context.caller.subject).await?;
    let event = Event::on_organization("organization.Offboard", id);
    audit::record(&tx, &context.caller.subject, event).await?;
    tx.commit().await?;

    context.release_turn();
    let own = Context::on_behalf_of_admin(&context.service, context.caller.subject.clone());
    loop {
        let is_moving = advance(&own, id).await?;
        if !is_moving || Instant::now() >= deadline || context.engine().stopping.is_cancelled() {
            return remaining(context.db(), id).await;
        }
        sleep(Duration::from_millis(200)).await;
    }
}

/// Carries on every offboarding until the server stops.
pub async fn carry_on(service: Arc<Service>) {
    let pass = async || {
        for (id, by) in offboarding::under_way(service.store().db()).await? {
            advance(&Context::on_behalf_of_admin(&service, by), &id).await?;
        }
        Result::<()>::Ok(())
    };
    let work = async {
        loop {
            sleep(Duration::from_secs(3)).await;
            if service.is_database_up()
                && let Err(error) = pass().await
            {
                tracing::warn!(?error, "offboarding failed");
            }
        }
    };
    service.stopping().run_until_cancelled(work).await;
}

/// Orders the deletions that are possible now. Returns false once nothing is left, or only what has failed.
async fn advance(context: &Context, id: &OrganizationId) -> Result<bool> {
    for kinds in STAGES {
        let mut stage = resources_of(context.db(), id, kinds).await?;
        if stage.is_empty() {
            continue;
        }
        // The failures are read second, so that one is not missed whose resource is free again.
        let failures = offboarding::failures(context.db(), id).await?;
        stage.retain(|stored| {
            stored.held_by.is_some() || !failures.contains_key(stored.resource.id.as_str())
        });
        for stored in stage.iter().filter(|stored| stored.held_by.is_none()) {
            pass_over_refusal(order_deletion(context, &stored.resource).await)?;
        }
        return Ok(!stage.is_empty());
    }
    for folder in accounts::folders::list(context.db(), Some(id), None, PageRequest::ALL)
        .await?
        .items
    {
        pass_over_refusal(folders::delete(context, folder.id.as_str()).await)?;
    }
    pass_over_refusal(organizations::delete(context, id.as_str()).await)?;
    Ok(accounts::organizations::get(context.db(), id)
        .await?
        .is_some())
}

/// A protected resource first loses its protection, and is deleted in a later pass.
async fn order_deletion(context: &Context, resource: &Resource) -> Result<()> {
    let before = Box::new(resource.clone());
    let (verb, change) = if resource.deletion_protection {
        let mut after = before.clone();
        after.deletion_protection = false;
        ("Update", Change::Update { before, after })
    } else {
        ("Delete", Change::Delete { before })
    };
    let plan = || async { Ok((change.clone(), Faults::default())) };
    ordering::submit(&OrderContext::from(context.clone()), verb, &[], plan).await?;
    Ok(())
}

/// A refusal usually means that another server was first. If not, the next pass tries again.
fn pass_over_refusal<T>(result: Result<T>) -> Result<()> {
    match result {
        Err(error) if error.is_refusal() => {
            tracing::debug!(?error, "a step of an offboarding was refused");
            Ok(())
        }
        other => other.map(drop),
    }
}

fn require_unprotected(plan: &Offboarding) -> Result<(), Refusal> {
    let protected = plan
        .remaining
        .iter()
        .filter(|item| item.deletion_protection);
    let protected: Vec<_> = protected.map(|item| &item.id).collect();
    if protected.is_empty() {
        return Ok(());
    }
    let description = format!(
        "These are protected: {}. Set this to delete them too.",
        listed(protected)
    );
    Err(Refusal::field(
        "includeProtected",
        Reason::DeletionProtected,
        description,
    ))
}

async fn remaining(db: &impl trunkline_entities::Db, id: &OrganizationId) -> Result<Offboarding> {
    let Some(organization) = accounts::organizations::get(db, id).await? else {
        return Ok(Offboarding {
            done: true,
            remaining: Vec::new(),
        });
    };
    let item = |kind: &str, id: &str, name: &str| OffboardingItem {
        kind: kind.to_owned(),
        id: id.to_owned(),
        name: name.to_owned(),
        ..Default::default()
    };
    let mut failures = offboarding::failures(db, id).await?;
    let mut remaining = Vec::new();
    for binding in accounts::bindings::held_elsewhere(db, id).await? {
        let name = format!("{} of {}", binding.grant.role, binding.holder);
        remaining.push(item("role_elsewhere", binding.id.as_str(), &name));
    }
    for account in accounts::service_accounts::list(db, Some(vec![id.clone()]), PageRequest::ALL)
        .await?
        .items
    {
        remaining.push(item(
            "service_account",
            account.id.as_str(),
            account.name.as_str(),
        ));
    }
    for kinds in STAGES.into_iter().chain([&[Kind::Ticket][..]]) {
        for StoredResource {
            resource, held_by, ..
        } in resources_of(db, id, kinds).await?
        {
            remaining.push(OffboardingItem {
                deletion_protection: resource.deletion_protection
                    && resource.kind() != Kind::Ticket,
                operation_id: held_by.map(|id| id.to_string()).unwrap_or_default(),
                error: failures.remove(resource.id.as_str()).unwrap_or_default(),
                ..item(
                    resource.kind().as_str(),
                    resource.id.as_str(),
                    resource.name.as_str(),
                )
            });
        }
    }
    for folder in accounts::folders::list(db, Some(id), None, PageRequest::ALL)
        .await?
        .items
    {
        remaining.push(item("folder", folder.id.as_str(), folder.name.as_str()));
    }
    remaining.push(item(
        "organization",
        id.as_str(),
        organization.name.as_str(),
    ));
    Ok(Offboarding {
        done: false,
        remaining,
    })
}

async fn resources_of(
    db: &impl trunkline_entities::Db,
    id: &OrganizationId,
    kinds: &[Kind],
) -> Result<Vec<StoredResource>> {
    let mut found = Vec::new();
    for kind in kinds {
        found.extend(resources::of_organizations(db, *kind, [id]).await?);
    }
    Ok(found)
}
