//! The last comparison of a mirrored cluster's config with the file that feeds its devices.

use sea_orm::entity::prelude::*;

use super::cluster;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "comparisons")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub cluster_id: String,
    pub version: i64,
    pub compared_at: DateTimeUtc,
    pub differing_since: Option<DateTimeUtc>,
    pub total: i64,
    #[sea_orm(column_type = "JsonBinary")]
    pub differences: Json,
    pub push_error: String,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "cluster::Entity",
        from = "Column::ClusterId",
        to = "cluster::Column::Id",
        on_delete = "Cascade"
    )]
    Cluster,
}

impl Related<cluster::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Cluster.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
