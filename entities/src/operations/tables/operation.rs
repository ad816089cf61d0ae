//! An operation, with its workflow's position and state.

use sea_orm::entity::prelude::*;

use super::{idempotency_key, step, step_failure, submitted_form};
use crate::{clusters::tables::config_version, resources::tables::resource};

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "operations")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub seq: i64,
    pub workflow: String,
    pub workflow_version: i32,
    /// What the caller asked for, such as `Create` or `Move`.
    pub verb: String,
    pub organization_id: String,
    pub folder_id: String,
    pub resource_id: String,
    pub created_by: String,
    pub created_at: DateTimeUtc,
    pub modified_at: DateTimeUtc,
    #[sea_orm(column_type = "JsonBinary")]
    pub state: Json,
    /// `None` once the operation is done.
    pub next_step: Option<String>,
    #[sea_orm(column_type = "JsonBinary", nullable)]
    pub error: Option<Json>,
    /// How many times in a row the next step has failed.
    pub failures: i32,
    /// `None` while the operation is parked on its versions.
    pub due_at: Option<DateTimeUtc>,
    /// When the operation was last saved, or last claimed by the sweeper.
    pub hinted_at: DateTimeUtc,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(has_many = "step::Entity")]
    Steps,
    #[sea_orm(has_many = "step_failure::Entity")]
    StepFailures,
    #[sea_orm(has_one = "idempotency_key::Entity")]
    IdempotencyKey,
    #[sea_orm(has_one = "submitted_form::Entity")]
    SubmittedForm,
    #[sea_orm(has_many = "resource::Entity")]
    HeldResources,
    #[sea_orm(has_many = "config_version::Entity")]
    ConfigVersions,
}

impl Related<step::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Steps.def()
    }
}

impl Related<step_failure::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::StepFailures.def()
    }
}

impl Related<idempotency_key::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::IdempotencyKey.def()
    }
}

impl Related<submitted_form::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::SubmittedForm.def()
    }
}

impl Related<resource::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::HeldResources.def()
    }
}

impl Related<config_version::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::ConfigVersions.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
