//! A resource's claim on addresses. Within a scope, different parties' prefixes may not overlap.

use sea_orm::entity::prelude::*;

use super::resource;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "prefix_claims")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub resource_id: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub scope: String,
    pub party: String,
    #[sea_orm(
        primary_key,
        auto_increment = false,
        column_type = r#"custom("cidr")"#,
        select_as = "text",
        save_as = "cidr"
    )]
    pub prefix: String,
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
