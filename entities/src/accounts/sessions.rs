//! Sign-ins to the dashboard. A session lasts no longer than the token that opened it.

use std::time::Duration;

use trunkline_domain::{
    access::Caller,
    id::{TokenId, random_text},
};

use super::{
    tables::{
        session::{Column, Entity},
        token,
    },
    tokens::{hash, read_caller, with_grants},
};
use crate::{Db, Result, db::prelude::*};

/// Opens a session and returns its secret. The same statement deletes all expired sessions.
pub async fn open(db: &impl Db, token: &TokenId, lifetime: Duration) -> Result<String> {
    let secret = random_text(48);
    let delete_expired = Entity::delete_many().filter(Column::ExpiresAt.is_before(expr::now()));
    let values = [
        (Column::Hash, hash(&secret).into()),
        (Column::TokenId, token.as_str().into()),
        (Column::ExpiresAt, expr::from_now(lifetime)),
    ];
    let insert = Sql::from_statement(&expr::insert(Entity, values));
    Sql::from_query(delete_expired)
        .into_writes()
        .with(insert)
        .run(db)
        .await?;
    Ok(secret)
}

/// Returns the session's token and caller, or `None` unless both session and token are valid.
pub async fn authenticate(db: &impl Db, secret: &str) -> Result<Option<(TokenId, Caller)>> {
    let token_id = Entity::find_by_id(hash(secret))
        .select_only()
        .column(Column::TokenId)
        .filter(Column::ExpiresAt.is_after(expr::now()));
    let select = with_grants(token::Column::Id.into_expr().eq(token_id.into_query()));
    read_caller(db, Sql::from_query(select)).await
}

pub async fn close(db: &impl Db, secret: &str) -> Result<()> {
    Entity::delete_by_id(hash(secret)).exec(db).await?;
    Ok(())
}
