//! Creates, lists and revokes tokens. A token has all the roles of its subject, so an organization's
//! admin manages only those of its service accounts. Any other takes an admin of the installation.

use std::collections::BTreeMap;

use trunkline_domain::{
    Invalid, Reason, Refusal, Time,
    access::{Permission, Target},
    id::Subject,
};
use trunkline_entities::accounts::{audit::Event, bindings, service_accounts, subjects, tokens};
use trunkline_wire::admin::*;

use super::administration::{
    administered_organizations, commit_audited, read_subject_filter, require_an_admin_remains,
};
use crate::{
    Context, Result,
    paging::{list_of, page_request},
    request::{Parsed, or_not_found, parse_id},
    visible,
};

/// Lists the caller's own tokens, and those that it manages.
pub async fn list(context: &Context, params: &TokenListing) -> Result<TokenList> {
    let subject = read_subject_filter(&params.subject)?;
    let organization = match params.organization_id.as_str() {
        "" => None,
        id => Some(visible::organization(context, id).await?.id),
    };
    let filter = tokens::Filter {
        subject: subject.as_ref(),
        organization: organization.as_ref(),
        managed_by: administered_organizations(context).map(|ids| (&context.caller.subject, ids)),
    };
    let page = tokens::list(context.db(), filter, page_request(&params.paging)?).await?;
    let listed_subjects = page.items.iter().map(|token| &token.subject);
    let owners = subjects::organizations(context.db(), listed_subjects).await?;
    Ok(list_of(page, |token| show_with_owner(&token, &owners)))
}

/// Creates a token for a subject that the caller manages. The reply is the only place where the token's secret
/// ever appears.
pub async fn create(context: &Context, body: &Parsed<Token>) -> Result<Token> {
    let (request, mut faults) = body.parts()?;
    let subject = faults.require::<Subject>(
        "subject",
        &request.subject,
        "the person or program that the token is for",
    );
    let scope_event = match &subject {
        Some(subject) => require_manages(context, subject).await?,
        None if context.caller.may_somewhere(Permission::Administer) => Event::default(),
        None => context
            .require(Permission::Administer)
            .map(|()| Event::default())?,
    };
    if subject.as_ref().is_some_and(Subject::is_person) {
        let advice = "This person signs in at the identity provider, and a token would outlast its account there. \
                      Use a service account.";
        faults.add("subject", Reason::InvalidValue, advice);
    }
    let description = faults
        .parse("description", &request.description)
        .unwrap_or_default();
    let expires_at = faults
        .check("expiresAt", parse_expiry(&request.expires_at))
        .flatten();
    let subject = faults.finish(subject)?;
    let tx = context.store().begin().await?;
    let (token, secret) = tokens::create(&tx, &subject, &description, expires_at).await?;
    let shown = show_with_owner(&token, &subjects::organizations(&tx, [&subject]).await?);
    let event = Event {
        organization: scope_event.organization,
        ..Event::new("token.Create", &token.id)
    };
    commit_audited(context, tx, event, None, Some(&shown)).await?;
    Ok(Token { secret, ..shown })
}

/// Revokes one of the caller's own tokens, or one that it manages.
pub async fn revoke(context: &Context, id: &str) -> Result<Token> {
    let token = tokens::get(context.db(), &parse_id("token", id)?).await?;
    let before = or_not_found("token", id, token)?;
    let organization = service_accounts::organization_of(context.db(), &before.subject).await?;
    let target = organization
        .as_ref()
        .map_or(Target::Installation, Target::Organization);
    let may_revoke = before.subject == context.caller.subject
        || context.caller.may(Permission::Administer, target);
    or_not_found("token", id, may_revoke.then_some(()))?;
    let tx = context.store().begin().await?;
    let had_admin = bindings::an_admin_remains(&tx).await?;
    let after = show_token(&tokens::revoke(&tx, &before.id).await?);
    require_an_admin_remains(&tx, had_admin).await?;
    let event = Event {
        organization: organization.map(|id| id.to_string()),
        ..Event::new("token.Revoke", &before.id)
    };
    commit_audited(context, tx, event, Some(&show_token(&before)), Some(&after)).await?;
    Ok(after)
}

/// Requires the right to make a subject's tokens. Returns an audit event that is filed under a service
/// account's organization.
async fn require_manages(context: &Context, subject: &Subject) -> Result<Event> {
    match service_accounts::organization_of(context.db(), subject).await? {
        Some(id)
            if context
                .caller
                .may(Permission::Administer, Target::Organization(&id)) =>
        {
            Ok(Event::on_organization("", &id))
        }
        _ if context.may(Permission::Administer) => Ok(Event::default()),
        _ => {
            let message = "You make tokens only for the service accounts of an organization that you administer. \
                           Any other subject takes the admin role on the installation.";
            Err(Refusal::new(Reason::PermissionDenied, message).into())
        }
    }
}

/// Parses a token's expiry time, which must be in the future. Empty text means that the token never
/// expires.
fn parse_expiry(text: &str) -> Result<Option<Time>, Invalid> {
    match trunkline_domain::parse_time(text) {
        _ if text.is_empty() => Ok(None),
        Ok(time) if time > trunkline_domain::now() => Ok(Some(time)),
        _ => Err(Invalid::new(
            Reason::InvalidValue,
            "Give a time in the future, such as 2099-01-01T00:00:00Z.",
        )),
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
        last_used_at: token.last_used_at,
        ..Token::default()
    }
}

/// `owners` maps each subject to the organization that it belongs to.
fn show_with_owner(token: &tokens::Token, owners: &BTreeMap<String, String>) -> Token {
    Token {
        organization_id: owners
            .get(token.subject.as_str())
            .cloned()
            .unwrap_or_default(),
        ..show_token(token)
    }
}
