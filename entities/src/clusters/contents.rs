//! Reads what a cluster's config contains. A version stores only its changes, so the config at a
//! version is the latest change to each piece, at or below that version, that was not withdrawn.

use super::tables::config_change as change;
use crate::{Db, Result, Writes, db::prelude::*};
use serde_json::Value;
use trunkline_domain::{
    compile::PieceChange,
    config::Piece,
    id::{ClusterId, OperationId},
    marker::Version,
    peering::Sealed,
};

/// Returns the cluster's config at a version: for each piece, the latest change at or below the
/// version that was not withdrawn. Pruning keeps this right for every version from `deployed` up.
pub async fn config(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
) -> Result<Vec<Piece<Sealed>>> {
    config_with_writes(db, cluster, version, Writes::default()).await
}

/// Like `config`, and sends `writes` in the same statement.
pub async fn config_with_writes(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
    writes: Writes,
) -> Result<Vec<Piece<Sealed>>> {
    read_pieces(db, latest_changes(cluster, version), writes).await
}

/// Returns the config at `version` as it would be if the `left_out` versions had changed nothing.
pub async fn config_without(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
    left_out: Vec<Version>,
) -> Result<Vec<Piece<Sealed>>> {
    let changes = latest_changes(cluster, version).filter(change::Column::Version.ne_all(left_out));
    read_pieces(db, changes, Writes::default()).await
}

/// Returns every content of every piece that a device may have, if the device confirmed `deployed`
/// and may have been sent anything up to `version`.
pub async fn all_contents(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
) -> Result<Vec<Piece<Sealed>>> {
    read_pieces(db, changes_up_to(cluster, version), Writes::default()).await
}

/// Returns an unfinished operation's changes on a cluster, whether or not they are withdrawn.
/// Each comes with the content that it replaces.
pub async fn changes_of(
    db: &impl Db,
    operation: &OperationId,
    cluster: &ClusterId,
) -> Result<Vec<PieceChange>> {
    use change::{Column, Entity};

    let old = |column: Column| Expr::col(("old", column));
    let replaced_content = Query::select()
        .expr(old(Column::Content))
        .from_as(Entity, "old")
        .and_where(old(Column::ClusterId).eq(Column::ClusterId.into_expr()))
        .and_where(old(Column::Piece).eq(Column::Piece.into_expr()))
        .and_where(old(Column::Version).lt(Column::Version.into_expr()))
        .and_where(old(Column::Withdrawn).not())
        .order_by_expr(old(Column::Version), Order::Desc)
        .limit(1)
        .take();
    let rows: Vec<(String, Option<Value>, Option<Value>)> = Entity::find()
        .select_only()
        .columns([Column::Piece, Column::Content])
        .expr(replaced_content)
        .filter(Column::OperationId.eq(operation.as_str()))
        .filter(Column::ClusterId.eq(cluster.as_str()))
        .into_tuple()
        .all(db)
        .await?;
    let parse = |content: Option<Value>| content.map(serde_json::from_value).transpose();
    rows.into_iter()
        .map(|(name, after, before)| {
            Ok(PieceChange {
                cluster: cluster.clone(),
                name,
                before: parse(before)?,
                after: parse(after)?,
            })
        })
        .collect()
}

/// Returns the newest content that each named piece has had, even if the piece was removed since.
pub async fn newest_contents(
    db: &impl Db,
    cluster: &ClusterId,
    names: Vec<String>,
) -> Result<Vec<Piece<Sealed>>> {
    let contents: Vec<Value> = change::Entity::find()
        .select_only()
        .column(change::Column::Content)
        .distinct_on([change::Column::Piece])
        .filter(change::Column::ClusterId.eq(cluster.as_str()))
        .filter(change::Column::Piece.eq_any(names))
        .filter(change::Column::Content.is_not_null())
        .filter(is_not_withdrawn())
        .order_by_asc(change::Column::Piece)
        .order_by_desc(change::Column::Version)
        .into_tuple()
        .all(db)
        .await?;
    contents
        .into_iter()
        .map(|content| Ok(serde_json::from_value(content)?))
        .collect()
}

fn changes_up_to(cluster: &ClusterId, version: Version) -> Select<change::Entity> {
    change::Entity::find()
        .filter(change::Column::ClusterId.eq(cluster.as_str()))
        .filter(change::Column::Version.lte(version))
}

/// Selects each piece's latest change at or below `version` that was not withdrawn.
fn latest_changes(cluster: &ClusterId, version: Version) -> Select<change::Entity> {
    changes_up_to(cluster, version)
        .filter(is_not_withdrawn())
        .distinct_on([change::Column::Piece])
        .order_by_desc(change::Column::Piece)
        .order_by_desc(change::Column::Version)
}

pub(super) fn is_not_withdrawn() -> Expr {
    change::Column::Withdrawn.into_expr().not()
}

/// Reads the contents of the selected changes, leaving out removals. Postgres joins them into one
/// JSON text, because every deploy reads the whole config.
async fn read_pieces(
    db: &impl Db,
    changes: Select<change::Entity>,
    writes: Writes,
) -> Result<Vec<Piece<Sealed>>> {
    let contents = changes.select_only().column(change::Column::Content);
    let select = Query::select()
        .expr(Expr::cust(
            "concat('[', string_agg(content::text, ','), ']')",
        ))
        .from_subquery(contents.into_query(), "contents")
        .take();
    let json: String = writes.with(Sql::from_statement(&select)).one(db).await?;
    Ok(serde_json::from_str(&json)?)
}
