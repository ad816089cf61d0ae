//! A hand-off as the gateway's feed shows it.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "handoffs")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub connection_id: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub cluster_id: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub vlan: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub edge: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub uplink: String,
    pub seq: i64,
    pub revision: i64,
    #[sea_orm(column_type = "JsonBinary")]
    pub message: Json,
    pub is_removed: bool,
    /// Whether the gateway has acknowledged this revision.
    pub is_acknowledged: bool,
    /// Whether this is a removal for whose acknowledgement the VLAN waits.
    pub is_awaited: bool,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
