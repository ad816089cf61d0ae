//! A reference from a resource to a parent, which keeps the parent from being deleted.

use sea_orm::entity::prelude::*;

use super::resource;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "parents")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub resource_id: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub parent_id: String,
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
    #[sea_orm(
        belongs_to = "resource::Entity",
        from = "Column::ParentId",
        to = "resource::Column::Id"
    )]
    Parent,
}

impl Related<resource::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Resource.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
