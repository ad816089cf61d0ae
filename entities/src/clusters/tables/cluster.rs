//! A cluster's version pointers, lease and last failure.

use sea_orm::entity::prelude::*;

use super::{comparison, config_change, config_version, drift_finding};

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "clusters")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub inventory_revision: String,
    pub last_new: i64,
    pub dirty: i64,
    pub deployed: i64,
    /// A blamed version whose operation must roll itself back.
    pub to_roll_back: Option<i64>,
    pub paused: bool,
    pub epoch: i64,
    pub lease_holder: Option<String>,
    pub lease_expires_at: Option<DateTimeUtc>,
    pub last_contact_at: Option<DateTimeUtc>,
    /// The bisection, the current attempt, and the fields of `Notes`.
    #[sea_orm(column_type = "JsonBinary")]
    pub notes: Json,
    pub created_at: DateTimeUtc,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(has_many = "config_version::Entity")]
    ConfigVersions,
    #[sea_orm(has_many = "config_change::Entity")]
    ConfigChanges,
    #[sea_orm(has_many = "drift_finding::Entity")]
    DriftFindings,
    #[sea_orm(has_one = "comparison::Entity")]
    Comparison,
}

impl Related<config_version::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::ConfigVersions.def()
    }
}

impl Related<config_change::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::ConfigChanges.def()
    }
}

impl Related<drift_finding::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::DriftFindings.def()
    }
}

impl Related<comparison::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Comparison.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
