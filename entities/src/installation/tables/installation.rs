//! The one row that describes this installation.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "installation")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    /// The id that devices' markers carry instead, if one was carried over from a config file.
    pub marked_as: Option<String>,
    /// Tells a wrong secret key from the right one.
    pub key_check: Option<String>,
    #[sea_orm(column_type = "JsonBinary", nullable)]
    pub inventory: Option<Json>,
    /// Random, so that a cache keyed by it stays right when a backup is restored.
    pub inventory_revision: String,
    /// When the migration `0002_safe_defaults` ran.
    pub safe_defaults_since: DateTimeUtc,
    /// Differs from the time in the view `database_origin` after a dump is restored.
    pub known_origin: Option<DateTimeUtc>,
    /// The inventory file that an agent last pushed.
    #[sea_orm(column_type = "JsonBinary", nullable)]
    pub applied_inventory: Option<Json>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
