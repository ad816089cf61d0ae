//! Reads and writes the one row of the `installation` table, which several areas share.

pub(crate) mod tables;

use sea_orm::TryGetable;

use self::tables::installation::{Column, Entity};
use crate::{Db, Result, db::prelude::*};

pub(crate) async fn get<T: TryGetable>(db: &impl Db, column: Column) -> Result<T> {
    Sql::from_query(Entity::find().select_only().column(column))
        .one(db)
        .await
}

pub(crate) async fn set(db: &impl Db, column: Column, value: impl Into<Expr>) -> Result<()> {
    Entity::update_many()
        .col_expr(column, value.into())
        .exec(db)
        .await?;
    Ok(())
}

/// Returns the stored key check. A new database has none, and first adopts `key_check`.
pub(crate) async fn adopt_key_check(db: &impl Db, key_check: &str) -> Result<String> {
    Entity::update_many()
        .col_expr(Column::KeyCheck, key_check.into())
        .filter(Column::KeyCheck.is_null())
        .exec(db)
        .await?;
    get(db, Column::KeyCheck).await
}
