//! Shows a customer's account: its folders, quotas, roles and tokens.

use serde::Serialize;
use trunkline_domain::{
    Reason, Refusal, Time,
    access::{Permission, Role, Scope, Target},
    id::{BindingId, FolderId, OrganizationId, Subject, TokenId},
};
use trunkline_entities::{
    accounts::{
        bindings, folders,
        subjects::{self, Owner},
        tokens,
    },
    db::page::PageRequest,
};
use trunkline_wire::admin::Quotas;

use crate::{Context, Result, accounts::quotas, visible};

#[derive(Serialize)]
pub struct Customer {
    id: OrganizationId,
    name: String,
    /// The folders that the caller may see.
    folders: Vec<FolderRow>,
    quotas: Quotas,
    /// The roles in the scopes that the caller administers.
    roles: Vec<RoleRow>,
    /// It is `None` unless the caller is an admin of the installation.
    tokens: Option<Vec<TokenRow>>,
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
    subject: Subject,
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
    if may(Permission::Administer) {
        let scope = Scope::Organization(organization.id.clone());
        roles.extend(roles_in(context, scope, None).await?);
    }
    for folder in folders.iter().filter(|folder| folder.may_administer) {
        let scope = Scope::Folder(folder.id.clone());
        roles.extend(roles_in(context, scope, Some(&folder.name)).await?);
    }
    let tokens = if context.may(Permission::Administer) {
        let tokens = tokens::of_organization(db, &organization.id).await?;
        Some(tokens.into_iter().map(token_row).collect())
    } else {
        None
    };
    Ok(Customer {
        name: organization.name.to_string(),
        folders,
        quotas: quotas::get(context, id).await?.message,
        roles,
        tokens,
        may_administer: may(Permission::Administer),
        may_set_quotas: may(Permission::Provision),
        id: organization.id,
    })
}

async fn roles_in(context: &Context, scope: Scope, folder: Option<&str>) -> Result<Vec<RoleRow>> {
    let page = bindings::list(context.db(), Some(&scope), None, PageRequest::ALL).await?;
    let row = |binding: bindings::Binding| RoleRow {
        id: binding.id,
        subject: binding.subject,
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
    }
}
