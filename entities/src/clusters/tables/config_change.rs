//! What one version does to one piece of a cluster's config.

use sea_orm::entity::prelude::*;

use super::cluster;
use crate::operations::tables::operation;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "changes")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub cluster_id: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub piece: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub version: i64,
    pub operation_id: String,
    /// `None` removes the piece. The type is `json`, because every deploy reads it as text.
    pub content: Option<Json>,
    pub withdrawn: bool,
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
    /// No foreign key backs this relation, so the operation may be gone.
    #[sea_orm(
        belongs_to = "operation::Entity",
        from = "Column::OperationId",
        to = "operation::Column::Id",
        skip_fk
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
