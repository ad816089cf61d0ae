//! Stores what events have last said about each link and routing instance.

use std::collections::HashSet;

use serde_json::{Value, json};
use trunkline_domain::{
    event::{Conditions, Event},
    id::{FolderId, OrganizationId, ResourceId},
    peering::PrefixLimit,
    resource::Kind,
};

use super::tables::condition::{Column, Entity};
use crate::{Db, Result, Tx, db::prelude::*, resources::tables::resource};

/// As much of a resource as its events need.
pub struct Watched {
    pub id: ResourceId,
    pub kind: Kind,
    pub name: String,
    pub organization: OrganizationId,
    pub folder: FolderId,
    pub prefix_limit: u32,
    pub conditions: Conditions,
}

/// A change of one resource's conditions, with the events that tell of it.
pub struct Update {
    pub id: ResourceId,
    pub old: Conditions,
    pub new: Conditions,
    pub events: Vec<Event>,
}

/// Returns those of the resources that exist.
pub async fn of(db: &impl Db, ids: impl IntoIterator<Item = &ResourceId>) -> Result<Vec<Watched>> {
    let select = "
        SELECT id, kind, name, organization_id, folder_id, (spec #>> '{bgp_options,prefixLimit}')::int,
               coalesce(told, '{}')
        FROM resources LEFT JOIN conditions ON resource_id = id
        WHERE id = ANY($1) AND organization_id IS NOT NULL ORDER BY id";
    type Row = (String, String, String, String, String, Option<i32>, Value);
    let rows: Vec<Row> = sql!(select, texts(ids)).all(db).await?;
    let parse = |(id, kind, name, organization, folder, limit, told): Row| {
        Ok(Watched {
            id: id.parse()?,
            kind: kind.parse()?,
            name,
            organization: organization.parse()?,
            folder: folder.parse()?,
            prefix_limit: limit.map_or(PrefixLimit::DEFAULT.get(), i32::unsigned_abs),
            conditions: serde_json::from_value(told)?,
        })
    };
    rows.into_iter().map(parse).collect()
}

/// Returns the routing instances that have several connections, or of whose resiliency events have told.
pub async fn routing_instances(db: &impl Db) -> Result<Vec<ResourceId>> {
    let is_told = Entity::find().filter(Column::ResourceId.eq_column(resource::Column::Id));
    let is_redundant = Expr::cust("spec->'connections'->1 IS NOT NULL");
    let ids = resource::Entity::find()
        .select_only()
        .column(resource::Column::Id)
        .filter(resource::Column::Kind.eq_literal(Kind::RoutingInstance.as_str()))
        .filter(is_redundant.or(Expr::exists(is_told.into_query())));
    parsed(ids.into_tuple().all(db).await?)
}

/// Stores the resources' new conditions with the events that tell of them. It passes over a resource if
/// another server has told its conditions meanwhile, or if an order holds its lock. The next reading
/// then tries again.
pub async fn replace(tx: &Tx, updates: Vec<Update>) -> Result<()> {
    let upsert = "
        INSERT INTO conditions AS old
        SELECT id, $2 -> id FROM resources WHERE id = ANY($1) ORDER BY id FOR KEY SHARE SKIP LOCKED
        ON CONFLICT (resource_id) DO UPDATE SET told = excluded.told WHERE old.told = $3 -> old.resource_id
        RETURNING resource_id";
    let ids = texts(updates.iter().map(|it| &it.id));
    let new = Value::from_iter(updates.iter().map(|it| (it.id.as_str(), json!(it.new))));
    let old = Value::from_iter(updates.iter().map(|it| (it.id.as_str(), json!(it.old))));
    let stored: Vec<String> = sql!(upsert, ids, new, old).all(tx).await?;
    let stored = HashSet::<_>::from_iter(stored);
    let events = updates
        .into_iter()
        .filter(|update| stored.contains(update.id.as_str()))
        .flat_map(|update| update.events);
    super::record(&Vec::from_iter(events))?.run(tx).await
}
