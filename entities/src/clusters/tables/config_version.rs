//! One version in a cluster's config queue.

use sea_orm::entity::prelude::*;

use super::cluster;
use crate::operations::tables::operation;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "versions")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub cluster_id: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub version: i64,
    /// `None` for a version that no operation published, such as an inventory edit's.
    pub operation_id: Option<String>,
    /// What a device said when this version was blamed.
    pub rejection: Option<String>,
    /// The commands that this device was being sent.
    pub refused_commands: Option<String>,
    /// The commands of the deploy that ended on this version.
    #[sea_orm(column_type = "JsonBinary", nullable)]
    pub commands: Option<Json>,
    pub created_at: DateTimeUtc,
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
    #[sea_orm(
        belongs_to = "operation::Entity",
        from = "Column::OperationId",
        to = "operation::Column::Id",
        on_delete = "Cascade"
    )]
    Operation,
}

impl Related<cluster::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Cluster.def()
    }
}

impl Related<operation::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Operation.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
