//! Bearer tokens. Only the hash of a token's secret is stored. Secrets are long and random, so a
//! fast hash is enough.

use sha2::{Digest, Sha256};
use trunkline_domain::{
    Time,
    access::Caller,
    id::{OrganizationId, Subject, TokenId, random_text},
    label::Description,
};

use super::{
    Bearer,
    tables::{
        role_binding, service_account,
        token::{ActiveModel, Column, Entity, Model},
    },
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
    /// It is right to the minute.
    pub last_used_at: Option<Time>,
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

/// Returns the bearer of a secret, or `None` if no valid token has it.
/// Nothing is cached, so a revocation or a change of roles applies from the next request on.
pub async fn authenticate(db: &impl Db, secret: &str) -> Result<Option<Bearer>> {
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

/// Narrows a list of tokens. A token must match every part that is given.
#[derive(Default)]
pub struct Filter<'a> {
    pub subject: Option<&'a Subject>,
    /// The token is of one of this organization's service accounts.
    pub organization: Option<&'a OrganizationId>,
    /// The token is this subject's, or of a service account of one of these organizations.
    pub managed_by: Option<(&'a Subject, Vec<OrganizationId>)>,
}

pub async fn list(db: &impl Db, filter: Filter<'_>, page: PageRequest) -> Result<Page<Token>> {
    let is_of_accounts = |organizations: Vec<String>| {
        let accounts = service_account::Entity::find()
            .select_only()
            .column(service_account::Column::Subject)
            .filter(service_account::Column::OrganizationId.eq_any(organizations));
        Column::Subject.in_subquery(accounts.into_query())
    };
    let query = Entity::find()
        .apply_if(filter.subject, |query, subject| {
            query.filter(Column::Subject.eq(subject.as_str()))
        })
        .apply_if(filter.organization, |query, id| {
            query.filter(is_of_accounts(texts([id])))
        })
        .apply_if(filter.managed_by, |query, (subject, ids)| {
            query.filter(
                Column::Subject
                    .eq(subject.as_str())
                    .or(is_of_accounts(texts(ids))),
            )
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
    // An organization can make any number of service accounts, so they share one allowance.
    let allowance = "coalesce((SELECT organization_id FROM service_accounts WHERE subject = tokens.subject), tokens.id)";
    valid()
        .select_only()
        .columns([Column::Id, Column::Subject])
        .expr(grants.into_query())
        .expr(Expr::cust(allowance))
        .expr(Expr::cust(
            "coalesce(last_used_at > now() - interval '1 minute', false)",
        ))
        .filter(condition)
}

/// Runs a statement that `with_grants` has built, and notes the token's use.
pub(super) async fn read_caller(db: &impl Db, select: Sql) -> Result<Option<Bearer>> {
    let row: Option<(String, String, _, String, bool)> = select.optional(db).await?;
    let Some((id, subject, grants, allowance, is_use_noted)) = row else {
        return Ok(None);
    };
    if !is_use_noted {
        let note = "UPDATE tokens SET last_used_at = now()
                    WHERE id IN (SELECT id FROM tokens WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED)";
        // Reads must go on while Postgres takes no writes.
        let _ = sql!(note, &id).run(db).await;
    }
    let caller = Caller {
        subject: subject.parse()?,
        grants: serde_json::from_value(grants)?,
    };
    Ok(Some(Bearer {
        token: Some(id.parse()?),
        allowance,
        caller,
        groups: Vec::new(),
    }))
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
            last_used_at: row.last_used_at,
        })
    }
}
