//! When and why billing began for a trunk.

use sea_orm::entity::prelude::*;

use crate::resources::tables::resource;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "activations")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub trunk_id: String,
    pub activated_at: DateTimeUtc,
    pub reason: String,
    pub connection_id: Option<String>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    /// No foreign key backs this relation, so the trunk may be gone.
    #[sea_orm(
        belongs_to = "resource::Entity",
        from = "Column::TrunkId",
        to = "resource::Column::Id",
        skip_fk
    )]
    Trunk,
}

impl Related<resource::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Trunk.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
