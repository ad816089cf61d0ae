//! Creates, lists and deletes service accounts, which needs `Administer` on their organization.

use trunkline_domain::access::{Permission, Scope};
use trunkline_entities::accounts::{audit::Event, service_accounts, subjects};
use trunkline_wire::{admin::*, resource::Empty};

use super::administration::{
    administered_organizations, commit_audited, lock_organization, read_name, record_revocations,
    require_admin_of,
};
use crate::{
    Context, Result,
    paging::{list_of, page_request},
    request::{Parsed, or_not_found, parse_id},
};

const NOUN: &str = "service account";

pub async fn list(context: &Context, params: &ServiceAccountListing) -> Result<ServiceAccountList> {
    let mut organizations = administered_organizations(context);
    if !params.organization_id.is_empty() {
        let id = parse_id("organization", &params.organization_id)?;
        require_admin_of(context, &Scope::Organization(id)).await?;
        organizations = Some(vec![params.organization_id.parse()?]);
    }
    let page =
        service_accounts::list(context.db(), organizations, page_request(&params.paging)?).await?;
    Ok(list_of(page, |account| show(&account)))
}

pub async fn get(context: &Context, id: &str) -> Result<ServiceAccount> {
    Ok(show(&administered(context, id).await?))
}

/// The new account has no role and no token.
pub async fn create(context: &Context, body: &Parsed<ServiceAccount>) -> Result<ServiceAccount> {
    let (request, mut faults) = body.parts()?;
    if request.organization_id.is_empty() {
        faults.missing("organizationId", "the id of an organization");
    }
    let description = faults
        .parse("description", &request.description)
        .unwrap_or_default();
    let name = read_name(&request.name, faults)?;
    let (tx, organization) =
        lock_organization(context, &request.organization_id, Permission::Administer).await?;
    let account = service_accounts::create(&tx, &organization.id, &name, &description).await?;
    let shown = show(&account);
    commit_audited(
        context,
        tx,
        event("serviceAccount.Create", &account),
        None,
        Some(&shown),
    )
    .await?;
    Ok(shown)
}

/// The account loses its roles, and its tokens are revoked.
pub async fn delete(context: &Context, id: &str) -> Result<Empty> {
    let account = administered(context, id).await?;
    let tx = context.store().begin().await?;
    let revoked_tokens = subjects::release(&tx, &account.subject).await?;
    record_revocations(context, &tx, &revoked_tokens).await?;
    commit_audited(
        context,
        tx,
        event("serviceAccount.Delete", &account),
        Some(&show(&account)),
        None,
    )
    .await?;
    Ok(Empty {})
}

async fn administered(context: &Context, id: &str) -> Result<service_accounts::ServiceAccount> {
    let account = service_accounts::get(context.db(), &parse_id(NOUN, id)?).await?;
    let organizations = administered_organizations(context);
    let account = account
        .filter(|account| organizations.is_none_or(|ids| ids.contains(&account.organization)));
    or_not_found(NOUN, id, account)
}

fn event(action: &str, account: &service_accounts::ServiceAccount) -> Event {
    Event {
        target: account.id.to_string(),
        ..Event::on_organization(action, &account.organization)
    }
}

pub(crate) fn show(account: &service_accounts::ServiceAccount) -> ServiceAccount {
    ServiceAccount {
        id: account.id.to_string(),
        organization_id: account.organization.to_string(),
        name: account.name.to_string(),
        description: account.description.to_string(),
        subject: account.subject.to_string(),
        created_at: Some(account.created_at),
    }
}
