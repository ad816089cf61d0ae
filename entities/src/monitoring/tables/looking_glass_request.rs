//! The last request for a connection's routes, and its answer.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "looks")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub resource_id: String,
    pub device: String,
    #[sea_orm(column_type = "JsonBinary")]
    pub watched: Json,
    pub asked_at: DateTimeUtc,
    /// Whether a monapp has fetched the request.
    pub taken: bool,
    pub answered_at: Option<DateTimeUtc>,
    /// `None` until monapp answers, and also if monapp could not read the device.
    #[sea_orm(column_type = "JsonBinary", nullable)]
    pub answer: Option<Json>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
