//! Combines writes into one statement, because a round trip to Postgres costs about as much as a
//! small write does.

use sea_orm::{DbBackend, Statement, Value};

use crate::{
    Db, Result,
    db::sql::{Sql, sql},
};

/// Writes that have not been sent yet.
///
/// They run as the common table expressions of one statement. So no write sees another's effect,
/// no two may touch the same row, and the order of their locks is not defined.
#[must_use]
#[derive(Default)]
pub struct Writes {
    expressions: Vec<String>,
    values: Vec<Value>,
}

impl Writes {
    pub fn and(mut self, more: Self) -> Self {
        let shift = self.values.len();
        self.expressions
            .extend(more.expressions.iter().map(|text| renumbered(text, shift)));
        self.values.extend(more.values);
        self
    }

    pub async fn run(self, db: &impl Db) -> Result<()> {
        if !self.expressions.is_empty() {
            self.with(sql!("SELECT")).run(db).await?;
        }
        Ok(())
    }

    /// Returns one statement that performs the writes and gives the result of `main`.
    /// `main` must have no `WITH` of its own.
    pub(crate) fn with(self, main: Sql) -> Sql {
        if self.expressions.is_empty() {
            return main;
        }
        let mut all = self.and(main.into_writes());
        let main = all.expressions.pop().unwrap_or_default();
        let named = |(index, text): (usize, &String)| match text.trim_start().strip_prefix("WITH ")
        {
            Some(list) => list.to_owned(),
            None => format!("write{index} AS ({text})"),
        };
        let list: Vec<_> = all.expressions.iter().enumerate().map(named).collect();
        Sql(Statement::from_sql_and_values(
            DbBackend::Postgres,
            format!("WITH {} {main}", list.join(", ")),
            all.values,
        ))
    }
}

impl Sql {
    /// The text must be either one statement without `WITH`, or `WITH` followed only by common
    /// table expressions. No expression may have a table's name, which it would hide from the
    /// other writes.
    pub fn into_writes(self) -> Writes {
        Writes {
            expressions: vec![self.0.sql],
            values: self.0.values.map(|values| values.0).unwrap_or_default(),
        }
    }
}

/// Adds `shift` to each parameter's number. Every `$` in the text must begin a parameter.
fn renumbered(text: &str, shift: usize) -> String {
    let mut parts = text.split('$');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |result, part| {
        let digits = part
            .find(|c: char| !c.is_ascii_digit())
            .unwrap_or(part.len());
        let (number, rest) = part.split_at(digits);
        let shifted = number.parse::<usize>().unwrap_or_default() + shift;
        result + "$" + &shifted.to_string() + rest
    })
}

#[cfg(test)]
mod tests {
    use crate::db::sql::sql;

    #[test]
    fn each_part_keeps_its_own_parameters() {
        let first = sql!("DELETE FROM a WHERE x IN ($1, $2)", 1, 2).into_writes();
        let second = sql!(
            "WITH old AS (SELECT $1), gone AS (DELETE FROM b WHERE y = $1)",
            3
        )
        .into_writes();
        let whole = first
            .and(second)
            .with(sql!("SELECT $1::int", 4))
            .0
            .to_string();
        let expected = "WITH write0 AS (DELETE FROM a WHERE x IN (1, 2)), old AS (SELECT 3), \
                        gone AS (DELETE FROM b WHERE y = 3) SELECT 4::int";
        assert_eq!(whole, expected);
    }
}
