//! Something that only one resource may have, such as a name in a folder.

use sea_orm::entity::prelude::*;

use super::resource;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "claims")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub key: String,
    pub resource_id: String,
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
