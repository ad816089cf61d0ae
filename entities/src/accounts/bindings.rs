//! Grants and revokes roles. A role binding gives one subject one role in one scope.

use trunkline_domain::{
    Reason, Refusal, Time,
    access::{Grant, Holder, Scope},
    id::{BindingId, OrganizationId, Subject},
};

use super::{
    service_accounts, subjects,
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
    pub holder: Holder,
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

/// Grants a role. If the holder already has the role, this returns the existing binding.
pub async fn grant(tx: &Tx, holder: &Holder, grant: &Grant, granter: Granter) -> Result<Granted> {
    let revoked_tokens = match holder {
        // A person has no token that another organization could hold, and may work for several.
        Holder::Subject(subject) if subject.is_person() => Vec::new(),
        Holder::Subject(subject) => claim(tx, subject, grant, granter).await?,
        Holder::Group(_) => {
            claim_group(tx, holder, grant, granter).await?;
            Vec::new()
        }
    };
    Ok(Granted {
        binding: upsert(tx, holder, grant).await?,
        revoked_tokens,
    })
}

/// Makes sure that the subject may get a role in the grant's scope. Returns the ids of the tokens that
/// this revokes.
async fn claim(tx: &Tx, subject: &Subject, grant: &Grant, granter: Granter) -> Result<Vec<String>> {
    let organization = subjects::organization_of(tx, &grant.scope).await?;
    let home = service_accounts::organization_of(tx, subject).await?;
    if home.is_some() && (home != organization || !grant.role.is_for_tenants()) {
        let description = "A service account has only the roles that its own organization's admin can grant, \
                           because that admin makes its tokens. Use another subject.";
        return Err(Refusal::field("subject", Reason::SubjectTaken, description).into());
    }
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
    Ok(revoked_tokens)
}

/// A group belongs to one organization, so that no tenant can draw another's people into its folders. The
/// operator's word counts more: its grant to a group without a role, or to staff, takes the group over.
async fn claim_group(tx: &Tx, group: &Holder, grant: &Grant, granter: Granter) -> Result<()> {
    let organization = subjects::organization_of(tx, &grant.scope).await?;
    let ownership = subjects::claim(tx, group, organization.as_ref()).await?;
    if ownership.organization == organization {
        return Ok(());
    }
    if granter == Granter::Tenant {
        let description =
            "This group is in use outside this organization. Ask the operator to grant the role.";
        return Err(Refusal::field("group", Reason::SubjectTaken, description).into());
    }
    if organization.is_none() || ownership.without_roles_since.is_some() {
        subjects::hand_over(tx, group, organization.as_ref(), trunkline_domain::now()).await?;
    }
    Ok(())
}

/// Lists the roles that an organization's subjects and groups have outside it.
pub async fn held_elsewhere(db: &impl Db, organization: &OrganizationId) -> Result<Vec<Binding>> {
    let is_elsewhere = "id IN (SELECT b.id FROM role_bindings_by_organization b JOIN subjects s ON s.name = b.subject
                               WHERE s.organization_id = $1 AND b.organization_id IS DISTINCT FROM s.organization_id)";
    let query = Entity::find().filter(Expr::cust_with_values(
        is_elsewhere,
        [organization.as_str()],
    ));
    Ok(PageRequest::ALL
        .fetch(db, query, Column::Seq, Order::Asc)
        .await?
        .items)
}

async fn upsert(tx: &Tx, holder: &Holder, grant: &Grant) -> Result<Binding> {
    let row = ActiveModel {
        id: Set(BindingId::generate().to_string()),
        subject: Set(holder.to_string()),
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
    holders: Option<Vec<Holder>>,
    page: PageRequest,
) -> Result<Page<Binding>> {
    let query = Entity::find()
        .apply_if(
            scope.map(serde_json::to_value).transpose()?,
            |query, scope| query.filter(Column::Scope.eq(scope)),
        )
        .apply_if(holders, |query, holders| {
            query.filter(Column::Subject.is_one_of(texts(holders)))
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
            holder: row.subject.parse()?,
            grant,
            created_at: row.created_at,
        })
    }
}
