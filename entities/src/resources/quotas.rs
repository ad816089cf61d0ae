//! The counters of quota usage, and each organization's limits on them.

use std::collections::BTreeMap;

use serde_json::Value;
use trunkline_domain::{
    id::OrganizationId,
    peering::PrefixLimit,
    quota::{Measure, Meter, Usage},
};

use super::{
    PENDING_TICKET,
    tables::{
        resource,
        usage_counter::{ActiveModel, Column, Entity, Model},
    },
};
use crate::{
    Db, Error, Result, Tx, accounts::tables::organization, db::prelude::*,
    operations::tables::operation,
};

pub type Limits = BTreeMap<Measure, i64>;

/// The limits and the usage against which a new order is checked.
pub struct QuotaStatus {
    pub limits: Limits,
    pub unfinished_operations: i64,
    /// The counters of the scopes that the caller asked for.
    pub usage: Usage,
}

/// Sets these limits and keeps the others. The caller must have locked the organization.
pub async fn set_limits(tx: &Tx, organization: &OrganizationId, limits: &Limits) -> Result<()> {
    let merged = Expr::cust_with_values("quotas || $1", [serde_json::to_value(limits)?]);
    organization::Entity::update_many()
        .col_expr(organization::Column::Quotas, merged)
        .filter(organization::Column::Id.eq(organization.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}

/// Adds to a counter and returns its new value. The caller rolls back if that passes the limit.
pub async fn reserve(tx: &Tx, meter: &Meter, amount: i64) -> Result<i64> {
    let row = ActiveModel {
        scope: Set(meter.scope.clone()),
        measure: Set(meter.measure.as_str().to_owned()),
        used: Set(amount),
    };
    let add = OnConflict::columns([Column::Scope, Column::Measure])
        .value(Column::Used, Column::Used.into_expr().add(amount))
        .to_owned();
    let counter = Entity::insert(row)
        .on_conflict(add)
        .exec_with_returning(tx)
        .await?;
    Ok(counter.used)
}

/// Adds each amount to its counter. Returns the counters' new values and the organization's limits,
/// which a lock on the organization keeps from being lowered until the transaction ends.
pub async fn reserve_all(
    tx: &Tx,
    organization: &OrganizationId,
    wanted: &Usage,
) -> Result<(Usage, Limits)> {
    let add = "
        WITH owner AS (SELECT quotas FROM organizations WHERE id = $1 FOR KEY SHARE)
        INSERT INTO usage SELECT wanted.* FROM owner, unnest($2, $3, $4) AS wanted
        ON CONFLICT (scope, measure) DO UPDATE SET used = usage.used + excluded.used
        RETURNING scope, measure, used, (SELECT quotas FROM owner)";
    let add = sql!(
        add,
        organization.as_str(),
        texts(wanted.keys().map(|meter| &meter.scope)),
        texts(wanted.keys().map(|meter| meter.measure.as_str())),
        Vec::from_iter(wanted.values().copied())
    );
    let mut usage = Usage::new();
    let mut limits = None;
    for (scope, measure, used, quotas) in add.all::<(String, String, i64, Value)>(tx).await? {
        let measure = measure.parse()?;
        usage.insert(Meter { measure, scope }, used);
        limits = Some(quotas);
    }
    let limits = limits.ok_or_else(|| Error::internal("the organization is gone"))?;
    Ok((usage, with_defaults(limits)?))
}

/// Subtracts each amount from its counter.
pub async fn release(tx: &Tx, usage: &Usage) -> Result<()> {
    for (meter, amount) in usage {
        Entity::update_many()
            .col_expr(Column::Used, Column::Used.into_expr().sub(*amount))
            .filter(Column::Scope.eq(&meter.scope))
            .filter(Column::Measure.eq(meter.measure.as_str()))
            .exec(tx)
            .await?;
    }
    Ok(())
}

/// Returns every counter that is above zero.
pub async fn all(db: &impl Db) -> Result<Usage> {
    read(db, Entity::find().filter(Column::Used.gt(0_i64))).await
}

pub async fn of_scopes(db: &impl Db, scopes: impl IntoIterator<Item = String>) -> Result<Usage> {
    read(db, Entity::find().filter(Column::Scope.eq_any(scopes))).await
}

/// Reads an organization's limits and usage in one statement, because every order needs them.
/// Returns `None` for the operator, which has no organization row and so no limits.
pub async fn status(
    db: &impl Db,
    organization: &OrganizationId,
    scopes: Vec<String>,
) -> Result<Option<QuotaStatus>> {
    let unfinished_operations = operation::Entity::find()
        .select_only()
        .expr(Expr::cust("count(*)"))
        .filter(operation::Column::OrganizationId.eq(organization.as_str()))
        .filter(operation::Column::NextStep.is_not_null());
    let as_json = "coalesce(jsonb_agg(jsonb_build_array(scope, measure, used)), '[]')";
    let counters = Entity::find()
        .select_only()
        .expr(Expr::cust(as_json))
        .filter(Column::Scope.is_one_of(scopes));
    let select = organization::Entity::find_by_id(organization.as_str())
        .select_only()
        .column(organization::Column::Quotas)
        .expr(unfinished_operations.into_query())
        .expr(counters.into_query());
    let Some((limits, unfinished_operations, counters)) =
        Sql::from_query(select).optional(db).await?
    else {
        return Ok(None);
    };
    let counters: Vec<(String, Measure, i64)> = serde_json::from_value(counters)?;
    let usage = counters
        .into_iter()
        .map(|(scope, measure, used)| (Meter { measure, scope }, used))
        .collect();
    Ok(Some(QuotaStatus {
        limits: with_defaults(limits)?,
        unfinished_operations,
        usage,
    }))
}

/// Counts the organization's networks, subnets, open tickets and unfinished operations, and finds its
/// highest prefix limit. These have quotas but no counters.
pub async fn usage_without_counters(db: &impl Db, organization: &OrganizationId) -> Result<Usage> {
    let default_limit = PrefixLimit::DEFAULT.get();
    let select = format!(
        "SELECT $1 AS scope, 'networks' AS measure, count(*) AS used FROM resources
         WHERE organization_id = $1 AND kind = 'network'
         UNION ALL
         SELECT spec->>'network', 'subnetsPerNetwork', count(*) FROM resources
         WHERE organization_id = $1 AND kind = 'subnet' GROUP BY 1
         UNION ALL
         SELECT $1, 'openTickets', count(*) FROM resources
         WHERE organization_id = $1 AND {PENDING_TICKET}
         UNION ALL
         SELECT $1, 'unfinishedOperations', count(*) FROM operations
         WHERE organization_id = $1 AND next_step IS NOT NULL
         UNION ALL
         SELECT $1, 'receivedPrefixesPerConnection',
                max(coalesce((spec #>> '{{bgp_options,prefixLimit}}')::bigint, {default_limit}))
         FROM resources WHERE organization_id = $1 AND kind IN ('private_connection', 'public_connection')
         HAVING count(*) > 0"
    );
    let statement = sql!(select, organization.as_str()).0;
    to_usage(Model::find_by_statement(statement).all(db).await?)
}

/// Returns the counters of an organization, and of its trunks and routing instances.
pub async fn of_organization(db: &impl Db, organization: &OrganizationId) -> Result<Usage> {
    let resource_ids = resource::Entity::find()
        .select_only()
        .column(resource::Column::Id)
        .filter(resource::Column::OrganizationId.eq(organization.as_str()));
    let scopes = Query::select()
        .expr(Expr::val(organization.as_str()))
        .union(UnionType::All, resource_ids.into_query())
        .take();
    read(db, Entity::find().filter(Column::Scope.in_subquery(scopes))).await
}

/// Returns all of an organization's limits, given the stored ones that differ from the defaults.
pub(crate) fn with_defaults(stored: Value) -> Result<Limits> {
    let overrides: Limits = serde_json::from_value(stored)?;
    Ok(Measure::quotas().chain(overrides).collect())
}

async fn read(db: &impl Db, select: Select<Entity>) -> Result<Usage> {
    to_usage(select.all(db).await?)
}

fn to_usage(rows: Vec<Model>) -> Result<Usage> {
    let to_entry = |row: Model| {
        let meter = Meter {
            measure: row.measure.parse()?,
            scope: row.scope,
        };
        Ok((meter, row.used))
    };
    rows.into_iter().map(to_entry).collect()
}
