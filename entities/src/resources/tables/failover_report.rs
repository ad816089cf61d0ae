//! One failover test of a connection, and what it has shown.

use sea_orm::entity::prelude::*;

use super::resource;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "failover_reports")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub operation_id: String,
    pub connection_id: String,
    /// `None` until the edge has shut the connection's BGP.
    pub started_at: Option<DateTimeUtc>,
    pub ended_at: Option<DateTimeUtc>,
    #[sea_orm(column_type = "JsonBinary")]
    pub findings: Json,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "resource::Entity",
        from = "Column::ConnectionId",
        to = "resource::Column::Id",
        on_delete = "Cascade"
    )]
    Connection,
}

impl Related<resource::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Connection.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
