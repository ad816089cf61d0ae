//! Grants and revokes roles. A role binding gives one subject one role in one scope.

use trunkline_domain::{
    Reason, Refusal, Time,
    access::{Grant, Scope},
    id::{BindingId, Subject},
};

use super::{
    subjects,
    tables::{
        role_binding::{ActiveModel, Column, Entity, Model},
        token,
    },
    tokens,
};
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
    installation::tables::installation,
};

#[derive(Clone, Debug)]
pub struct Binding {
    pub id: BindingId,
    pub subject: Subject,
    pub grant: Grant,
    pub created_at: Time,
}

/// On whose authority a role is granted.
#[derive(Clone, Copy, PartialEq)]
pub enum Granter {
    /// An admin of an organization or a folder, who may grant only to new subjects and to that
    /// organization's own.
    Tenant,
    /// An admin of the installation, who may grant across organizations.
    Installation,
}

pub struct Granted {
    pub binding: Binding,
    /// The ids of the tokens that were revoked because they belonged to the name's previous holder.
    pub revoked_tokens: Vec<String>,
}

/// Grants a role. If the subject already has the role, this returns the existing binding.
pub async fn grant(tx: &Tx, subject: &Subject, grant: &Grant, granter: Granter) -> Result<Granted> {
    let organization = subjects::organization_of(tx, &grant.scope).await?;
    let ownership = subjects::claim(tx, subject, organization.as_ref()).await?;
    let mut revoked_tokens = Vec::new();
    if ownership.organization != organization {
        if granter == Granter::Tenant {
            let description = format!(
                "The name {subject} is in use outside this organization, \
                 and its tokens would get this role. \
                 Choose another name, such as one that starts with your organization's."
            );
            return Err(Refusal::field("subject", Reason::SubjectTaken, description).into());
        }
        if let Some(since) = ownership.without_roles_since {
            revoked_tokens = subjects::hand_over(tx, subject, organization.as_ref(), since).await?;
        }
    }
    Ok(Granted {
        binding: upsert(tx, subject, grant).await?,
        revoked_tokens,
    })
}

async fn upsert(tx: &Tx, subject: &Subject, grant: &Grant) -> Result<Binding> {
    let row = ActiveModel {
        id: Set(BindingId::generate().to_string()),
        subject: Set(subject.to_string()),
        role: Set(grant.role.as_str().to_owned()),
        scope: Set(serde_json::to_value(&grant.scope)?),
        ..Default::default()
    };
    // This update changes nothing. Unlike DO NOTHING, it makes Postgres return the existing row.
    let keep_existing = OnConflict::columns([Column::Subject, Column::Role, Column::Scope])
        .update_column(Column::Role)
        .to_owned();
    Entity::insert(row)
        .on_conflict(keep_existing)
        .exec_with_returning(tx)
        .await?
        .try_into()
}

pub async fn get(db: &impl Db, id: &BindingId) -> Result<Option<Binding>> {
    Entity::find_by_id(id.as_str())
        .one(db)
        .await?
        .map(Binding::try_from)
        .transpose()
}

pub async fn list(
    db: &impl Db,
    scope: Option<&Scope>,
    subject: Option<&Subject>,
    page: PageRequest,
) -> Result<Page<Binding>> {
    let query = Entity::find()
        .apply_if(
            scope.map(serde_json::to_value).transpose()?,
            |query, scope| query.filter(Column::Scope.eq(scope)),
        )
        .apply_if(subject, |query, subject| {
            query.filter(Column::Subject.eq(subject.as_str()))
        });
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

pub async fn delete(tx: &Tx, id: &BindingId) -> Result<()> {
    delete_where(tx, Column::Id.eq(id.as_str())).await
}

/// Deletes the bindings that were granted on exactly this scope.
pub async fn delete_in(tx: &Tx, scope: &Scope) -> Result<()> {
    delete_where(tx, Column::Scope.eq(serde_json::to_value(scope)?)).await
}

/// Whether some admin of the installation still has a valid token.
///
/// A lock serializes the callers, so two transactions cannot each count on the admin that the other
/// one removes.
pub async fn an_admin_remains(tx: &Tx) -> Result<bool> {
    let lock = installation::Entity::find()
        .select_only()
        .column(installation::Column::Id)
        .lock(LockType::NoKeyUpdate);
    Sql::from_query(lock).run(tx).await?;
    let admins = Entity::find()
        .select_only()
        .column(Column::Subject)
        .filter(Column::Role.eq_literal("admin"))
        .filter(Expr::cust("scope->>'type' = 'installation'"));
    let is_admins = token::Column::Subject.in_subquery(admins.into_query());
    exists(tx, tokens::valid().filter(is_admins)).await
}

async fn delete_where(tx: &Tx, condition: Expr) -> Result<()> {
    let holders = Entity::find()
        .select_only()
        .column(Column::Subject)
        .filter(condition.clone())
        .into_tuple()
        .all(tx)
        .await?;
    subjects::note_lost_roles(tx, holders).await?;
    Entity::delete_many().filter(condition).exec(tx).await?;
    Ok(())
}

impl TryFrom<Model> for Binding {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        let grant = Grant {
            role: row.role.parse()?,
            scope: serde_json::from_value(row.scope)?,
        };
        Ok(Self {
            id: row.id.parse()?,
            subject: row.subject.parse()?,
            grant,
            created_at: row.created_at,
        })
    }
}
