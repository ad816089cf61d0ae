//! Bearer tokens. Only their hashes are stored; they are long and random, so a fast hash is enough.

use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, Order, QueryFilter, QueryTrait, Set};
use sha2::{Digest, Sha256};
use trunkline_domain::{
    Time,
    access::Caller,
    id::{Subject, TokenId, random_text},
    label::Description,
};

use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        sql::sql,
    },
    tables::token::{ActiveModel, Column, Entity, Model},
};

#[derive(Clone, Debug)]
pub struct Token {
    pub id: TokenId,
    pub subject: Subject,
    pub description: Description,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

macro_rules! select_bearer {
    ($token:literal) => {
        concat!(
            "SELECT id, subject, (SELECT coalesce(jsonb_agg(jsonb_build_object('role', role, 'scope', scope)), '[]')
                                  FROM role_bindings b WHERE b.subject = t.subject)
             FROM tokens t WHERE revoked_at IS NULL AND coalesce(expires_at > now(), true) AND ",
            $token
        )
    };
}

pub(super) use select_bearer;

/// Returns the token and its secret, which cannot be had again.
pub async fn create(
    tx: &Tx,
    subject: &Subject,
    description: &Description,
    expires_at: Option<Time>,
) -> Result<(Token, String)> {
    let secret = format!("tl_{}", random_text(48));
    let row = ActiveModel {
        id: Set(TokenId::generate().to_string()),
        hash: Set(hash(&secret)),
        subject: Set(subject.to_string()),
        description: Set(description.to_string()),
        expires_at: Set(expires_at),
        ..Default::default()
    };
    Ok((row.insert(tx).await?.try_into()?, secret))
}

/// Nothing is cached, so a revocation or a change of roles holds from the next request on.
pub async fn authenticate(db: &impl Db, secret: &str) -> Result<Option<(TokenId, Caller)>> {
    bearer(db, select_bearer!("hash = $1"), secret).await
}

/// `select` is a `select_bearer!`, which gets the secret's hash.
pub(super) async fn bearer(
    db: &impl Db,
    select: &'static str,
    secret: &str,
) -> Result<Option<(TokenId, Caller)>> {
    let Some((id, subject, grants)) = sql!(select, hash(secret))
        .optional::<(String, String, _)>(db)
        .await?
    else {
        return Ok(None);
    };
    Ok(Some((
        id.parse()?,
        Caller {
            subject: subject.parse()?,
            grants: serde_json::from_value(grants)?,
        },
    )))
}

pub async fn get(db: &impl Db, id: &TokenId) -> Result<Option<Token>> {
    Entity::find_by_id(id.as_str())
        .one(db)
        .await?
        .map(Token::try_from)
        .transpose()
}

pub async fn list(
    db: &impl Db,
    subject: Option<&Subject>,
    page: PageRequest,
) -> Result<Page<Token>> {
    let query = Entity::find().apply_if(subject, |query, subject| {
        query.filter(Column::Subject.eq(subject.as_str()))
    });
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

pub async fn revoke(tx: &Tx, id: &TokenId) -> Result<Token> {
    let update = sql!(
        "UPDATE tokens SET revoked_at = coalesce(revoked_at, now()) WHERE id = $1 RETURNING *",
        id.as_str()
    );
    Entity::find()
        .from_raw_sql(update.0)
        .one(tx)
        .await?
        .ok_or_else(|| Error::internal("tokens are never deleted"))?
        .try_into()
}

pub(super) fn hash(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}

impl TryFrom<Model> for Token {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        Ok(Self {
            id: row.id.parse()?,
            subject: row.subject.parse()?,
            description: row.description.parse()?,
            created_at: row.created_at,
            expires_at: row.expires_at,
            revoked_at: row.revoked_at,
        })
    }
}
