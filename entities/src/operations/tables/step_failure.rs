//! All the attempts of a step that failed with the same message.

use sea_orm::entity::prelude::*;

use super::operation;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "step_failures")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub operation_id: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub step: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub message: String,
    pub count: i32,
    pub first_at: DateTimeUtc,
    pub last_at: DateTimeUtc,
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
