//! What monapp last read about a trunk or a connection.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "readings")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub resource_id: String,
    pub read_at: DateTimeUtc,
    pub valid_until: DateTimeUtc,
    #[sea_orm(column_type = "JsonBinary")]
    pub state: Json,
    /// Triples of a time in milliseconds and the bits a second to and from the cloud.
    pub traffic: Vec<f64>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
