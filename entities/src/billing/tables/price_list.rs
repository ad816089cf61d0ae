//! The prices that apply from one month on.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "price_lists")]
pub struct Model {
    /// Such as `2026-03`.
    #[sea_orm(primary_key, auto_increment = false)]
    pub month: String,
    #[sea_orm(column_type = "JsonBinary")]
    pub list: Json,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
