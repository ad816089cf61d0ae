//! A pool value that is Busy or in Limbo. A value without a row is Free.

use sea_orm::entity::prelude::*;

use super::resource;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "pool_values")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub kind: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub scope: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub value: String,
    pub state: String,
    /// The resource that has the value, or last had it.
    pub resource_id: String,
    /// The operation that gave the value up, until that operation releases it.
    pub operation_id: Option<String>,
    /// The devices that have missed deploys and may still carry the value.
    pub devices: Vec<String>,
    pub changed_at: DateTimeUtc,
    /// The cloud's gateway may have this hand-off VLAN.
    pub is_held_by_gateway: bool,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    /// No foreign key backs this relation, so the resource may be gone.
    #[sea_orm(
        belongs_to = "resource::Entity",
        from = "Column::ResourceId",
        to = "resource::Column::Id",
        skip_fk
    )]
    Resource,
}

impl Related<resource::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Resource.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
