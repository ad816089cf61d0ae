//! A finished statement, written as raw SQL or made by the query builder, and the ways to run it.

use sea_orm::{
    DbBackend, FromQueryResult, QueryTrait, Statement, StatementBuilder, TryGetableMany,
    sea_query::{Expr, Query, SelectStatement},
};

use crate::{Db, Error, Result};

/// Makes an `Sql` from raw text, and binds the other arguments to `$1`, `$2` and so on.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::db::sql::Sql(sea_orm::Statement::from_sql_and_values(
            sea_orm::DbBackend::Postgres,
            $text,
            [$($value.into()),*],
        ))
    };
}

/// Works like `sql!`, but takes a query on an entity, and builds its text only once.
///
/// Building costs about as much as sending does, so the statements that every order runs use this.
/// The query takes its values through `expr::parameter`, and cannot see any local variable.
macro_rules! built_once {
    ($query:expr $(, $value:expr)* $(,)?) => {{
        static TEXT: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
            let built = $crate::db::sql::Sql::from_query($query).0;
            assert!(built.values.is_none_or(|values| values.0.is_empty()), "the query binds a value");
            built.sql
        });
        $crate::db::sql::sql!(TEXT.as_str() $(, $value)*)
    }};
}

pub(crate) use {built_once, sql};

pub(crate) struct Sql(pub Statement);

impl Sql {
    /// Builds a query on an entity.
    pub fn from_query(query: impl QueryTrait) -> Self {
        Self(query.build(DbBackend::Postgres))
    }

    /// Builds a statement of sea-query, the builder underneath sea-orm.
    pub fn from_statement(statement: &impl StatementBuilder) -> Self {
        Self(DbBackend::Postgres.build(statement))
    }

    /// Returns how many rows the statement changed or selected.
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

    /// Returns rows that have all the columns of an entity's model.
    pub async fn models<Model: FromQueryResult>(self, db: &impl Db) -> Result<Vec<Model>> {
        Ok(Model::find_by_statement(self.0).all(db).await?)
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

/// Whether the query has any row. Unlike sea-orm's `exists`, this stops at the first row.
pub(crate) async fn exists(
    db: &impl Db,
    query: impl QueryTrait<QueryStatement = SelectStatement>,
) -> Result<bool> {
    let select = Query::select()
        .expr(Expr::exists(query.into_query()))
        .take();
    Sql::from_statement(&select).one(db).await
}

/// Converts the items for use as a `text[]` parameter.
pub(crate) fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// Parses each of a column's values.
pub(crate) fn parsed<T: std::str::FromStr<Err = trunkline_domain::Invalid>>(
    texts: Vec<String>,
) -> Result<Vec<T>> {
    texts.iter().map(|text| Ok(text.parse()?)).collect()
}
