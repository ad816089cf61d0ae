//! A partner's offer of a trunk to one organization.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "trunk_offers")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub seq: i64,
    pub partner_id: String,
    pub organization_id: String,
    pub pop_id: String,
    pub device: String,
    pub port: String,
    pub capacity_mbps: i64,
    pub description: String,
    pub created_at: DateTimeUtc,
    pub expires_at: DateTimeUtc,
    pub answer: Option<String>,
    /// Set from the moment that the tenant accepts, unless the trunk's creation fails.
    pub trunk_id: Option<String>,
    /// That trunk has taken the capacity over.
    pub is_placed: bool,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
