//! Records which organization owns each subject's name, and each group.
//!
//! A token has all the roles of its subject. If two customers could use the same name, each would
//! get the other's roles.

use std::collections::BTreeMap;

use trunkline_domain::{
    Time,
    access::Scope,
    id::{OrganizationId, Subject},
};

use super::{
    folders,
    tables::{
        role_binding,
        subject::{ActiveModel, Column, Entity},
        token,
    },
};
use crate::{Db, Result, Tx, db::prelude::*, operations::tables::idempotency_key};

/// Who owns a subject. The subject's row stays locked until the transaction ends.
pub struct Ownership {
    /// `None` for the installation's own staff and programs.
    pub organization: Option<OrganizationId>,
    /// When the subject lost its last role. `None` if it has a role, or has never lost one.
    pub without_roles_since: Option<Time>,
}

/// Returns the organization in which a scope lies, or `None` if it lies in none.
pub async fn organization_of(db: &impl Db, scope: &Scope) -> Result<Option<OrganizationId>> {
    Ok(match scope {
        Scope::Installation | Scope::Cluster(_) | Scope::Partner(_) => None,
        Scope::Organization(id) => Some(id.clone()),
        Scope::Folder(id) => folders::get(db, id)
            .await?
            .map(|folder| folder.organization_id),
    })
}

/// Who owns a subject's name.
#[derive(PartialEq)]
pub enum Owner {
    /// The subject has never had a role.
    Nobody,
    Installation,
    Organization(OrganizationId),
}

pub async fn owner(db: &impl Db, subject: &Subject) -> Result<Owner> {
    let row = Entity::find_by_id(subject.as_str()).one(db).await?;
    Ok(match row.map(|row| row.organization_id) {
        None => Owner::Nobody,
        Some(None) => Owner::Installation,
        Some(Some(id)) => Owner::Organization(id.parse()?),
    })
}

/// Gives a new subject to `organization`. Locks the subject, new or not, and returns its owner.
pub async fn claim(
    tx: &Tx,
    subject: &impl ToString,
    organization: Option<&OrganizationId>,
) -> Result<Ownership> {
    let new_row = ActiveModel {
        name: Set(subject.to_string()),
        organization_id: Set(organization.map(ToString::to_string)),
        ..Default::default()
    };
    // This update changes nothing. It makes Postgres lock and return the existing row.
    let keep_existing = OnConflict::column(Column::Name)
        .update_column(Column::Name)
        .to_owned();
    let row = Entity::insert(new_row)
        .on_conflict(keep_existing)
        .exec_with_returning(tx)
        .await?;
    // The roles are read by a separate statement, so that it sees a grant whose transaction held
    // the subject's lock until now.
    let roles =
        role_binding::Entity::find().filter(role_binding::Column::Subject.eq(subject.to_string()));
    let has_roles = exists(tx, roles).await?;
    Ok(Ownership {
        organization: row.organization_id.map(|id| id.parse()).transpose()?,
        without_roles_since: row.role_lost_at.filter(|_| !has_roles),
    })
}

/// Records that these subjects lose a role now. Call this before deleting the bindings, because the
/// lock order puts subjects before their bindings.
pub async fn note_lost_roles(tx: &Tx, subjects: Vec<String>) -> Result<()> {
    let locked_in_order = Entity::find()
        .select_only()
        .column(Column::Name)
        .filter(Column::Name.eq_any(subjects))
        .order_by_asc(Column::Name)
        .lock_exclusive();
    Entity::update_many()
        .col_expr(Column::RoleLostAt, expr::now())
        .filter(Column::Name.in_subquery(locked_in_order.into_query()))
        .exec(tx)
        .await?;
    Ok(())
}

/// Gives a subject that has no role to a new owner. Revokes the previous holder's tokens, and
/// returns their ids.
pub async fn hand_over(
    tx: &Tx,
    subject: &impl ToString,
    organization: Option<&OrganizationId>,
    without_roles_since: Time,
) -> Result<Vec<String>> {
    let owner = organization.map(ToString::to_string);
    Entity::update_many()
        .col_expr(Column::OrganizationId, owner.into())
        .filter(Column::Name.eq(subject.to_string()))
        .exec(tx)
        .await?;
    disown(tx, vec![subject.to_string()], Some(without_roles_since)).await
}

/// Frees the names of an organization's subjects, and takes away all their roles.
/// Revokes their tokens, and returns the tokens' ids.
pub async fn release_all(tx: &Tx, organization: &OrganizationId) -> Result<Vec<String>> {
    release_where(tx, Column::OrganizationId.eq(organization.as_str())).await
}

/// Does the same for one subject.
pub async fn release(tx: &Tx, subject: &Subject) -> Result<Vec<String>> {
    release_where(tx, Column::Name.eq(subject.as_str())).await
}

async fn release_where(tx: &Tx, condition: Expr) -> Result<Vec<String>> {
    let deleted = Entity::delete_many()
        .filter(condition)
        .exec_with_returning(tx)
        .await?;
    let subjects: Vec<String> = deleted.into_iter().map(|row| row.name).collect();
    role_binding::Entity::delete_many()
        .filter(role_binding::Column::Subject.eq_any(subjects.clone()))
        .exec(tx)
        .await?;
    disown(tx, subjects, None).await
}

/// Maps each of these subjects that belongs to an organization to that organization's id.
pub async fn organizations(
    db: &impl Db,
    subjects: impl IntoIterator<Item = &Subject>,
) -> Result<BTreeMap<String, String>> {
    let rows = Entity::find()
        .filter(Column::Name.eq_any(texts(subjects)))
        .all(db)
        .await?;
    Ok(rows
        .into_iter()
        .filter_map(|row| Some((row.name, row.organization_id?)))
        .collect())
}

/// Separates these names from their last holder, by deleting their idempotency keys and revoking
/// their tokens. Tokens newer than `created_until` are spared. Returns the revoked tokens' ids.
async fn disown(
    tx: &Tx,
    subjects: Vec<String>,
    created_until: Option<Time>,
) -> Result<Vec<String>> {
    // If the next holder reused a key, the API would answer with the previous holder's operation.
    idempotency_key::Entity::delete_many()
        .filter(idempotency_key::Column::Subject.eq_any(subjects.clone()))
        .exec(tx)
        .await?;
    let revoked = token::Entity::update_many()
        .col_expr(token::Column::RevokedAt, expr::now())
        .filter(token::Column::Subject.eq_any(subjects))
        .filter(token::Column::RevokedAt.is_null())
        .apply_if(created_until, |update, time| {
            update.filter(token::Column::CreatedAt.lte(time))
        })
        .exec_with_returning(tx)
        .await?;
    Ok(revoked.into_iter().map(|token| token.id).collect())
}
