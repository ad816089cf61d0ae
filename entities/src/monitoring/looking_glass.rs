//! Passes requests for a connection's routes to monapp, and its answers back.
//! A crash of Postgres may lose both.

use std::time::Duration;

use serde_json::Value;
use trunkline_domain::{
    Time,
    id::{AgentId, DeviceName},
    looking_glass::LookingGlass,
    telemetry::Watched,
};

use super::tables::{
    looking_glass_request::{ActiveModel, Column, Entity},
    reader_lease,
};
use crate::{Db, Result, db::prelude::*};

/// Stores a request, unless the same one was answered in the last 5 s, or was made in the last
/// 15 s and is still unanswered. So no number of callers can keep a router busy.
pub async fn ask(db: &impl Db, device: &DeviceName, watched: &Watched) -> Result<()> {
    let watched_json = serde_json::to_value(watched)?;
    let is_stale = "coalesce(looks.answered_at + interval '5 s',
                             looks.asked_at + interval '15 s') < now()";
    let should_replace = Condition::any()
        .add(Column::Device.ne(device.as_str()))
        .add(Column::Watched.ne(watched_json.clone()))
        .add(Expr::cust(is_stale));
    // The columns that the new row leaves unset return to their defaults.
    let replace = OnConflict::column(Column::ResourceId)
        .update_columns([
            Column::Device,
            Column::Watched,
            Column::AskedAt,
            Column::Taken,
            Column::AnsweredAt,
            Column::Answer,
        ])
        .action_cond_where(should_replace)
        .to_owned();
    let row = ActiveModel {
        resource_id: Set(watched.id.to_string()),
        device: Set(device.to_string()),
        watched: Set(watched_json),
        ..Default::default()
    };
    Entity::insert(row)
        .on_conflict(replace)
        .exec_without_returning(db)
        .await?;
    Ok(())
}

/// Returns when monapp answered and what it saw, or `None` if it has not answered yet.
/// The inner `None` means that monapp could not read the device.
pub async fn answer_to(
    db: &impl Db,
    watched: &Watched,
) -> Result<Option<(Time, Option<LookingGlass>)>> {
    let row: Option<(Time, Option<Value>)> = Entity::find_by_id(watched.id.as_str())
        .select_only()
        .columns([Column::AnsweredAt, Column::Answer])
        .filter(Column::Watched.eq(serde_json::to_value(watched)?))
        .filter(Column::AnsweredAt.is_not_null())
        .into_tuple()
        .one(db)
        .await?;
    row.map(|(time, answer)| Ok((time, answer.map(serde_json::from_value).transpose()?)))
        .transpose()
}

/// Marks as taken, and returns, the new requests for the devices whose lease this monapp holds.
pub async fn take(db: &impl Db, monapp: &AgentId) -> Result<Vec<(DeviceName, Watched)>> {
    let leased_devices = reader_lease::Entity::find()
        .select_only()
        .column(reader_lease::Column::Device)
        .filter(reader_lease::Column::Holder.eq(monapp.as_str()))
        .filter(reader_lease::Column::ExpiresAt.is_after(expr::now()));
    let rows = Entity::update_many()
        .col_expr(Column::Taken, true.into())
        .filter(Column::Taken.into_expr().not())
        .filter(Column::Device.in_subquery(leased_devices.into_query()))
        .exec_with_returning(db)
        .await?;
    rows.into_iter()
        .map(|row| Ok((row.device.parse()?, serde_json::from_value(row.watched)?)))
        .collect()
}

/// Stores monapp's answer. The answer is dropped if the stored request has changed meanwhile,
/// as it does when the connection moves.
pub async fn answer(db: &impl Db, watched: &Watched, seen: Option<&LookingGlass>) -> Result<()> {
    let seen = seen.map(serde_json::to_value).transpose()?;
    Entity::update_many()
        .col_expr(Column::AnsweredAt, expr::now())
        .col_expr(Column::Answer, seen.into())
        .filter(Column::ResourceId.eq(watched.id.as_str()))
        .filter(Column::Watched.eq(serde_json::to_value(watched)?))
        .filter(Column::Taken.into_expr())
        .exec(db)
        .await?;
    Ok(())
}

/// Deletes old requests, with their answers.
pub async fn expire(db: &impl Db) -> Result<()> {
    const MAX_AGE: Duration = Duration::from_secs(5 * 60);
    Entity::delete_many()
        .filter(Column::AskedAt.is_before(expr::ago(MAX_AGE)))
        .exec(db)
        .await?;
    Ok(())
}
