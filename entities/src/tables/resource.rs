use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "resources")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    pub seq: i64,
    pub kind: String,
    pub organization_id: Option<String>,
    pub folder_id: Option<String>,
    pub name: String,
    pub description: String,
    pub labels: Json,
    pub deletion_protection: bool,
    pub created_at: DateTimeUtc,
    pub spec: Json,
    pub status: String,
    pub operation_id: Option<String>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
