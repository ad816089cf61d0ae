//! A sign-in to the dashboard, of whose secret only the hash is stored.

use sea_orm::entity::prelude::*;

use super::token;

#[derive(Clone, Debug, DeriveEntityModel)]
#[sea_orm(table_name = "sessions")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub hash: Vec<u8>,
    /// `None` for a sign-in through the identity provider, which has `person_id` instead.
    pub token_id: Option<String>,
    pub expires_at: DateTimeUtc,
    pub person_id: Option<String>,
    pub groups: Vec<String>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(
        belongs_to = "token::Entity",
        from = "Column::TokenId",
        to = "token::Column::Id"
    )]
    Token,
}

impl Related<token::Entity> for Entity {
    fn to() -> RelationDef {
        Relation::Token.def()
    }
}

impl ActiveModelBehavior for ActiveModel {}
