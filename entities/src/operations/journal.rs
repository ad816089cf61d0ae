//! What became of each step of an operation.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trunkline_domain::{Time, id::OperationId};

use crate::{Db, Result, Tx, Writes, db::sql::sql};

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub state: Ending,
    pub output: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Ending {
    Done,
    Failed,
    Cancelled,
}

/// The attempts of a step that failed with one message, folded together.
#[derive(Clone, Debug)]
pub struct Failure {
    pub step: String,
    pub message: String,
    pub count: i32,
    pub first_at: Time,
    pub last_at: Time,
}

pub fn record(operation: &OperationId, entries: &[Entry]) -> Result<Writes> {
    if entries.is_empty() {
        return Ok(Writes::default());
    }
    let insert = "INSERT INTO steps (operation_id, name, state, output)
                  SELECT $1, * FROM jsonb_to_recordset($2) AS entry (name text, state text, output jsonb)";
    Ok(sql!(insert, operation.as_str(), serde_json::to_value(entries)?).into_writes())
}

pub async fn record_failure(
    tx: &Tx,
    operation: &OperationId,
    step: &str,
    message: &str,
) -> Result<()> {
    let insert = "INSERT INTO step_failures (operation_id, step, message) VALUES ($1, $2, left($3, 500))
                  ON CONFLICT (operation_id, step, message) DO UPDATE SET count = step_failures.count + 1, last_at = now()";
    sql!(insert, operation.as_str(), step, message)
        .run(tx)
        .await
        .map(drop)
}

/// The steps that have ended, in order, and when.
pub async fn entries(db: &impl Db, operation: &OperationId) -> Result<Vec<(Entry, Time)>> {
    let select = "SELECT name, to_jsonb(state), output, finished_at FROM steps WHERE operation_id = $1 ORDER BY seq";
    let rows = sql!(select, operation.as_str())
        .all::<(String, Value, Option<Value>, Time)>(db)
        .await?;
    let entry = |(name, state, output, at)| {
        Ok((
            Entry {
                name,
                state: serde_json::from_value(state)?,
                output,
            },
            at,
        ))
    };
    rows.into_iter().map(entry).collect()
}

pub async fn failures(db: &impl Db, operation: &OperationId) -> Result<Vec<Failure>> {
    let select = "SELECT step, message, count, first_at, last_at FROM step_failures WHERE operation_id = $1 ORDER BY last_at";
    let rows = sql!(select, operation.as_str()).all(db).await?;
    Ok(rows
        .into_iter()
        .map(|(step, message, count, first_at, last_at)| Failure {
            step,
            message,
            count,
            first_at,
            last_at,
        })
        .collect())
}
