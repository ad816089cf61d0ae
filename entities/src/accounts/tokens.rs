//! Bearer tokens. Only the hash of a token's secret is stored. Secrets are long and random, so a
//! fast hash is enough.

use sha2::{Digest, Sha256};
use trunkline_domain::{
    Time,
    access::Caller,
    id::{OrganizationId, Subject, TokenId, random_text},
    label::Description,
};

use super::tables::{
    role_binding,
    token::{ActiveModel, Column, Entity, Model},
};
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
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

/// Returns the new token and its secret. The secret is not stored, so it cannot be read again.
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

/// Returns the token and the caller that a secret stands for, or `None` if no valid token has it.
/// Nothing is cached, so a revocation or a change of roles applies from the next request on.
pub async fn authenticate(db: &impl Db, secret: &str) -> Result<Option<(TokenId, Caller)>> {
    let select = built_once!(with_grants(Column::Hash.eq_parameter(1)), hash(secret));
    read_caller(db, select).await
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

/// Returns the tokens of the subjects that belong to an organization, oldest first.
pub async fn of_organization(db: &impl Db, organization: &OrganizationId) -> Result<Vec<Token>> {
    use super::tables::subject;
    let members = subject::Entity::find()
        .select_only()
        .column(subject::Column::Name)
        .filter(subject::Column::OrganizationId.eq(organization.as_str()));
    let query = Entity::find().filter(Column::Subject.in_subquery(members.into_query()));
    let all = PageRequest::ALL.fetch(db, query, Column::Seq, Order::Asc);
    Ok(all.await?.items)
}

/// Revokes the token. A token that is already revoked keeps the time of its first revocation.
pub async fn revoke(tx: &Tx, id: &TokenId) -> Result<Token> {
    let revoked_at = Func::coalesce([Column::RevokedAt.into_expr(), expr::now()]);
    Entity::update_many()
        .col_expr(Column::RevokedAt, revoked_at.into())
        .filter(Column::Id.eq(id.as_str()))
        .exec_with_returning(tx)
        .await?
        .pop()
        .ok_or_else(|| Error::internal("tokens are never deleted"))?
        .try_into()
}

/// Selects the tokens that are neither revoked nor expired.
pub(super) fn valid() -> Select<Entity> {
    let never_expires = Column::ExpiresAt.is_null();
    Entity::find()
        .filter(Column::RevokedAt.is_null())
        .filter(never_expires.or(Column::ExpiresAt.is_after(expr::now())))
}

/// Selects the valid token that meets `condition`, with its subject's roles.
pub(super) fn with_grants(condition: Expr) -> Select<Entity> {
    let as_json = "coalesce(jsonb_agg(jsonb_build_object('role', role, 'scope', scope)), '[]')";
    let grants = role_binding::Entity::find()
        .select_only()
        .expr(Expr::cust(as_json))
        .filter(role_binding::Column::Subject.eq_column(Column::Subject));
    valid()
        .select_only()
        .columns([Column::Id, Column::Subject])
        .expr(grants.into_query())
        .filter(condition)
}

/// Runs a statement that `with_grants` has built.
pub(super) async fn read_caller(db: &impl Db, select: Sql) -> Result<Option<(TokenId, Caller)>> {
    let row: Option<(String, String, _)> = select.optional(db).await?;
    let Some((id, subject, grants)) = row else {
        return Ok(None);
    };
    let caller = Caller {
        subject: subject.parse()?,
        grants: serde_json::from_value(grants)?,
    };
    Ok(Some((id.parse()?, caller)))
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
