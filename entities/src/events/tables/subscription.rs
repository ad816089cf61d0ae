//! Where some events are to be sent.

use sea_orm::entity::prelude::*;

use super::delivery;
use crate::accounts::tables::{folder, organization};

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "subscriptions")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub seq: i64,
    pub organization_id: Option<String>,
    pub folder_id: Option<String>,
    pub partner_id: Option<String>,
    pub types: Vec<String>,
    /// The URL with its sealed secret, or the mail address.
    #[sea_orm(column_type = "JsonBinary")]
    pub receiver: Json,
    pub description: String,
    pub created_at: DateTimeUtc,
    /// Until then, one server sends this subscription's deliveries.
    pub leased_until: DateTimeUtc,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "organization::Entity",
        from = "Column::OrganizationId",
        to = "organization::Column::Id",
        on_delete = "Cascade"
    )]
    Organization,
    #[sea_orm(
        belongs_to = "folder::Entity",
        from = "Column::FolderId",
        to = "folder::Column::Id",
        on_delete = "Cascade"
    )]
    Folder,
    #[sea_orm(has_many = "delivery::Entity")]
    Deliveries,
}

impl Related<organization::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Organization.def()
    }
}

impl Related<folder::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Folder.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
