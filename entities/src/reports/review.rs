//! Finds stored roles, tokens and prefixes that could let one customer reach what belongs to
//! another. They may be intended, so a person must judge each finding.

use trunkline_domain::resource::{Kind, Resource};

use crate::{
    Result, Store, Tx,
    db::{page::PageRequest, sql::sql},
    resources,
};

pub struct Finding {
    /// The id of a role binding, a token or a resource.
    pub target: String,
    pub message: String,
}

pub async fn findings(store: &Store) -> Result<Vec<Finding>> {
    let tx = store.snapshot().await?;
    let mut findings = grants_across_organizations(&tx).await?;
    findings.extend(tokens_of_other_organizations(&tx).await?);
    let public = resources::list(
        &tx,
        &[Kind::PublicConnection],
        Default::default(),
        PageRequest::ALL,
    )
    .await?;
    findings.extend(
        public
            .items
            .iter()
            .flat_map(|stored| unownable_prefixes(&stored.resource)),
    );
    Ok(findings)
}

/// Finds roles that were granted outside the organization that owns the subject.
async fn grants_across_organizations(tx: &Tx) -> Result<Vec<Finding>> {
    let select = "SELECT b.id, b.subject, b.role, owner.name, granted_in.name
                  FROM role_bindings_by_organization b JOIN subjects s ON s.name = b.subject
                  LEFT JOIN organizations owner ON owner.id = s.organization_id
                  LEFT JOIN organizations granted_in ON granted_in.id = b.organization_id
                  WHERE b.organization_id IS DISTINCT FROM s.organization_id ORDER BY b.seq";
    let place = |name: Option<String>| {
        name.map_or("the installation".to_owned(), |name| {
            format!("organization {name}")
        })
    };
    let finding =
        |(id, subject, role, owner, granted_in): (String, String, String, _, _)| Finding {
            message: format!(
                "The subject {subject} belongs to {}, and has the role {role} in {}. \
                 Unless that is meant, run `trunkline role revoke {id}`, \
                 and replace the subject's tokens.",
                place(owner),
                place(granted_in),
            ),
            target: id,
        };
    Ok(sql!(select)
        .all(tx)
        .await?
        .into_iter()
        .map(finding)
        .collect())
}

/// Finds tokens that date from when two organizations could use the same subject name.
///
/// A token does not say who holds it, so each such token is listed until it is revoked or expires.
/// While the other organization's role still exists, that role is the finding instead.
async fn tokens_of_other_organizations(tx: &Tx) -> Result<Vec<Finding>> {
    let select = "
        SELECT DISTINCT t.id, t.subject,
               coalesce(other.name, deleted.before->>'name', granted.organization_id)
        FROM installation i, tokens t JOIN subjects s ON s.name = t.subject
        JOIN audit_trail granted
          ON granted.target = t.subject AND granted.action = 'roleBinding.Create'
        LEFT JOIN organizations other ON other.id = granted.organization_id
        LEFT JOIN audit_trail deleted
          ON deleted.target = granted.organization_id AND deleted.action = 'organization.Delete'
        WHERE t.revoked_at IS NULL AND coalesce(t.expires_at > now(), true)
          AND greatest(t.created_at, granted.time) < least(i.safe_defaults_since, deleted.time)
          AND granted.organization_id IS NOT NULL
          AND granted.organization_id IS DISTINCT FROM s.organization_id
          AND EXISTS (SELECT FROM role_bindings WHERE subject = t.subject)
          AND NOT EXISTS (
              SELECT FROM role_bindings_by_organization b
              WHERE b.subject = t.subject AND b.organization_id = granted.organization_id)
        ORDER BY 1, 3";
    let finding = |(id, subject, organization): (String, String, String)| Finding {
        message: format!(
            "The subject {subject} once had a role in organization {organization}, \
             which may still hold this token and so has the subject's other roles. \
             Give the rightful holder a new one, and run `trunkline token revoke {id}`."
        ),
        target: id,
    };
    Ok(sql!(select)
        .all(tx)
        .await?
        .into_iter()
        .map(finding)
        .collect())
}

/// Finds the prefixes of a public connection that no tenant can own.
fn unownable_prefixes(resource: &Resource) -> Vec<Finding> {
    let prefixes = resource
        .spec
        .connection()
        .into_iter()
        .flat_map(|connection| connection.tenants_public_prefixes());
    let faults = prefixes.filter_map(|(_, prefix)| prefix.require_ownable().err());
    let finding = |fault| Finding {
        target: resource.id.to_string(),
        message: format!("On the {resource}, {fault}"),
    };
    faults.map(|invalid| finding(invalid.description)).collect()
}
