//! An operation's journal, which records how each step ended and which attempts failed.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trunkline_domain::{Time, id::OperationId};

use super::tables::{step, step_failure};
use crate::{Db, Result, Tx, Writes, db::prelude::*};

/// A failure's message is cut off after this many characters.
const MAX_MESSAGE_CHARS: i32 = 500;

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub state: StepOutcome,
    pub output: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum StepOutcome {
    Done,
    Failed,
    Cancelled,
}

/// All the attempts of a step that failed with the same message.
#[derive(Clone, Debug)]
pub struct Failure {
    pub step: String,
    pub message: String,
    pub count: i32,
    pub first_at: Time,
    pub last_at: Time,
}

pub fn record<'a>(
    entries: impl IntoIterator<Item = (&'a OperationId, &'a Entry)>,
) -> Result<Writes> {
    #[derive(Serialize)]
    struct Row<'a> {
        operation: &'a OperationId,
        #[serde(flatten)]
        entry: &'a Entry,
    }

    let to_row = |(operation, entry)| Row { operation, entry };
    let rows = Vec::from_iter(entries.into_iter().map(to_row));
    if rows.is_empty() {
        return Ok(Writes::default());
    }
    let insert = "
        INSERT INTO steps (operation_id, name, state, output)
        SELECT * FROM jsonb_to_recordset($1) AS entry (operation text, name text, state text, output jsonb)";
    Ok(sql!(insert, serde_json::to_value(rows)?).into_writes())
}

pub async fn record_failure(
    tx: &Tx,
    operation: &OperationId,
    step: &str,
    message: &str,
) -> Result<()> {
    use step_failure::{Column, Entity};

    let shortened = Func::cust("left").arg(message).arg(MAX_MESSAGE_CHARS);
    let values = [
        (Column::OperationId, operation.as_str().into()),
        (Column::Step, step.into()),
        (Column::Message, shortened.into()),
    ];
    let count_again = OnConflict::columns([Column::OperationId, Column::Step, Column::Message])
        .value(Column::Count, Column::Count.into_expr().add(1))
        .value(Column::LastAt, expr::now())
        .to_owned();
    let mut upsert = expr::insert(Entity, values);
    upsert.on_conflict(count_again);
    Sql::from_statement(&upsert).run(tx).await?;
    Ok(())
}

/// Returns the steps that have ended, in order, each with the time at which it ended.
pub async fn entries(db: &impl Db, operation: &OperationId) -> Result<Vec<(Entry, Time)>> {
    let rows = step::Entity::find()
        .filter(step::Column::OperationId.eq(operation.as_str()))
        .order_by_asc(step::Column::Seq)
        .all(db)
        .await?;
    let to_entry = |row: step::Model| {
        let entry = Entry {
            name: row.name,
            state: serde_json::from_value(Value::String(row.state))?,
            output: row.output,
        };
        Ok((entry, row.finished_at))
    };
    rows.into_iter().map(to_entry).collect()
}

/// Returns the operation's failures, with the most recent one last.
pub async fn failures(db: &impl Db, operation: &OperationId) -> Result<Vec<Failure>> {
    let rows = step_failure::Entity::find()
        .filter(step_failure::Column::OperationId.eq(operation.as_str()))
        .order_by_asc(step_failure::Column::LastAt)
        .all(db)
        .await?;
    let to_failure = |row: step_failure::Model| Failure {
        step: row.step,
        message: row.message,
        count: row.count,
        first_at: row.first_at,
        last_at: row.last_at,
    };
    Ok(rows.into_iter().map(to_failure).collect())
}
