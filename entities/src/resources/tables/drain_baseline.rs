//! The readings of a maintenance's links from before its drain.

use sea_orm::entity::prelude::*;

use super::resource;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "drain_baselines")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub maintenance_id: String,
    pub taken_at: DateTimeUtc,
    #[sea_orm(column_type = "JsonBinary")]
    pub readings: Json,
    /// False until a drain has succeeded.
    pub is_confirmed: bool,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "resource::Entity",
        from = "Column::MaintenanceId",
        to = "resource::Column::Id",
        on_delete = "Cascade"
    )]
    Maintenance,
}

impl Related<resource::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Maintenance.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
