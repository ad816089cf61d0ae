//! An idempotency key, and the operation that its first request started.

use sea_orm::entity::prelude::*;

use super::operation;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "idempotency_keys")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub subject: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub key: String,
    /// A digest of the request. It is empty after the secret key has been rotated.
    pub request: String,
    pub operation_id: String,
    pub created_at: DateTimeUtc,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "operation::Entity",
        from = "Column::OperationId",
        to = "operation::Column::Id",
        on_delete = "Cascade"
    )]
    Operation,
}

impl Related<operation::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Operation.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
