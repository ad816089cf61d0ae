//! Plain SQL, for the statements that the query builder would only obscure. Values are always bound.

use sea_orm::{Statement, TryGetableMany};

use crate::{Db, Error, Result};

macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::db::sql::Sql(sea_orm::Statement::from_sql_and_values(sea_orm::DbBackend::Postgres, $text, [$($value.into()),*]))
    };
}

pub(crate) use sql;

pub(crate) struct Sql(pub Statement);

impl Sql {
    /// `text` compares with `ANY($1)`. Postgres plans that afresh each time, so a single item gets a plain `=`.
    pub fn among(text: &str, items: Vec<String>) -> Self {
        match &items[..] {
            [item] => sql!(text.replace("ANY($1)", "$1"), item),
            _ => sql!(text, items),
        }
    }

    /// Returns how many rows it touched.
    pub async fn run(self, db: &impl Db) -> Result<u64> {
        Ok(db.execute_raw(self.0).await?.rows_affected())
    }

    pub async fn all<T: TryGetableMany>(self, db: &impl Db) -> Result<Vec<T>> {
        db.query_all_raw(self.0)
            .await?
            .iter()
            .map(|row| Ok(row.try_get_many_by_index()?))
            .collect()
    }

    pub async fn optional<T: TryGetableMany>(self, db: &impl Db) -> Result<Option<T>> {
        Ok(db
            .query_one_raw(self.0)
            .await?
            .map(|row| row.try_get_many_by_index())
            .transpose()?)
    }

    pub async fn one<T: TryGetableMany>(self, db: &impl Db) -> Result<T> {
        self.optional(db)
            .await?
            .ok_or_else(|| Error::internal("a statement that always gives a row gave none"))
    }
}

/// A `text[]` parameter.
pub(crate) fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// Parses each of a column's values.
pub(crate) fn parsed<T: std::str::FromStr<Err = trunkline_domain::Invalid>>(
    texts: Vec<String>,
) -> Result<Vec<T>> {
    texts.iter().map(|text| Ok(text.parse()?)).collect()
}
