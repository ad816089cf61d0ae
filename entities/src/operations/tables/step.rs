//! A step that has ended. The primary key keeps a step from committing twice.

use sea_orm::entity::prelude::*;

use super::operation;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "steps")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub operation_id: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub name: String,
    pub seq: i64,
    pub state: String,
    #[sea_orm(column_type = "JsonBinary", nullable)]
    pub output: Option<Json>,
    pub finished_at: DateTimeUtc,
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
