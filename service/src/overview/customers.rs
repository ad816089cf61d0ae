//! Shows a customer's account: its folders, quotas, roles, service accounts and tokens.

use serde::Serialize;
use trunkline_domain::{
    Reason, Refusal, Time,
    access::{Holder, Permission, Role, Scope, Target},
    id::{BindingId, FolderId, OrganizationId, Subject, TokenId},
};
use trunkline_entities::{
    accounts::{
        bindings,
        deleted::{self, Account},
        folders, service_accounts,
        subjects::{self, Owner},
        tokens,
    },
    db::page::PageRequest,
};
use trunkline_wire::admin::{Organization, Quotas, ServiceAccount};

use crate::{
    Context, Result,
    accounts::{self, quotas},
    visible,
};

#[derive(Serialize)]
pub struct Customer {
    id: OrganizationId,
    name: String,
    /// The folders that the caller may see.
    folders: Vec<FolderRow>,
    quotas: Quotas,
    /// The roles in the scopes that the caller administers.
    roles: Vec<RoleRow>,
    /// These are empty unless the caller administers the whole organization.
    service_accounts: Vec<ServiceAccount>,
    /// Those that the caller manages.
    tokens: Vec<TokenRow>,
    offboarding_since: Option<Time>,
    /// Whether the caller administers the whole organization.
    may_administer: bool,
    may_set_quotas: bool,
}

#[derive(Serialize)]
struct FolderRow {
    id: FolderId,
    name: String,
    may_administer: bool,
}

#[derive(Serialize)]
struct RoleRow {
    id: BindingId,
    /// A subject, or the words for a group.
    holder: String,
    role: Role,
    /// The folder's name, or `None` for a role in the whole organization.
    folder: Option<String>,
}

#[derive(Serialize)]
struct TokenRow {
    id: TokenId,
    subject: Subject,
    description: String,
    /// `active`, `expired` or `revoked`.
    state: &'static str,
    created_at: Time,
    expires_at: Option<Time>,
    last_used_at: Option<Time>,
}

/// The subjects that a form on a customer's page may name.
#[derive(Clone, Copy, PartialEq)]
pub enum AllowedSubjects {
    Own,
    OwnOrNew,
}

/// Refuses a subject of staff or of another customer. The API lets an admin of the installation name
/// one on purpose, but on a customer's page it is a slip that hands that customer a stranger's roles.
pub async fn require_own_subject(
    context: &Context,
    organization: &str,
    subject: &str,
    allowed: AllowedSubjects,
) -> Result<()> {
    let organization = visible::organization(context, organization).await?.id;
    // The API itself refuses a malformed name, and keeps a tenant's admin to its own subjects.
    let Some(subject) = subject
        .parse()
        .ok()
        .filter(|_| context.may(Permission::Administer))
    else {
        return Ok(());
    };
    let advice = match subjects::owner(context.db(), &subject).await? {
        Owner::Organization(owner) if owner == organization => return Ok(()),
        Owner::Nobody if allowed == AllowedSubjects::OwnOrNew => return Ok(()),
        Owner::Nobody => format!("{subject} has no role. Grant it a role first."),
        Owner::Organization(_) | Owner::Installation => format!(
            "{subject} is in use, and does not belong to this customer. Choose another name."
        ),
    };
    Err(Refusal::field("subject", Reason::SubjectTaken, advice).into())
}

/// Returns the account of an organization that the caller may see.
pub async fn get(context: &Context, id: &str) -> Result<Customer> {
    let db = context.db();
    let organization = visible::organization(context, id).await?;
    let may = |permission| {
        let target = Target::Organization(&organization.id);
        context.caller.may(permission, target)
    };
    let visible_folders = visible::folders(context, "").await?;
    let page = folders::list(
        db,
        Some(&organization.id),
        visible_folders,
        PageRequest::ALL,
    )
    .await?;
    let folder_row = |folder: &folders::Folder| FolderRow {
        id: folder.id.clone(),
        name: folder.name.to_string(),
        may_administer: context.caller.may(Permission::Administer, folder.target()),
    };
    let folders: Vec<_> = page.items.iter().map(folder_row).collect();

    let mut roles = Vec::new();
    let mut own_accounts = Vec::new();
    let mut tokens = Vec::new();
    if may(Permission::Administer) {
        own_accounts =
            service_accounts::list(db, Some(vec![organization.id.clone()]), PageRequest::ALL)
                .await?
                .items;
        tokens = tokens::of_organization(db, &organization.id).await?;
        let scope = Scope::Organization(organization.id.clone());
        roles.extend(roles_in(context, scope, None).await?);
    }
    for folder in folders.iter().filter(|folder| folder.may_administer) {
        let scope = Scope::Folder(folder.id.clone());
        roles.extend(roles_in(context, scope, Some(&folder.name)).await?);
    }
    if !context.may(Permission::Administer) {
        tokens.retain(|token| {
            own_accounts
                .iter()
                .any(|account| account.subject == token.subject)
        });
    }
    Ok(Customer {
        name: organization.name.to_string(),
        folders,
        quotas: quotas::get(context, id).await?.message,
        roles,
        service_accounts: own_accounts
            .iter()
            .map(accounts::service_accounts::show)
            .collect(),
        tokens: tokens.into_iter().map(token_row).collect(),
        offboarding_since: organization.offboarding_since,
        may_administer: may(Permission::Administer),
        may_set_quotas: may(Permission::Provision),
        id: organization.id,
    })
}

/// Returns an organization as it was when it was deleted. Only staff find any.
pub async fn find_deleted(context: &Context, id: &str) -> Result<Option<Organization>> {
    let Some(id) = id.parse().ok().filter(|_| context.may(Permission::View)) else {
        return Ok(None);
    };
    let found = deleted::list(
        context.db(),
        Account::Organization,
        Some(vec![id]),
        PageRequest::ALL,
    );
    Ok(found.await?.items.pop())
}

async fn roles_in(context: &Context, scope: Scope, folder: Option<&str>) -> Result<Vec<RoleRow>> {
    let page = bindings::list(context.db(), Some(&scope), None, PageRequest::ALL).await?;
    let row = |binding: bindings::Binding| RoleRow {
        id: binding.id,
        holder: match binding.holder {
            Holder::Subject(subject) => subject.to_string(),
            Holder::Group(group) => format!("the group {group}"),
        },
        role: binding.grant.role,
        folder: folder.map(str::to_owned),
    };
    Ok(page.items.into_iter().map(row).collect())
}

fn token_row(token: tokens::Token) -> TokenRow {
    let state = match (token.revoked_at, token.expires_at) {
        (Some(_), _) => "revoked",
        (_, Some(expiry)) if expiry <= trunkline_domain::now() => "expired",
        _ => "active",
    };
    TokenRow {
        id: token.id,
        subject: token.subject,
        description: token.description.to_string(),
        state,
        created_at: token.created_at,
        expires_at: token.expires_at,
        last_used_at: token.last_used_at,
    }
}
