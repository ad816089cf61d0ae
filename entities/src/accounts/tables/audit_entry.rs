//! An entry of the audit trail. It has no foreign key, because it outlives what it describes.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "audit_trail")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub seq: i64,
    pub time: DateTimeUtc,
    pub subject: String,
    pub action: String,
    pub target: String,
    pub organization_id: Option<String>,
    pub folder_id: Option<String>,
    pub operation_id: Option<String>,
    pub error: Option<String>,
    #[sea_orm(column_type = "JsonBinary", nullable)]
    pub before: Option<Json>,
    #[sea_orm(column_type = "JsonBinary", nullable)]
    pub after: Option<Json>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
