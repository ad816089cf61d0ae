//! What events have last said about a link or a routing instance.

use sea_orm::entity::prelude::*;

use crate::resources::tables::resource;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "conditions")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub resource_id: String,
    #[sea_orm(column_type = "JsonBinary")]
    pub told: Json,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "resource::Entity",
        from = "Column::ResourceId",
        to = "resource::Column::Id",
        on_delete = "Cascade"
    )]
    Resource,
}

impl Related<resource::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Resource.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
