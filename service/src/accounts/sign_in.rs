//! Turns a token, or a session of the dashboard, into a caller's context.

use std::{sync::Arc, time::Duration};

use trunkline_domain::{Reason, Refusal, Time, id::PersonId, now, peering::Sealed};
use trunkline_entities::accounts::{
    Bearer, people,
    sessions::{self, Proof},
    tokens,
};
use trunkline_oidc::{Identity, PendingSignIn, Provider};

use crate::{Context, Result, Service};

/// How long a session of the dashboard lasts.
pub const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// How long someone may take to sign in at the identity provider.
pub const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Authenticates a bearer token, which is Trunkline's own or the identity provider's, and waits for the
/// request's turn.
pub async fn with_token(service: &Arc<Service>, secret: &str) -> Result<Context> {
    let secret = secret.trim();
    let bearer = match &service.settings.identity_provider {
        // Trunkline's own tokens have no dot, so they never depend on the provider.
        Some(provider) if secret.contains('.') => {
            let identity = provider.check_token(secret).await;
            person(
                service,
                identity.map_err(|error| refusal(error, "This token"))?,
            )
            .await?
            .1
        }
        _ => tokens::authenticate(service.store().db(), secret)
            .await?
            .ok_or_else(unknown_token)?,
    };
    Context::admit(service, bearer).await
}

/// Authenticates a session, and waits for the request's turn. Returns `None` once the session has
/// ended or its token is revoked.
pub async fn with_session(service: &Arc<Service>, secret: &str) -> Result<Option<Context>> {
    let Some(bearer) = sessions::authenticate(service.store().db(), secret).await? else {
        return Ok(None);
    };
    Ok(Some(Context::admit(service, bearer).await?))
}

/// Replaces the browser's earlier session, if it had one, and returns the new session's secret.
/// Returns `None` for a token that is unknown, expired or revoked.
pub async fn open_session(
    service: &Arc<Service>,
    token_secret: &str,
    earlier_session: &str,
) -> Result<Option<String>> {
    let bearer = tokens::authenticate(service.store().db(), token_secret.trim()).await?;
    let Some((token, bearer)) = bearer.and_then(|bearer| Some((bearer.token.clone()?, bearer)))
    else {
        return Ok(None);
    };
    let context = Context::admit(service, bearer).await?;
    replace_session(&context, earlier_session, Proof::Token(&token))
        .await
        .map(Some)
}

pub fn offers_single_sign_on(service: &Service) -> bool {
    provider(service).is_ok()
}

/// Returns the provider's address for the browser, and a sealed text that the browser must bring back.
/// That text also carries `next`.
pub async fn begin_single_sign_on(
    service: &Service,
    callback: &str,
    next: &str,
) -> Result<(String, String)> {
    let begun = provider(service)?.begin_sign_in(callback).await;
    let (address, pending) = begun.map_err(|error| refusal(error, "The sign-in"))?;
    let carried = serde_json::to_string(&(pending, next, now() + SIGN_IN_TIMEOUT))?;
    Ok((address, service.store().cipher().seal_text(&carried).0))
}

/// Replaces the browser's earlier session with one for the person who has signed in at the provider.
/// Returns the new session's secret, and `next`.
pub async fn finish_single_sign_on(
    service: &Arc<Service>,
    carried: &str,
    [state, code]: [&str; 2],
    earlier_session: &str,
) -> Result<(String, String)> {
    let opened = service
        .store()
        .cipher()
        .open_text(&Sealed(carried.to_owned()));
    let opened = opened
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok());
    let in_time =
        opened.filter(|(_, _, deadline): &(PendingSignIn, String, Time)| now() < *deadline);
    let (pending, next, _) = in_time.ok_or_else(|| {
        let message = "The sign-in took too long, or was begun in another browser. Sign in again.";
        Refusal::new(Reason::Unauthenticated, message)
    })?;
    let identity = provider(service)?
        .finish_sign_in(pending, state, code)
        .await;
    let (person, bearer) = person(
        service,
        identity.map_err(|error| refusal(error, "The sign-in"))?,
    )
    .await?;
    let context = Context::admit(service, bearer).await?;
    let proof = Proof::Person(&person, &context.groups);
    Ok((
        replace_session(&context, earlier_session, proof).await?,
        next,
    ))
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

async fn replace_session(context: &Context, earlier: &str, proof: Proof<'_>) -> Result<String> {
    sessions::close(context.db(), earlier).await?;
    Ok(sessions::open(context.db(), proof, SESSION_LIFETIME).await?)
}

async fn person(service: &Service, identity: Identity) -> Result<(PersonId, Bearer)> {
    let db = service.store().db();
    let id = people::find_or_create(db, &identity.issuer, &identity.sub, &identity.name).await?;
    // No role can have been granted to a group whose name is not valid.
    let groups = identity
        .groups
        .iter()
        .flat_map(|group| group.parse())
        .collect();
    let bearer = people::bearer(db, &id, groups).await?;
    Ok((id, bearer))
}

fn provider(service: &Service) -> Result<&Provider, Refusal> {
    let provider = service.settings.identity_provider.as_deref();
    let message = "This installation has no single sign-on. Use a token.";
    provider
        .filter(|provider| provider.offers_sign_in())
        .ok_or_else(|| Refusal::new(Reason::NotFound, message))
}

/// `what` begins the sentence.
fn refusal(error: trunkline_oidc::Error, what: &str) -> Refusal {
    match error {
        trunkline_oidc::Error::Unavailable => Refusal::new(
            Reason::Unavailable,
            "The identity provider does not answer as it should. Try again shortly, or use one of Trunkline's own tokens.",
        ),
        trunkline_oidc::Error::Refused(why) => Refusal::new(
            Reason::Unauthenticated,
            format!("{what} is not valid: {why}. Sign in again."),
        ),
    }
}
