//! What is stored and allowed, but could let one customer reach another's things. A person must judge each finding.

use trunkline_domain::resource::{Kind, Resource};

use crate::{Result, Store, Tx, page::PageRequest, resources, sql::sql};

pub struct Finding {
    /// The id of a role binding, a token or a resource.
    pub target: String,
    pub message: String,
}

pub async fn findings(store: &Store) -> Result<Vec<Finding>> {
    let tx = store.snapshot().await?;
    let mut findings = grants_across_organizations(&tx).await?;
    findings.extend(tokens_of_deleted_organizations(&tx).await?);
    let public = resources::list(&tx, &[Kind::PublicConnection], Default::default(), PageRequest::ALL).await?;
    findings.extend(public.items.iter().flat_map(|stored| unownable_prefixes(&stored.resource)));
    Ok(findings)
}

async fn grants_across_organizations(tx: &Tx) -> Result<Vec<Finding>> {
    let select = "SELECT b.id, b.subject, b.role, owner.name, granted_in.name
                  FROM role_bindings_by_organization b JOIN subjects s ON s.name = b.subject
                  LEFT JOIN organizations owner ON owner.id = s.organization_id
                  LEFT JOIN organizations granted_in ON granted_in.id = b.organization_id
                  WHERE b.organization_id IS DISTINCT FROM s.organization_id ORDER BY b.seq";
    let place =
        |name: Option<String>| name.map_or("the installation".to_owned(), |name| format!("organization {name}"));
    let finding = |(id, subject, role, owner, granted_in): (String, String, String, _, _)| Finding {
        message: format!(
            "The subject {subject} belongs to {}, and has the role {role} in {}. \
             Unless that is meant, run `trunkline role revoke {id}`.",
            place(owner),
            place(granted_in),
        ),
        target: id,
    };
    Ok(sql!(select).all(tx).await?.into_iter().map(finding).collect())
}

async fn tokens_of_deleted_organizations(tx: &Tx) -> Result<Vec<Finding>> {
    let select = "SELECT id, subject, organization_name FROM tokens_of_deleted_organizations
                  WHERE subject IN (SELECT subject FROM role_bindings) ORDER BY id";
    let finding = |(id, subject, organization): (String, String, String)| Finding {
        message: format!(
            "A token of {subject} dates from the deleted organization {organization}, and has the roles that {subject} \
             was given since. Unless it is still the same holder's, run `trunkline token revoke {id}`."
        ),
        target: id,
    };
    Ok(sql!(select).all(tx).await?.into_iter().map(finding).collect())
}

fn unownable_prefixes(resource: &Resource) -> Vec<Finding> {
    let prefixes = resource.spec.connection().into_iter().flat_map(|connection| connection.tenants_public_prefixes());
    let faults = prefixes.filter_map(|(_, prefix)| prefix.require_ownable().err());
    let finding = |fault| Finding { target: resource.id.to_string(), message: format!("On the {resource}, {fault}") };
    faults.map(|invalid| finding(invalid.description)).collect()
}
