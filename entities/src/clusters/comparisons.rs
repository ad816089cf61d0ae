//! How each mirrored cluster last compared with its file. Whoever writes here holds the cluster's lock.

use serde_json::Value;
use trunkline_domain::{Time, difference::Difference, id::ClusterId, marker::Version};

use crate::{Db, Result, Tx, db::sql::sql};

/// What an agent found.
pub struct Findings {
    /// The API's version that it compared.
    pub version: Version,
    /// How many differences there are. Only the first few are listed.
    pub total: i64,
    pub differences: Vec<Difference>,
    /// Why the file is not wholly in the API, or empty.
    pub push_error: String,
}

pub struct Comparison {
    pub cluster: ClusterId,
    pub compared_at: Time,
    pub differing_since: Option<Time>,
    pub findings: Findings,
}

pub async fn record(tx: &Tx, cluster: &ClusterId, findings: &Findings) -> Result<()> {
    let upsert = "INSERT INTO comparisons (cluster_id, version, total, differences, push_error, differing_since)
        VALUES ($1, $2, $3, $4, $5, CASE WHEN $3 > 0 THEN now() END)
        ON CONFLICT (cluster_id) DO UPDATE SET version = $2, total = $3, differences = $4, push_error = $5, compared_at = now(),
            differing_since = CASE WHEN $3 > 0 THEN coalesce(comparisons.differing_since, now()) END";
    let Findings {
        version,
        total,
        differences,
        push_error,
    } = findings;
    sql!(
        upsert,
        cluster.as_str(),
        *version,
        *total,
        serde_json::to_value(differences)?,
        push_error
    )
    .run(tx)
    .await
    .map(drop)
}

pub async fn forget(tx: &Tx, cluster: &ClusterId) -> Result<()> {
    sql!(
        "DELETE FROM comparisons WHERE cluster_id = $1",
        cluster.as_str()
    )
    .run(tx)
    .await
    .map(drop)
}

/// One for each mirrored cluster that has been compared.
pub async fn all(db: &impl Db) -> Result<Vec<Comparison>> {
    let select =
        "SELECT cluster_id, compared_at, differing_since, version, total, differences, push_error
                  FROM comparisons ORDER BY cluster_id";
    type Row = (String, Time, Option<Time>, Version, i64, Value, String);
    let comparison =
        |(cluster, compared_at, differing_since, version, total, differences, push_error): Row| {
            let findings = Findings {
                version,
                total,
                differences: serde_json::from_value(differences)?,
                push_error,
            };
            Ok(Comparison {
                cluster: cluster.parse()?,
                compared_at,
                differing_since,
                findings,
            })
        };
    sql!(select)
        .all(db)
        .await?
        .into_iter()
        .map(comparison)
        .collect()
}
