//! One resource's use of one SKU during at most an hour.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "usage_records")]
pub struct Model {
    /// Made of the resource, the SKU and the start, so that no time is billed twice.
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub seq: i64,
    pub organization_id: String,
    pub folder_id: String,
    pub resource_id: String,
    pub trunk_id: String,
    pub sku: String,
    pub quantity: i32,
    pub started_at: DateTimeUtc,
    pub ended_at: DateTimeUtc,
    /// When to send the record next. `None` once the billing system has it.
    pub send_at: Option<DateTimeUtc>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
