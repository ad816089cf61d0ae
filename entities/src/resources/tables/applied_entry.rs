//! What a config file said about one resource when the file was last applied.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "applied_entries")]
pub struct Model {
    /// The time of the export that the file began as. It is empty for a file written by hand.
    #[sea_orm(primary_key, auto_increment = false)]
    pub export: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub resource_id: String,
    /// The file written by hand that last applied the entry. It is empty for an export.
    pub file_name: String,
    /// `None` if the file has dropped the resource.
    #[sea_orm(column_type = "JsonBinary", nullable)]
    pub resource: Option<Json>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
