//! Tokens and role bindings. A token has all the roles of its subject, so only the installation's admins make tokens.

use std::collections::BTreeMap;

use trunkline_domain::{
    Faults, Invalid, Reason, Refusal, Time,
    access::{self, Grant, Permission, Role},
    id::Subject,
};
use trunkline_entities::{
    accounts::{
        audit::Event,
        bindings::{self, Granted, Granter},
        subjects, tokens,
    },
    db::page::PageRequest,
};
use trunkline_wire::{admin::*, resource::Empty};

use super::scopes::{self, commit, keep_an_admin};
use crate::{
    Context, Result,
    paging::{list_of, page_request},
    request::{Parsed, found, parse_id},
};

/// Say who the caller is, and its roles.
pub async fn me(context: &Context) -> Result<Identity> {
    let page = bindings::list(
        context.db(),
        None,
        Some(&context.caller.subject),
        PageRequest {
            size: 1000,
            after: None,
        },
    )
    .await?;
    Ok(Identity {
        subject: context.caller.subject.to_string(),
        role_bindings: page.items.iter().map(show_binding).collect(),
    })
}

/// List tokens.
///
/// An admin of the installation sees all, and anyone else its own.
pub async fn list_tokens(context: &Context, params: &TokenListing) -> Result<TokenList> {
    let asked = subject_filter(&params.subject)?;
    let subject = if context.require(Permission::Administer).is_ok() {
        asked
    } else {
        Some(context.caller.subject.clone())
    };
    let page = tokens::list(
        context.db(),
        subject.as_ref(),
        page_request(&params.paging)?,
    )
    .await?;
    let owners =
        subjects::organizations(context.db(), page.items.iter().map(|token| &token.subject))
            .await?;
    Ok(list_of(page, |token| with_owner(&token, &owners)))
}

/// Create a token.
///
/// The reply has its secret, which cannot be had again.
pub async fn create_token(context: &Context, body: &Parsed<Token>) -> Result<Token> {
    context.require(Permission::Administer)?;
    let (request, mut faults) = body.parts()?;
    let subject = faults.require(
        "subject",
        &request.subject,
        "the person or program that the token is for",
    );
    let description = faults
        .parse("description", &request.description)
        .unwrap_or_default();
    let expires_at = faults
        .check("expiresAt", expiry(&request.expires_at))
        .flatten();
    let subject = faults.finish(subject)?;
    let tx = context.store().begin().await?;
    let (token, secret) = tokens::create(&tx, &subject, &description, expires_at).await?;
    let shown = with_owner(&token, &subjects::organizations(&tx, [&subject]).await?);
    commit(
        context,
        tx,
        Event::new("token.Create", &token.id),
        [None, Some(&shown)],
        Token {
            secret,
            ..shown.clone()
        },
    )
    .await
}

/// Revoke a token.
///
/// Anyone may revoke its own.
pub async fn revoke_token(context: &Context, id: &str) -> Result<Token> {
    let may = |token: &tokens::Token| {
        token.subject == context.caller.subject || context.require(Permission::Administer).is_ok()
    };
    let before = found(
        "token",
        id,
        tokens::get(context.db(), &parse_id("token", id)?)
            .await?
            .filter(may),
    )?;
    let tx = context.store().begin().await?;
    let had_admin = bindings::an_admin_remains(&tx).await?;
    let after = show_token(&tokens::revoke(&tx, &before.id).await?);
    keep_an_admin(&tx, had_admin).await?;
    commit(
        context,
        tx,
        Event::new("token.Revoke", &before.id),
        [Some(&show_token(&before)), Some(&after)],
        after.clone(),
    )
    .await
}

/// List the role bindings in a scope.
///
/// Without a scope, an admin of the installation sees all.
pub async fn list_bindings(context: &Context, params: &BindingListing) -> Result<RoleBindingList> {
    let mut faults = Faults::default();
    let scope = (params.scope != Scope::default())
        .then(|| read_scope(&params.scope, &mut faults))
        .flatten();
    faults.into_result()?;
    scopes::administer(
        context,
        scope.as_ref().unwrap_or(&access::Scope::Installation),
    )
    .await?;
    let subject = subject_filter(&params.subject)?;
    let page = page_request(&params.paging)?;
    Ok(list_of(
        bindings::list(context.db(), scope.as_ref(), subject.as_ref(), page).await?,
        |binding| show_binding(&binding),
    ))
}

