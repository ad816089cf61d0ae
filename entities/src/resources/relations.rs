//! Finds the resources that a resource refers to, and those that refer to it.

use super::tables::{
    claim, parent_link,
    resource::{Column, Entity, Model},
};
use super::{StoredResource, oldest_first, read};
use crate::{Db, Result, db::prelude::*};
use sea_orm::sea_query::SelectStatement;
use std::collections::BTreeSet;
use trunkline_domain::{
    id::{FolderId, ResourceId},
    resource::{Claim, Kind},
};

/// Returns which of these connections are in a routing instance, or are joining or leaving one.
pub async fn attached(
    db: &impl Db,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<BTreeSet<ResourceId>> {
    let select = parent_link::Entity::find()
        .select_only()
        .column(parent_link::Column::ParentId)
        .distinct()
        .filter(parent_link::Column::ParentId.eq_any(texts(ids)));
    let attached = parsed(select.into_tuple().all(db).await?)?;
    Ok(attached.into_iter().collect())
}

/// Returns the first 100 resources that refer to this one, now or once their operations finish.
/// `only_held` leaves out the ACTIVE ones.
pub async fn dependants(
    db: &impl Db,
    id: &ResourceId,
    only_held: bool,
) -> Result<Vec<StoredResource>> {
    let refers_to_it = parent_link::Column::ParentId.eq(id.as_str());
    // Most resources have no dependant. This cheap test spares them the join below, which Postgres
    // plans afresh each time.
    if !exists(db, parent_link::Entity::find().filter(refers_to_it.clone())).await? {
        return Ok(Vec::new());
    }
    let mut select = oldest_first()
        .inner_join(parent_link::Entity)
        .filter(refers_to_it)
        .limit(100);
    if only_held {
        select = select.filter(Column::OperationId.is_not_null());
    }
    read(db, select).await
}

/// Returns the resources that these resources refer to, and the resources that refer to them.
pub async fn neighbours(db: &impl Db, ids: &[ResourceId]) -> Result<Vec<StoredResource>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let neighbour_ids = parent_ids(texts(ids))
        .union(UnionType::Distinct, child_ids(texts(ids)))
        .take();
    read(
        db,
        Entity::find().filter(Column::Id.in_subquery(neighbour_ids)),
    )
    .await
}

/// Returns up to `limit` of one resource's neighbours, by kind and then by age, and the number of
/// all its neighbours. `in_folders` narrows both to those folders.
pub async fn first_neighbours(
    db: &impl Db,
    id: &ResourceId,
    in_folders: Option<Vec<FolderId>>,
    limit: usize,
) -> Result<(Vec<StoredResource>, usize)> {
    let select = "
        SELECT r.*, total FROM (
            SELECT id, count(*) OVER () AS total FROM resources
            WHERE id IN (SELECT parent_id FROM parents WHERE resource_id = $1
                         UNION SELECT resource_id FROM parents WHERE parent_id = $1)
              AND ($2::text[] IS NULL OR folder_id = ANY($2))
            ORDER BY array_position($3, kind), created_at LIMIT $4) listed
        JOIN resources r USING (id)
        ORDER BY array_position($3, kind), created_at";
    let select = sql!(
        select,
        id.as_str(),
        in_folders.map(texts),
        texts(Kind::ALL),
        limit as i64
    );
    let rows = db.query_all_raw(select.0).await?;
    let total = rows
        .first()
        .map_or(Ok(0), |row| row.try_get::<i64>("", "total"))?;
    let stored = rows
        .iter()
        .map(|row| Model::from_query_result(row, "")?.try_into());
    Ok((stored.collect::<Result<_>>()?, total as usize))
}

/// Returns the routing instance that a network or a connection is in, or is joining or leaving.
pub async fn routing_instance_of(
    db: &impl Db,
    member: &ResourceId,
) -> Result<Option<StoredResource>> {
    let key = Claim::Membership(member.clone()).key();
    let select = Entity::find()
        .inner_join(claim::Entity)
        .filter(claim::Column::Key.eq(key));
    Ok(read(db, select).await?.pop())
}

/// Selects the ids of the resources that these resources refer to.
fn parent_ids(children: Vec<String>) -> SelectStatement {
    parent_link::Entity::find()
        .select_only()
        .column(parent_link::Column::ParentId)
        .filter(parent_link::Column::ResourceId.is_one_of(children))
        .into_query()
}

/// Selects the ids of the resources that refer to these resources.
pub(super) fn child_ids(parents: Vec<String>) -> SelectStatement {
    parent_link::Entity::find()
        .select_only()
        .column(parent_link::Column::ResourceId)
        .filter(parent_link::Column::ParentId.is_one_of(parents))
        .into_query()
}
