//! A time in which a link or a routing instance was known to be up, or down for one cause.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "link_periods")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub seq: i64,
    pub resource_id: String,
    pub organization_id: String,
    pub folder_id: String,
    /// `None` if it was up.
    pub cause: Option<String>,
    /// Only a routing instance has a level, and links.
    pub level: Option<String>,
    pub links: Vec<String>,
    pub started_at: DateTimeUtc,
    pub ended_at: Option<DateTimeUtc>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
