//! A change that a device lacks because deploys skip the device.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "missed_changes")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub operation_id: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub device: String,
    /// The resource whose config on the device is stale. It is empty if there is none.
    #[sea_orm(primary_key, auto_increment = false)]
    pub resource_id: String,
    /// Whether the operation waits for the device.
    pub awaited: bool,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
