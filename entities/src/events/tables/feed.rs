//! The counter of one feed, `events` or `handoffs`. Its lock puts the feed's entries in order.

use sea_orm::entity::prelude::*;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "feeds")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub name: String,
    pub last_position: i64,
    /// The entries up to this position have been deleted.
    pub expired_until: i64,
    /// For hand-offs: the state of the installation from which they were last worked out.
    pub source: String,
    /// For hand-offs: whether a gateway acknowledges them.
    pub is_acknowledged: bool,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
