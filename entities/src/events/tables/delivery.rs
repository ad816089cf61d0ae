//! One event on its way to one subscription.

use sea_orm::entity::prelude::*;

use super::subscription;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "deliveries")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub seq: i64,
    pub subscription_id: String,
    #[sea_orm(column_type = "JsonBinary")]
    pub event: Json,
    pub created_at: DateTimeUtc,
    /// `None` once it is delivered or given up.
    pub due_at: Option<DateTimeUtc>,
    pub is_delivered: bool,
    /// The failures since it was queued or replayed.
    pub failures: i32,
    #[sea_orm(column_type = "JsonBinary")]
    pub attempts: Json,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "subscription::Entity",
        from = "Column::SubscriptionId",
        to = "subscription::Column::Id",
        on_delete = "Cascade"
    )]
    Subscription,
}

impl Related<subscription::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Subscription.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
