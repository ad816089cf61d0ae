//! Creates, lists and revokes tokens. A token has all the roles of its subject, so only an admin of
//! the installation may create one.

use std::collections::BTreeMap;

use trunkline_domain::{Invalid, Reason, Time, access::Permission};
use trunkline_entities::accounts::{audit::Event, bindings, subjects, tokens};
use trunkline_wire::admin::*;

use super::administration::{commit_audited, read_subject_filter, require_an_admin_remains};
use crate::{
    Context, Result,
    paging::{list_of, page_request},
    request::{Parsed, or_not_found, parse_id},
};

/// Lists tokens. An admin of the installation sees all of them, and any other caller sees its own.
pub async fn list(context: &Context, params: &TokenListing) -> Result<TokenList> {
    let requested = read_subject_filter(&params.subject)?;
    let subject = if context.may(Permission::Administer) {
        requested
    } else {
        Some(context.caller.subject.clone())
    };
    let page = page_request(&params.paging)?;
    let page = tokens::list(context.db(), subject.as_ref(), page).await?;
    let listed_subjects = page.items.iter().map(|token| &token.subject);
    let owners = subjects::organizations(context.db(), listed_subjects).await?;
    Ok(list_of(page, |token| show_with_owner(&token, &owners)))
}

/// Creates a token, which needs `Administer`. The reply is the only place where the token's secret
/// ever appears.
pub async fn create(context: &Context, body: &Parsed<Token>) -> Result<Token> {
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
        .check("expiresAt", parse_expiry(&request.expires_at))
        .flatten();
    let subject = faults.finish(subject)?;
    let tx = context.store().begin().await?;
    let (token, secret) = tokens::create(&tx, &subject, &description, expires_at).await?;
    let shown = show_with_owner(&token, &subjects::organizations(&tx, [&subject]).await?);
    let event = Event::new("token.Create", &token.id);
    commit_audited(context, tx, event, None, Some(&shown)).await?;
    Ok(Token { secret, ..shown })
}

/// Revokes one of the caller's own tokens. An admin of the installation may revoke any token.
pub async fn revoke(context: &Context, id: &str) -> Result<Token> {
    let may_revoke = |token: &tokens::Token| {
        token.subject == context.caller.subject || context.may(Permission::Administer)
    };
    let token = tokens::get(context.db(), &parse_id("token", id)?).await?;
    let before = or_not_found("token", id, token.filter(may_revoke))?;
    let tx = context.store().begin().await?;
    let had_admin = bindings::an_admin_remains(&tx).await?;
    let after = show_token(&tokens::revoke(&tx, &before.id).await?);
    require_an_admin_remains(&tx, had_admin).await?;
    let event = Event::new("token.Revoke", &before.id);
    commit_audited(context, tx, event, Some(&show_token(&before)), Some(&after)).await?;
    Ok(after)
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
