//! The queue and the log of each subscription's deliveries.

use std::time::Duration;

use serde_json::json;
use trunkline_domain::{
    Time,
    event::{Attempt, Event},
    id::SubscriptionId,
};

use super::tables::{
    delivery::{ActiveModel, Column, Entity, Model},
    subscription,
};
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
};

pub struct Delivery {
    pub number: i64,
    pub event: Event,
    /// `None` once it is delivered or given up.
    pub due_at: Option<Time>,
    pub is_delivered: bool,
    pub failures: usize,
    /// The last 20, oldest first.
    pub attempts: Vec<Attempt>,
}

/// Queues an event for one subscription alone.
pub async fn queue(tx: &Tx, subscription: &SubscriptionId, event: &Event) -> Result<Delivery> {
    let row = ActiveModel {
        subscription_id: Set(subscription.to_string()),
        event: Set(serde_json::to_value(event)?),
        ..Default::default()
    };
    row.insert(tx).await?.try_into()
}

/// Returns one delivery's state, or `None` if the subscription has no such delivery.
pub async fn is_delivered(
    db: &impl Db,
    subscription: &SubscriptionId,
    number: i64,
) -> Result<Option<bool>> {
    let select =
        Entity::find_by_id(number).filter(Column::SubscriptionId.eq(subscription.as_str()));
    Ok(select.one(db).await?.map(|row| row.is_delivered))
}

/// Returns each subscription that has a delivery due and that no server works on, with how long that
/// has been so.
pub async fn waiting_subscriptions(db: &impl Db) -> Result<Vec<(SubscriptionId, Duration)>> {
    let select = "
        SELECT id, extract(epoch FROM now() - greatest(first_due, leased_until))::float8
        FROM subscriptions,
             LATERAL (SELECT min(due_at) AS first_due FROM deliveries WHERE subscription_id = id AND due_at IS NOT NULL) d
        WHERE first_due <= now() AND leased_until <= now()";
    let rows: Vec<(String, f64)> = sql!(select).all(db).await?;
    let parse = |(id, seconds): (String, f64)| Ok((id.parse()?, Duration::from_secs_f64(seconds)));
    rows.into_iter().map(parse).collect()
}

/// Takes a subscription's lease for this long. Returns false while another server has it.
pub async fn lease(db: &impl Db, id: &SubscriptionId, duration: Duration) -> Result<bool> {
    let is_free = subscription::Column::LeasedUntil.is_at_or_before(expr::now());
    let update = set_lease(id, duration).filter(is_free);
    Ok(update.exec(db).await?.rows_affected > 0)
}

/// Lets the holder's lease end after this time.
pub async fn end_lease(db: &impl Db, id: &SubscriptionId, after: Duration) -> Result<()> {
    set_lease(id, after).exec(db).await?;
    Ok(())
}

/// Returns the delivery that has been due longest.
pub async fn next_due(db: &impl Db, subscription: &SubscriptionId) -> Result<Option<Delivery>> {
    let select = Entity::find()
        .filter(Column::SubscriptionId.eq(subscription.as_str()))
        .filter(Column::DueAt.is_at_or_before(expr::now()))
        .order_by_asc(Column::DueAt)
        .order_by_asc(Column::Seq);
    select.one(db).await?.map(Delivery::try_from).transpose()
}

/// Logs an attempt. A failed delivery is due again after `retry_after`, and without that it is given up.
pub async fn record_attempt(
    db: &impl Db,
    number: i64,
    attempt: &Attempt,
    is_delivered: bool,
    retry_after: Option<Duration>,
) -> Result<()> {
    let log = "jsonb_path_query_array(attempts || $1, '$[last - 19 to last]')";
    Entity::update_many()
        .col_expr(
            Column::Attempts,
            Expr::cust_with_values(log, [json!([attempt])]),
        )
        .col_expr(Column::IsDelivered, is_delivered.into())
        .col_expr(
            Column::Failures,
            Column::Failures.into_expr().add(i32::from(!is_delivered)),
        )
        .col_expr(Column::DueAt, expr::from_now(retry_after))
        .filter(Column::Seq.eq(number))
        .exec(db)
        .await?;
    Ok(())
}

/// Makes one delivery due now, or else all that have not been delivered. Returns how many.
pub async fn replay(tx: &Tx, subscription: &SubscriptionId, number: Option<i64>) -> Result<u64> {
    let is_chosen = number.map_or(Column::IsDelivered.eq(false), |number| {
        Column::Seq.eq(number)
    });
    let update = Entity::update_many()
        .col_expr(Column::DueAt, expr::now())
        .col_expr(Column::IsDelivered, false.into())
        .col_expr(Column::Failures, 0.into())
        .filter(Column::SubscriptionId.eq(subscription.as_str()))
        .filter(is_chosen);
    Ok(update.exec(tx).await?.rows_affected)
}

/// Lists a subscription's deliveries, newest first.
pub async fn list(
    db: &impl Db,
    subscription: &SubscriptionId,
    page: PageRequest,
) -> Result<Page<Delivery>> {
    let query = Entity::find().filter(Column::SubscriptionId.eq(subscription.as_str()));
    page.fetch(db, query, Column::Seq, Order::Desc).await
}

/// Deletes some of the deliveries that are older than `age`, and returns whether there were any.
pub async fn expire(db: &impl Db, age: Duration) -> Result<bool> {
    let old = Entity::find()
        .select_only()
        .column(Column::Seq)
        .filter(Column::CreatedAt.is_before(expr::ago(age)))
        .limit(1000);
    let delete = Entity::delete_many().filter(Column::Seq.in_subquery(old.into_query()));
    Ok(delete.exec(db).await?.rows_affected > 0)
}

fn set_lease(id: &SubscriptionId, duration: Duration) -> sea_orm::UpdateMany<subscription::Entity> {
    subscription::Entity::update_many()
        .col_expr(subscription::Column::LeasedUntil, expr::from_now(duration))
        .filter(subscription::Column::Id.eq(id.as_str()))
}

impl TryFrom<Model> for Delivery {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        Ok(Self {
            number: row.seq,
            event: serde_json::from_value(row.event)?,
            due_at: row.due_at,
            is_delivered: row.is_delivered,
            failures: row.failures.unsigned_abs() as usize,
            attempts: serde_json::from_value(row.attempts)?,
        })
    }
}
