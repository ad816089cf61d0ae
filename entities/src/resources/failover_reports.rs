//! The record of each connection's latest failover test.

use trunkline_domain::{
    Time,
    evidence::FailoverFindings,
    id::{OperationId, ResourceId},
    now,
};

use super::tables::failover_report::{ActiveModel, Column, Entity};
use crate::{Db, Result, Tx, db::prelude::*};

pub struct FailoverTest {
    operation: String,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub findings: FailoverFindings,
}

/// Records a test that `operation` is to start. Until it does, the earlier test stays the latest.
pub async fn insert(
    tx: &Tx,
    operation: &OperationId,
    connection: &ResourceId,
    findings: &FailoverFindings,
) -> Result<()> {
    let row = ActiveModel {
        operation_id: Set(operation.to_string()),
        connection_id: Set(connection.to_string()),
        started_at: Set(None),
        ended_at: Set(None),
        findings: Set(serde_json::to_value(findings)?),
    };
    Entity::insert(row).exec_without_returning(tx).await?;
    Ok(())
}

/// Marks the test of `operation` as started, and forgets the connection's others.
pub async fn start(tx: &Tx, operation: &OperationId, connection: &ResourceId) -> Result<()> {
    Entity::delete_many()
        .filter(Column::ConnectionId.eq(connection.as_str()))
        .filter(Column::OperationId.ne(operation.as_str()))
        .exec(tx)
        .await?;
    Entity::update_many()
        .col_expr(Column::StartedAt, Expr::value(now()))
        .filter(Column::OperationId.eq(operation.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}

pub async fn end(tx: &Tx, connection: &ResourceId) -> Result<()> {
    Entity::update_many()
        .col_expr(Column::EndedAt, Expr::value(now()))
        .filter(Column::ConnectionId.eq(connection.as_str()))
        .filter(Column::EndedAt.is_null())
        .exec(tx)
        .await?;
    Ok(())
}

/// Returns the connection's latest test that has started.
pub async fn latest(db: &impl Db, connection: &ResourceId) -> Result<Option<FailoverTest>> {
    let row = Entity::find()
        .filter(Column::ConnectionId.eq(connection.as_str()))
        .filter(Column::StartedAt.is_not_null())
        .one(db)
        .await?;
    let Some((started_at, row)) = row.and_then(|row| Some((row.started_at?, row))) else {
        return Ok(None);
    };
    Ok(Some(FailoverTest {
        operation: row.operation_id,
        started_at,
        ended_at: row.ended_at,
        findings: serde_json::from_value(row.findings)?,
    }))
}

/// Replaces the findings of a running test. It does nothing if another server has changed them since
/// `test` was read.
pub async fn update(db: &impl Db, test: &FailoverTest, findings: &FailoverFindings) -> Result<()> {
    Entity::update_many()
        .col_expr(
            Column::Findings,
            Expr::value(serde_json::to_value(findings)?),
        )
        .filter(Column::OperationId.eq(&test.operation))
        .filter(Column::EndedAt.is_null())
        .filter(Column::Findings.eq(serde_json::to_value(&test.findings)?))
        .exec(db)
        .await?;
    Ok(())
}
