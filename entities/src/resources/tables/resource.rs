//! A resource of any kind. The fields of its kind are in `spec`.

use sea_orm::entity::prelude::*;

use super::{claim, drain_baseline, failover_report, parent_link, prefix_claim};
use crate::{
    accounts::tables::{folder, organization},
    operations::tables::operation,
};

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "resources")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub seq: i64,
    pub kind: String,
    /// `None` for a resource that the operator owns. The same goes for `folder_id`.
    pub organization_id: Option<String>,
    pub folder_id: Option<String>,
    pub name: String,
    pub description: String,
    #[sea_orm(column_type = "JsonBinary")]
    pub labels: Json,
    pub deletion_protection: bool,
    pub created_at: DateTimeUtc,
    #[sea_orm(column_type = "JsonBinary")]
    pub spec: Json,
    pub status: String,
    /// The unfinished operation that holds the resource.
    pub operation_id: Option<String>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "organization::Entity",
        from = "Column::OrganizationId",
        to = "organization::Column::Id"
    )]
    Organization,
    #[sea_orm(
        belongs_to = "folder::Entity",
        from = "Column::FolderId",
        to = "folder::Column::Id"
    )]
    Folder,
    #[sea_orm(
        belongs_to = "operation::Entity",
        from = "Column::OperationId",
        to = "operation::Column::Id"
    )]
    Operation,
    #[sea_orm(has_many = "parent_link::Entity")]
    LinksToParents,
    #[sea_orm(has_many = "parent_link::Entity", via_rel = "Relation::Parent")]
    LinksFromChildren,
    #[sea_orm(has_many = "claim::Entity")]
    Claims,
    #[sea_orm(has_many = "prefix_claim::Entity")]
    PrefixClaims,
    #[sea_orm(has_one = "drain_baseline::Entity")]
    DrainBaseline,
    #[sea_orm(has_many = "failover_report::Entity")]
    FailoverReports,
    #[sea_orm(has_one = "crate::events::tables::condition::Entity")]
    Condition,
}

impl Related<organization::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Organization.def()
    }
}

impl Related<folder::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Folder.def()
    }
}

impl Related<operation::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Operation.def()
    }
}

impl Related<parent_link::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::LinksToParents.def()
    }
}

impl Related<claim::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Claims.def()
    }
}

impl Related<prefix_claim::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::PrefixClaims.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
