//! Makes a restored database safe before it serves anyone.
//!
//! A backup cannot know which of its tokens were revoked after it was made, so none of them can be
//! trusted.

use serde_json::json;

use super::{
    COMMAND_LINE,
    audit::{self, Event},
    tables::{session, token},
};
use crate::{
    Db, Result, Tx,
    db::{maintenance, prelude::*},
    installation::{
        self,
        tables::installation::{Column, Entity},
    },
};

/// When this database was created or restored. A restore computes the materialized view afresh,
/// while it copies the installation's `known_origin`.
const ORIGIN: &str = "(SELECT created_at FROM database_origin)";

/// Whether the database came out of a dump, and `finish` has not run since. A restored copy of
/// Postgres's own files looks like the original, and is not noticed.
pub async fn is_unfinished(db: &impl Db) -> Result<bool> {
    let is_restored = Expr::cust(format!("known_origin IS DISTINCT FROM {ORIGIN}"));
    Sql::from_query(Entity::find().select_only().expr(is_restored))
        .one(db)
        .await
}

/// Marks the restore as finished. Unless `keep_tokens` is set, this revokes every token, which also
/// ends every session. Returns how many tokens it revoked.
pub async fn finish(tx: &Tx, keep_tokens: bool) -> Result<u64> {
    // On a live installation, revoking the tokens would only lock everyone out.
    maintenance::require_no_server(tx).await?;
    let revoked = if keep_tokens {
        0
    } else {
        session::Entity::delete_many().exec(tx).await?;
        token::Entity::update_many()
            .col_expr(token::Column::RevokedAt, expr::now())
            .filter(token::Column::RevokedAt.is_null())
            .exec(tx)
            .await?
            .rows_affected
    };
    // Readers may hold cursors from after the backup. New events must come after any of those.
    let skip_ahead =
        "UPDATE feeds SET last_position = greatest(last_position, extract(epoch FROM now()) * 1e6)
                      WHERE name = 'events'";
    sql!(skip_ahead).run(tx).await?;
    installation::set(tx, Column::KnownOrigin, Expr::cust(ORIGIN)).await?;
    let outcome = json!({"keptTokens": keep_tokens, "revokedTokens": revoked});
    let event =
        Event::new("installation.FinishRestore", "installation").changing(None, Some(outcome))?;
    audit::record(tx, &COMMAND_LINE.parse()?, event).await?;
    Ok(revoked)
}
