//! Uniqueness and references, each backed by a constraint.

use trunkline_domain::{
    id::ResourceId,
    net::Prefix,
    resource::{Claim, Footprint, PrefixClaim},
};

use crate::{
    Result, Tx, Writes,
    db::sql::{sql, texts},
};

/// Takes a claim, or returns the resource that has it.
pub async fn claim(tx: &Tx, resource: &ResourceId, claim: &Claim) -> Result<Option<ResourceId>> {
    loop {
        let insert = sql!(
            "INSERT INTO claims VALUES ($1, $2) ON CONFLICT DO NOTHING",
            claim.key(),
            resource.as_str()
        );
        if insert.run(tx).await? == 1 {
            return Ok(None);
        }
        // The holder may have let go between the two statements.
        if let Some(holder) = sql!("SELECT resource_id FROM claims WHERE key = $1", claim.key())
            .optional::<String>(tx)
            .await?
        {
            return Ok(Some(holder.parse()?));
        }
    }
}

/// Takes addresses, or returns the resource that has some of them, and its prefix.
pub async fn claim_prefix(
    tx: &Tx,
    resource: &ResourceId,
    claim: &PrefixClaim,
) -> Result<Option<(ResourceId, Prefix)>> {
    let scope = claim.scope.as_str();
    let party = claim.party.as_str();
    let prefix = claim.prefix.to_string();
    loop {
        let insert =
            "INSERT INTO prefix_claims VALUES ($1, $2, $3, $4::cidr) ON CONFLICT DO NOTHING";
        if sql!(insert, resource.as_str(), scope, party, &prefix)
            .run(tx)
            .await?
            == 1
        {
            return Ok(None);
        }
        let find = "SELECT resource_id, prefix::text FROM prefix_claims
                    WHERE scope = $1 AND (party <> $2 AND prefix && $3::cidr OR resource_id = $4 AND prefix = $3::cidr) LIMIT 1";
        if let Some((holder, held)) = sql!(find, scope, party, &prefix, resource.as_str())
            .optional::<(String, String)>(tx)
            .await?
        {
            return Ok(Some((holder.parse()?, held.parse()?)));
        }
    }
}

pub fn refer<'a>(
    resource: &ResourceId,
    parents: impl IntoIterator<Item = &'a ResourceId>,
) -> Writes {
    let parents = texts(parents);
    if parents.is_empty() {
        return Writes::default();
    }
    sql!(
        "INSERT INTO parents SELECT $1, unnest($2::text[])",
        resource.as_str(),
        parents
    )
    .into_writes()
}

/// Gives up the claims and references in a footprint.
pub fn release(resource: &ResourceId, footprint: &Footprint) -> Writes {
    let parents = texts(footprint.parents.keys().map(|parent| &parent.id));
    let claims = texts(footprint.claims.keys().map(Claim::key));
    let prefixes = texts(footprint.prefixes.keys().map(|claim| claim.prefix));
    if parents.len() + claims.len() + prefixes.len() == 0 {
        return Writes::default();
    }
    let release = "WITH old_parents AS (DELETE FROM parents WHERE resource_id = $1 AND parent_id = ANY($2)),
                        old_claims AS (DELETE FROM claims WHERE resource_id = $1 AND key = ANY($3)),
                        old_prefixes AS (DELETE FROM prefix_claims WHERE resource_id = $1 AND prefix::text = ANY($4))";
    sql!(release, resource.as_str(), parents, claims, prefixes).into_writes()
}
