//! Counters, and organizations' limits on them.

use std::collections::BTreeMap;

use trunkline_domain::{
    id::OrganizationId,
    quota::{Measure, Meter, Usage},
};

use crate::{
    Db, Result, Tx,
    db::sql::{Sql, sql, texts},
};

pub type Limits = BTreeMap<Measure, i64>;

/// The caller has locked the organization.
pub async fn set_limits(tx: &Tx, organization: &OrganizationId, limits: &Limits) -> Result<()> {
    let update = "UPDATE organizations SET quotas = quotas || $2 WHERE id = $1";
    sql!(update, organization.as_str(), serde_json::to_value(limits)?)
        .run(tx)
        .await
        .map(drop)
}

/// Adds to a counter and returns its new value. The caller rolls back if that passes the limit.
pub async fn reserve(tx: &Tx, meter: &Meter, amount: i64) -> Result<i64> {
    let add = "INSERT INTO usage VALUES ($1, $2, $3)
               ON CONFLICT (scope, measure) DO UPDATE SET used = usage.used + $3 RETURNING used";
    sql!(add, &meter.scope, meter.measure.as_str(), amount)
        .one(tx)
        .await
}

/// The same, and the organization's limit too. The lock keeps that from being lowered meanwhile.
pub async fn reserve_of(
    tx: &Tx,
    organization: &OrganizationId,
    meter: &Meter,
    amount: i64,
) -> Result<(i64, i64)> {
    let add = "WITH owner AS (SELECT quotas FROM organizations WHERE id = $4 FOR KEY SHARE)
               INSERT INTO usage SELECT $1, $2, $3 FROM owner
               ON CONFLICT (scope, measure) DO UPDATE SET used = usage.used + $3 RETURNING used, (SELECT quotas FROM owner)";
    let (used, limits) = sql!(
        add,
        &meter.scope,
        meter.measure.as_str(),
        amount,
        organization.as_str()
    )
    .one(tx)
    .await?;
    Ok((used, with_defaults(limits)?[&meter.measure]))
}

pub async fn release(tx: &Tx, usage: &Usage) -> Result<()> {
    for (meter, amount) in usage {
        let subtract = "UPDATE usage SET used = used - $3 WHERE scope = $1 AND measure = $2";
        sql!(subtract, &meter.scope, meter.measure.as_str(), *amount)
            .run(tx)
            .await?;
    }
    Ok(())
}

pub async fn all(db: &impl Db) -> Result<Usage> {
    read(
        db,
        sql!("SELECT scope, measure, used FROM usage WHERE used > 0"),
    )
    .await
}

pub async fn of_scopes(db: &impl Db, scopes: impl IntoIterator<Item = String>) -> Result<Usage> {
    read(
        db,
        sql!(
            "SELECT scope, measure, used FROM usage WHERE scope = ANY($1)",
            texts(scopes)
        ),
    )
    .await
}

/// What an order is measured against when it arrives.
pub struct Room {
    pub limits: Limits,
    pub unfinished_operations: i64,
    /// The counters of the scopes that were asked for.
    pub usage: Usage,
}

/// In one statement, since every order asks. `None` for what the operator itself owns.
pub async fn room(
    db: &impl Db,
    organization: &OrganizationId,
    scopes: Vec<String>,
) -> Result<Option<Room>> {
    let select = "SELECT quotas, (SELECT count(*) FROM operations WHERE organization_id = $1 AND next_step IS NOT NULL),
                         (SELECT coalesce(jsonb_agg(jsonb_build_array(scope, measure, used)), '[]') FROM usage WHERE scope = ANY($2))
                  FROM organizations WHERE id = $1";
    let room = |(limits, unfinished_operations, counters)| {
        let counters: Vec<(String, Measure, i64)> = serde_json::from_value(counters)?;
        let usage = counters
            .into_iter()
            .map(|(scope, measure, used)| (Meter { measure, scope }, used))
            .collect();
        Ok(Room {
            limits: with_defaults(limits)?,
            unfinished_operations,
            usage,
        })
    };
    sql!(select, organization.as_str(), scopes)
        .optional(db)
        .await?
        .map(room)
        .transpose()
}

/// The organization's networks, subnets, tickets and operations, which have no counters.
pub async fn counted(db: &impl Db, organization: &OrganizationId) -> Result<Usage> {
    let select = format!(
        "SELECT $1, 'networks', count(*) FROM resources WHERE organization_id = $1 AND kind = 'network'
         UNION ALL SELECT spec->>'network', 'subnetsPerNetwork', count(*) FROM resources
                   WHERE organization_id = $1 AND kind = 'subnet' GROUP BY 1
         UNION ALL SELECT $1, 'openTickets', count(*) FROM resources WHERE organization_id = $1 AND {}
         UNION ALL SELECT $1, 'unfinishedOperations', count(*) FROM operations WHERE organization_id = $1 AND next_step IS NOT NULL",
        crate::resources::PENDING_TICKET
    );
    read(db, sql!(select, organization.as_str())).await
}

/// The counters of an organization and of its trunks and routing instances.
pub async fn of_organization(db: &impl Db, organization: &OrganizationId) -> Result<Usage> {
    let select = "SELECT scope, measure, used FROM usage
                  WHERE scope IN (SELECT $1 UNION ALL SELECT id FROM resources WHERE organization_id = $1)";
    read(db, sql!(select, organization.as_str())).await
}

pub(crate) fn with_defaults(stored: serde_json::Value) -> Result<Limits> {
    Ok(Measure::quotas()
        .chain(serde_json::from_value::<Limits>(stored)?)
        .collect())
}

async fn read(db: &impl Db, select: Sql) -> Result<Usage> {
    let rows = select.all::<(String, String, i64)>(db).await?;
    rows.into_iter()
        .map(|(scope, measure, used)| {
            Ok((
                Meter {
                    measure: measure.parse()?,
                    scope,
                },
                used,
            ))
        })
        .collect()
}
