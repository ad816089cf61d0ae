//! A period in which a resource has one charge, and which is not yet metered to its end.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "spans")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub seq: i64,
    pub resource_id: String,
    pub organization_id: String,
    pub folder_id: String,
    pub trunk_id: String,
    pub sku: String,
    pub quantity: i32,
    /// Begins as the span's start, and advances as metering writes usage records.
    pub metered_until: DateTimeUtc,
    pub ended_at: Option<DateTimeUtc>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
