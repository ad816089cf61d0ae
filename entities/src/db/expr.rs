//! Postgres expressions that sea-orm's query builder lacks.
//!
//! The times here come from the database's clock, so servers whose own clocks differ still agree.

use std::time::Duration;

use sea_orm::{
    ColumnTrait, EntityTrait, ExprTrait,
    sea_query::{Expr, InsertStatement, OnConflict, Query},
};

/// The time at which the transaction began.
pub(crate) fn now() -> Expr {
    Expr::cust("now()")
}

/// The place of a value that `built_once!` binds later. The first is number 1.
pub(crate) fn parameter(number: u8) -> Expr {
    Expr::cust(format!("${number}"))
}

/// The actual time, which advances during a transaction.
pub(crate) fn clock_timestamp() -> Expr {
    Expr::cust("clock_timestamp()")
}

/// The time that lies `delay` after `now()`, or NULL if there is no delay.
pub(crate) fn from_now(delay: impl Into<Option<Duration>>) -> Expr {
    let seconds = delay.into().map(|delay| delay.as_secs_f64());
    Expr::cust_with_values("now() + make_interval(secs => $1)", [seconds])
}

/// The time that lies `age` before `now()`.
pub(crate) fn ago(age: Duration) -> Expr {
    Expr::cust_with_values("now() - make_interval(secs => $1)", [age.as_secs_f64()])
}

/// Yields one row for each item. The statement's text is the same for any number of items.
pub(crate) fn unnest(items: Vec<String>) -> Expr {
    Expr::cust_with_values("unnest($1)", [items])
}

/// `ON CONFLICT DO NOTHING`, for every constraint of the table.
pub(crate) fn skip_conflicts() -> OnConflict {
    OnConflict::new().do_nothing().to_owned()
}

/// Builds an insert whose values are expressions, which an `ActiveModel` cannot hold.
pub(crate) fn insert<E: EntityTrait>(
    entity: E,
    values: impl IntoIterator<Item = (E::Column, Expr)>,
) -> InsertStatement {
    insert_if(entity, values, None)
}

/// Like `insert`, but the statement inserts nothing if there is a condition and it is false.
pub(crate) fn insert_if<E: EntityTrait>(
    entity: E,
    values: impl IntoIterator<Item = (E::Column, Expr)>,
    condition: Option<Expr>,
) -> InsertStatement {
    let (columns, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
    let row = Query::select()
        .exprs(values)
        .and_where_option(condition)
        .take();
    let mut insert = Query::insert();
    insert
        .into_table(entity)
        .columns(columns)
        .select_from(row)
        .expect("each column comes with one value");
    insert
}

/// More conditions on a column.
pub(crate) trait ColumnExt: ColumnTrait {
    /// Binds the items as one array. `is_in` would write a different statement for each length,
    /// which defeats the cache of prepared statements.
    ///
    /// A single item gets a plain `=`, because Postgres plans `= ANY($1)` afresh each time.
    fn is_one_of(self, items: Vec<String>) -> Expr {
        match &items[..] {
            [item] => ColumnTrait::eq(&self, item),
            _ => self.eq_any(items),
        }
    }

    fn eq_parameter(self, number: u8) -> Expr {
        self.into_expr().eq(parameter(number))
    }

    /// Writes the value into the statement's text instead of binding it. Only then can a cached
    /// plan use a partial index, or the statistics of that value.
    fn eq_literal(self, value: &'static str) -> Expr {
        self.into_expr().eq(Expr::Constant(value.into()))
    }

    fn is_before(self, time: Expr) -> Expr {
        self.into_expr().lt(time)
    }

    fn is_at_or_before(self, time: Expr) -> Expr {
        self.into_expr().lte(time)
    }

    fn is_after(self, time: Expr) -> Expr {
        self.into_expr().gt(time)
    }

    fn eq_column(self, other: impl ColumnTrait) -> Expr {
        self.into_expr().eq(other.into_expr())
    }
}

impl<C: ColumnTrait> ColumnExt for C {}
