//! A mark that keeps a port from being allocated.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "port_marks")]
pub struct Model {
    /// Such as `ams-access-1/port7`.
    #[sea_orm(primary_key, auto_increment = false)]
    pub port: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub mark: String,
    pub note: String,
    pub marked_at: DateTimeUtc,
    /// For a CABLED mark, the organization whose fibre may still be in the port.
    pub organization_id: Option<String>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
