//! Turns a token, or a session of the dashboard, into a caller's context.

use std::{sync::Arc, time::Duration};

use trunkline_domain::{Reason, Refusal};
use trunkline_entities::accounts::{sessions, tokens};

use crate::{Context, Result, Service};

/// How long a session of the dashboard lasts.
pub const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// Authenticates a bearer token, and waits for the request's turn.
pub async fn with_token(service: &Arc<Service>, secret: &str) -> Result<Context> {
    let known = tokens::authenticate(service.store().db(), secret.trim()).await?;
    let (token, caller) = known.ok_or_else(unknown_token)?;
    Context::admit(service, &token, caller).await
}

/// Authenticates a session, and waits for the request's turn. Returns `None` once the session has
/// ended or its token is revoked.
pub async fn with_session(service: &Arc<Service>, secret: &str) -> Result<Option<Context>> {
    let Some((token, caller)) = sessions::authenticate(service.store().db(), secret).await? else {
        return Ok(None);
    };
    Ok(Some(Context::admit(service, &token, caller).await?))
}

/// Replaces the browser's earlier session, if it had one, and returns the new session's secret.
/// Returns `None` for a token that is unknown, expired or revoked.
pub async fn open_session(
    service: &Arc<Service>,
    token_secret: &str,
    earlier_session: &str,
) -> Result<Option<String>> {
    let db = service.store().db();
    let Some((token, caller)) = tokens::authenticate(db, token_secret.trim()).await? else {
        return Ok(None);
    };
    let _admitted = Context::admit(service, &token, caller).await?;
    sessions::close(db, earlier_session).await?;
    Ok(Some(sessions::open(db, &token, SESSION_LIFETIME).await?))
}

pub async fn close_session(context: &Context, secret: &str) -> Result<()> {
    Ok(sessions::close(context.db(), secret).await?)
}

/// Returns the token that the session's forms carry, which another site cannot know.
pub fn csrf_token(context: &Context, session_secret: &str) -> String {
    context
        .store()
        .cipher()
        .digest(format!("csrf {session_secret}").as_bytes())
}

/// Says whether `sent` is the session's CSRF token.
pub fn is_csrf_token(context: &Context, session_secret: &str, sent: &str) -> bool {
    // Both values are hashed once more, so that the comparison's timing reveals nothing about the
    // token.
    let digest = |text: &str| context.store().cipher().digest(text.as_bytes());
    digest(sent) == digest(&csrf_token(context, session_secret))
}

pub fn unknown_token() -> Refusal {
    Refusal::new(
        Reason::Unauthenticated,
        "This token is unknown, expired or revoked. Ask an admin for a new one.",
    )
}