/// Grant a role.
///
/// An admin grants viewer, editor, admin and secretViewer within its own scope. The staff and machine roles are for
/// an admin of the installation to grant. A subject belongs to the organization that first grants it a role, and only
/// an admin of the installation may give it a role in another.
pub async fn create_binding(context: &Context, body: &Parsed<RoleBinding>) -> Result<RoleBinding> {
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
    if grant.as_ref().is_some_and(|grant| !grant.is_sensible()) {
        let advice = "Grant netinfra and monapp on the installation, agent there or on a cluster, and the others on anything but a cluster.";
        faults.add(
            "role",
            Reason::InvalidValue,
            format!("This role means nothing in this scope. {advice}"),
        );
    }
    let (subject, grant) = faults.finish(subject.zip(grant))?;
    let event = may_grant(context, "roleBinding.Create", &subject, &grant).await?;
    let tx = context.store().begin().await?;
    let granter = if context.require(Permission::Administer).is_ok() {
        Granter::Installation
    } else {
        Granter::Tenant
    };
    let Granted {
        binding,
        revoked_tokens,
    } = bindings::grant(&tx, &subject, &grant, granter).await?;
    scopes::record_revocations(context, &tx, &revoked_tokens).await?;
    let shown = show_binding(&binding);
    commit(context, tx, event, [None, Some(&shown)], shown.clone()).await
}

/// Take a role away.
pub async fn delete_binding(context: &Context, id: &str) -> Result<Empty> {
    let binding = found(
        "role binding",
        id,
        bindings::get(context.db(), &parse_id("role binding", id)?).await?,
    )?;
    // Only a scope's admins may list its bindings, so for others this one does not exist.
    if context.require(Permission::Administer).is_err()
        && scopes::administer(context, &binding.grant.scope)
            .await
            .is_err()
    {
        return Err(Refusal::not_found("role binding", id).into());
    }
    let event = may_grant(
        context,
        "roleBinding.Delete",
        &binding.subject,
        &binding.grant,
    )
    .await?;
    let tx = context.store().begin().await?;
    let had_admin = bindings::an_admin_remains(&tx).await?;
    bindings::delete(&tx, &binding.id).await?;
    keep_an_admin(&tx, had_admin).await?;
    commit(
        context,
        tx,
        event,
        [Some(&show_binding(&binding)), None],
        Empty {},
    )
    .await
}

async fn may_grant(
    context: &Context,
    action: &str,
    subject: &Subject,
    grant: &Grant,
) -> Result<Event> {
    let filed = scopes::administer(context, &grant.scope).await?;
    if !matches!(
        grant.role,
        Role::Viewer | Role::Editor | Role::Admin | Role::SecretViewer
    ) {
        context.require(Permission::Administer)?;
    }
    Ok(Event {
        action: action.to_owned(),
        target: subject.to_string(),
        ..filed
    })
}

fn expiry(text: &str) -> Result<Option<Time>, Invalid> {
    match text.parse::<Time>() {
        _ if text.is_empty() => Ok(None),
        Ok(time) if time > trunkline_domain::now() && text.as_bytes().get(4) == Some(&b'-') => {
            Ok(Some(time))
        }
        _ => Err(Invalid::new(
            Reason::InvalidValue,
            "Give a time in the future, such as 2099-01-01T00:00:00Z.",
        )),
    }
}

fn subject_filter(text: &str) -> Result<Option<Subject>> {
    let mut faults = Faults::default();
    let subject = if text.is_empty() {
        Some(None)
    } else {
        faults.parse("subject", text).map(Some)
    };
    Ok(faults.finish(subject)?)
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

fn show_token(token: &tokens::Token) -> Token {
    Token {
        id: token.id.to_string(),
        subject: token.subject.to_string(),
        description: token.description.to_string(),
        expires_at: token
            .expires_at
            .map(|time| format!("{time:?}"))
            .unwrap_or_default(),
        created_at: Some(token.created_at),
        revoked_at: token.revoked_at,
        ..Token::default()
    }
}

fn with_owner(token: &tokens::Token, owners: &BTreeMap<String, String>) -> Token {
    Token {
        organization_id: owners
            .get(token.subject.as_str())
            .cloned()
            .unwrap_or_default(),
        ..show_token(token)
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
