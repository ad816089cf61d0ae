//! An event, with the columns by which it is found.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "events")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub seq: i64,
    /// `None` until the event is published.
    pub position: Option<i64>,
    pub stored_at: DateTimeUtc,
    pub organization_id: Option<String>,
    pub folder_id: Option<String>,
    pub partner_id: Option<String>,
    #[sea_orm(column_type = "JsonBinary")]
    pub body: Json,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
