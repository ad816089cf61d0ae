//! A subject, and the organization that owns its name.

use sea_orm::entity::prelude::*;

use super::organization;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "subjects")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub name: String,
    /// `None` for the installation's own staff and programs.
    pub organization_id: Option<String>,
    /// When a role was last taken from the subject.
    pub role_lost_at: Option<DateTimeUtc>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "organization::Entity",
        from = "Column::OrganizationId",
        to = "organization::Column::Id"
    )]
    Organization,
    #[sea_orm(has_one = "super::service_account::Entity")]
    ServiceAccount,
}

impl Related<organization::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Organization.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
