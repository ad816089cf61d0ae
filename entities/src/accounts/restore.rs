//! What a restored database needs before it serves anyone.
//!
//! A backup cannot know which of its tokens were revoked after it was made, so none of them can be trusted.

use serde_json::json;

use crate::{
    Db, Result, Tx,
    accounts::audit::{self, Event},
    db::sql::sql,
};

/// Whether the database came out of a dump, and `finish` has not run since. A restored copy of Postgres's own files
/// looks like the original, and is not noticed.
pub async fn is_unfinished(db: &impl Db) -> Result<bool> {
    sql!("SELECT known_origin IS DISTINCT FROM created_at FROM installation, database_origin")
        .one(db)
        .await
}

/// Revokes every token, and with it every session, unless `keep_tokens` is set. Returns how many it revoked.
pub async fn finish(tx: &Tx, keep_tokens: bool) -> Result<u64> {
    // On a live installation this would only lock everyone out.
    crate::db::rotation::require_no_server(tx).await?;
    let revoke = "UPDATE tokens SET revoked_at = now() WHERE revoked_at IS NULL";
    let revoked = if keep_tokens {
        0
    } else {
        sql!(revoke).run(tx).await?
    };
    sql!("UPDATE installation SET known_origin = (SELECT created_at FROM database_origin)")
        .run(tx)
        .await?;
    let outcome = json!({"keptTokens": keep_tokens, "revokedTokens": revoked});
    let event =
        Event::new("installation.FinishRestore", "installation").changing(None, Some(outcome))?;
    audit::record(tx, &super::COMMAND_LINE.parse()?, event).await?;
    Ok(revoked)
}
