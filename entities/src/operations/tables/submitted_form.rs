//! What was typed into the dashboard's form that placed an order.

use sea_orm::entity::prelude::*;

use super::operation;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "submitted_forms")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub operation_id: String,
    pub address: String,
    pub fields: String,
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
