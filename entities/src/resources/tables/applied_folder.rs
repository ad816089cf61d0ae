//! The paths by which a config file named its folders when the file was last applied.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "applied_folders")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub export: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub file_name: String,
    /// Maps a folder's id to a path such as `example-corp/default`.
    #[sea_orm(column_type = "JsonBinary")]
    pub paths: Json,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
