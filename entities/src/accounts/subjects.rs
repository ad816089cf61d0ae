//! Whom each subject belongs to.
//!
//! A token has all the roles of its subject. If two customers could use one name, each would get the other's roles.

use std::collections::BTreeMap;

use trunkline_domain::{
    Time,
    access::Scope,
    id::{OrganizationId, Subject},
};

use crate::{
    Db, Result, Tx,
    db::sql::{parsed, sql, texts},
};

/// A subject's row, locked until the transaction ends.
pub struct Owned {
    /// `None` for the installation's own staff and programs.
    pub organization: Option<OrganizationId>,
    /// Set if the subject has no role left: when it lost the last one.
    pub without_roles_since: Option<Time>,
}

/// The organization that a scope lies in. `None` for the installation and its clusters.
pub async fn organization_of(db: &impl Db, scope: &Scope) -> Result<Option<OrganizationId>> {
    Ok(match scope {
        Scope::Installation | Scope::Cluster(_) => None,
        Scope::Organization(id) => Some(id.clone()),
        Scope::Folder(id) => super::folders::get(db, id)
            .await?
            .map(|folder| folder.organization_id),
    })
}

/// Gives the subject to `organization` unless it has an owner, and returns the owner that it has now.
pub async fn claim(
    tx: &Tx,
    subject: &Subject,
    organization: Option<&OrganizationId>,
) -> Result<Owned> {
    let upsert = "INSERT INTO subjects (name, organization_id) VALUES ($1, $2)
                  ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING organization_id, role_lost_at";
    let claim = sql!(
        upsert,
        subject.as_str(),
        organization.map(ToString::to_string)
    );
    let (owner, role_lost_at): (Option<String>, Option<Time>) = claim.one(tx).await?;
    // This is a statement of its own, so that it sees a grant that held the row's lock until now.
    let select = "SELECT EXISTS (SELECT FROM role_bindings WHERE subject = $1)";
    let has_roles: bool = sql!(select, subject.as_str()).one(tx).await?;
    Ok(Owned {
        organization: owner.map(|id| id.parse()).transpose()?,
        without_roles_since: role_lost_at.filter(|_| !has_roles),
    })
}

/// It comes before the roles are deleted, since a subject is locked before its bindings.
pub async fn note_lost_roles(tx: &Tx, subjects: Vec<String>) -> Result<()> {
    let update = "UPDATE subjects SET role_lost_at = now()
                  WHERE name IN (SELECT name FROM subjects WHERE name = ANY($1) ORDER BY name FOR UPDATE)";
    sql!(update, subjects).run(tx).await.map(drop)
}

/// Gives a subject that has no role to a new owner. Returns the previous holder's tokens, which are now revoked.
pub async fn hand_over(
    tx: &Tx,
    subject: &Subject,
    organization: Option<&OrganizationId>,
    without_roles_since: Time,
) -> Result<Vec<String>> {
    let update = "UPDATE subjects SET organization_id = $2 WHERE name = $1";
    sql!(
        update,
        subject.as_str(),
        organization.map(ToString::to_string)
    )
    .run(tx)
    .await?;
    disown(tx, std::slice::from_ref(subject), Some(without_roles_since)).await
}

/// Frees the names of an organization's subjects, and takes away all their roles. Returns the tokens that it revoked.
pub async fn release_all(tx: &Tx, organization: &OrganizationId) -> Result<Vec<String>> {
    let delete = "DELETE FROM subjects WHERE organization_id = $1 RETURNING name";
    let subjects: Vec<Subject> = parsed(sql!(delete, organization.as_str()).all(tx).await?)?;
    sql!(
        "DELETE FROM role_bindings WHERE subject = ANY($1)",
        texts(&subjects)
    )
    .run(tx)
    .await?;
    disown(tx, &subjects, None).await
}

/// By subject, for those that belong to an organization.
pub async fn organizations(
    db: &impl Db,
    subjects: impl IntoIterator<Item = &Subject>,
) -> Result<BTreeMap<String, String>> {
    let select = "SELECT name, organization_id FROM subjects WHERE name = ANY($1) AND organization_id IS NOT NULL";
    Ok(sql!(select, texts(subjects))
        .all(db)
        .await?
        .into_iter()
        .collect())
}

/// Leaves the next holder of these names nothing of the last one's, and the last one no way in.
async fn disown(
    tx: &Tx,
    subjects: &[Subject],
    created_before: Option<Time>,
) -> Result<Vec<String>> {
    // A repeated key would be answered with the previous holder's operation.
    sql!(
        "DELETE FROM idempotency_keys WHERE subject = ANY($1)",
        texts(subjects)
    )
    .run(tx)
    .await?;
    let revoke = "UPDATE tokens SET revoked_at = now()
                  WHERE subject = ANY($1) AND revoked_at IS NULL AND coalesce(created_at <= $2, true) RETURNING id";
    sql!(revoke, texts(subjects), created_before).all(tx).await
}
