//! Role bindings: one subject's role in one scope.

use sea_orm::{ColumnTrait, EntityTrait, Order, QueryFilter, QueryTrait};
use trunkline_domain::{
    Reason, Refusal, Time,
    access::{Grant, Scope},
    id::{BindingId, Subject},
};

use super::subjects;
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        sql::sql,
    },
    tables::role_binding::{Column, Entity, Model},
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
    /// An admin of an organization or a folder, who may name only that organization's subjects and new ones.
    Tenant,
    /// An admin of the installation, who may grant across organizations.
    Installation,
}

pub struct Granted {
    pub binding: Binding,
    /// The ids of the tokens that the name's previous holder had.
    pub revoked_tokens: Vec<String>,
}

/// Granting a role again returns the binding that is there.
pub async fn grant(tx: &Tx, subject: &Subject, grant: &Grant, granter: Granter) -> Result<Granted> {
    let organization = subjects::organization_of(tx, &grant.scope).await?;
    let owned = subjects::claim(tx, subject, organization.as_ref()).await?;
    let mut revoked_tokens = Vec::new();
    if owned.organization != organization {
        if granter == Granter::Tenant {
            let description = format!(
                "The name {subject} is in use outside this organization, and its tokens would get this role. \
                 Choose another name, such as one that starts with your organization's."
            );
            return Err(Refusal::field("subject", Reason::SubjectTaken, description).into());
        }
        if let Some(since) = owned.without_roles_since {
            revoked_tokens = subjects::hand_over(tx, subject, organization.as_ref(), since).await?;
        }
    }
    Ok(Granted {
        binding: upsert(tx, subject, grant).await?,
        revoked_tokens,
    })
}

async fn upsert(tx: &Tx, subject: &Subject, grant: &Grant) -> Result<Binding> {
    let upsert = sql!(
        "INSERT INTO role_bindings (id, subject, role, scope) VALUES ($1, $2, $3, $4)
         ON CONFLICT (subject, role, scope) DO UPDATE SET role = excluded.role RETURNING *",
        BindingId::generate().as_str(),
        subject.as_str(),
        grant.role.as_str(),
        serde_json::to_value(&grant.scope)?,
    );
    Entity::find()
        .from_raw_sql(upsert.0)
        .one(tx)
        .await?
        .ok_or_else(|| Error::internal("an upsert gave no row"))?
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
    subjects::note_lost_roles(
        tx,
        sql!(
            "SELECT subject FROM role_bindings WHERE id = $1",
            id.as_str()
        )
        .all(tx)
        .await?,
    )
    .await?;
    sql!("DELETE FROM role_bindings WHERE id = $1", id.as_str())
        .run(tx)
        .await
        .map(drop)
}

pub async fn delete_in(tx: &Tx, scope: &Scope) -> Result<()> {
    let scope = serde_json::to_value(scope)?;
    subjects::note_lost_roles(
        tx,
        sql!(
            "SELECT subject FROM role_bindings WHERE scope = $1",
            scope.clone()
        )
        .all(tx)
        .await?,
    )
    .await?;
    sql!("DELETE FROM role_bindings WHERE scope = $1", scope)
        .run(tx)
        .await
        .map(drop)
}

/// Whether someone can still administer the installation. Calls take turns, so two cannot each count on the other's admin.
pub async fn an_admin_remains(tx: &Tx) -> Result<bool> {
    sql!("SELECT 1 FROM installation FOR NO KEY UPDATE")
        .run(tx)
        .await?;
    let select = "SELECT EXISTS (SELECT FROM role_bindings b JOIN tokens t USING (subject)
        WHERE role = 'admin' AND scope->>'type' = 'installation' AND revoked_at IS NULL AND coalesce(expires_at > now(), true))";
    sql!(select).one(tx).await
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
