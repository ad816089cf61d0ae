//! The last comparison of each mirrored cluster with its config file.
//! A writer must hold the cluster's lock.

use trunkline_domain::{Time, difference::Difference, id::ClusterId, marker::Version};

use super::tables::comparison::{Column, Entity, Model};
use crate::{Db, Result, Tx, db::prelude::*};

/// What an agent found when it compared the file with the API.
pub struct Findings {
    /// The API's version that the agent compared.
    pub version: Version,
    /// How many differences there are. `differences` lists only the first few.
    pub total: i64,
    pub differences: Vec<Difference>,
    /// Why the agent could not push the whole file to the API. It is empty if the push succeeded.
    pub push_error: String,
}

pub struct Comparison {
    pub cluster: ClusterId,
    pub compared_at: Time,
    /// Since when every comparison has found differences. `None` if the last one found none.
    pub differing_since: Option<Time>,
    pub findings: Findings,
}

pub async fn record(tx: &Tx, cluster: &ClusterId, findings: &Findings) -> Result<()> {
    let if_differing =
        |time: Expr| -> Expr { Expr::case(Expr::val(findings.total > 0), time).into() };
    let values = [
        (Column::ClusterId, cluster.as_str().into()),
        (Column::Version, findings.version.into()),
        (Column::Total, findings.total.into()),
        (
            Column::Differences,
            serde_json::to_value(&findings.differences)?.into(),
        ),
        (Column::PushError, findings.push_error.as_str().into()),
        (Column::DifferingSince, if_differing(expr::now())),
    ];
    let first_difference_at = Func::coalesce([Column::DifferingSince.into_expr(), expr::now()]);
    let replace = OnConflict::column(Column::ClusterId)
        .update_columns([
            Column::Version,
            Column::Total,
            Column::Differences,
            Column::PushError,
        ])
        .value(Column::ComparedAt, expr::now())
        .value(
            Column::DifferingSince,
            if_differing(first_difference_at.into()),
        )
        .to_owned();
    let mut upsert = expr::insert(Entity, values);
    upsert.on_conflict(replace);
    Sql::from_statement(&upsert).run(tx).await?;
    Ok(())
}

pub async fn forget(tx: &Tx, cluster: &ClusterId) -> Result<()> {
    Entity::delete_by_id(cluster.as_str()).exec(tx).await?;
    Ok(())
}

/// Returns one comparison for each mirrored cluster that has been compared.
pub async fn all(db: &impl Db) -> Result<Vec<Comparison>> {
    let to_comparison = |row: Model| {
        Ok(Comparison {
            cluster: row.cluster_id.parse()?,
            compared_at: row.compared_at,
            differing_since: row.differing_since,
            findings: Findings {
                version: row.version,
                total: row.total,
                differences: serde_json::from_value(row.differences)?,
                push_error: row.push_error,
            },
        })
    };
    let rows = Entity::find()
        .order_by_asc(Column::ClusterId)
        .all(db)
        .await?;
    rows.into_iter().map(to_comparison).collect()
}
