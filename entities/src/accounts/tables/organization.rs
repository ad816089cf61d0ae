//! An organization, which owns folders and has quotas.

use sea_orm::entity::prelude::*;

use super::{folder, subject};
use crate::resources::tables::resource;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "organizations")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub seq: i64,
    pub name: String,
    /// Only the limits that differ from the defaults.
    #[sea_orm(column_type = "JsonBinary")]
    pub quotas: Json,
    pub created_at: DateTimeUtc,
    pub display_name: String,
    /// Who last asked for its offboarding, and when.
    pub offboarded_by: Option<String>,
    pub offboarding_since: Option<DateTimeUtc>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(has_many = "folder::Entity")]
    Folders,
    #[sea_orm(has_many = "subject::Entity")]
    Subjects,
    #[sea_orm(has_many = "resource::Entity")]
    Resources,
    #[sea_orm(has_many = "crate::events::tables::subscription::Entity")]
    Subscriptions,
}

impl Related<folder::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Folders.def()
    }
}

impl Related<subject::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Subjects.def()
    }
}

impl Related<resource::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Resources.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
