//! A subject whose tokens its organization's admins manage.

use sea_orm::entity::prelude::*;

use super::subject;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "service_accounts")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub seq: i64,
    pub organization_id: String,
    pub name: String,
    pub subject: String,
    pub description: String,
    pub created_at: DateTimeUtc,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "subject::Entity",
        from = "Column::Subject",
        to = "subject::Column::Name",
        on_delete = "Cascade"
    )]
    Subject,
}

impl Related<subject::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Subject.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
