//! The dashboard's sign-ins. One lasts no longer than its token does.

use std::time::Duration;

use trunkline_domain::{
    access::Caller,
    id::{TokenId, random_text},
};

use super::tokens::{bearer, hash, select_bearer};
use crate::{Db, Result, db::sql::sql};

/// Returns the session's secret.
pub async fn open(db: &impl Db, token: &TokenId, lifetime: Duration) -> Result<String> {
    let secret = random_text(48);
    let insert = "WITH ended AS (DELETE FROM sessions WHERE expires_at < now())
                  INSERT INTO sessions VALUES ($1, $2, now() + make_interval(secs => $3))";
    sql!(
        insert,
        hash(&secret),
        token.as_str(),
        lifetime.as_secs_f64()
    )
    .run(db)
    .await?;
    Ok(secret)
}

pub async fn authenticate(db: &impl Db, secret: &str) -> Result<Option<(TokenId, Caller)>> {
    let select = select_bearer!(
        "id = (SELECT token_id FROM sessions s WHERE s.hash = $1 AND s.expires_at > now())"
    );
    bearer(db, select, secret).await
}

pub async fn close(db: &impl Db, secret: &str) -> Result<()> {
    sql!("DELETE FROM sessions WHERE hash = $1", hash(secret))
        .run(db)
        .await
        .map(drop)
}
