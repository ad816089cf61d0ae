//! Records what a resource has for itself, such as a name or a prefix, and which parents it refers
//! to. A database constraint backs each of these rules.

use sea_orm::sea_query::extension::postgres::PgBinOper;
use trunkline_domain::{
    id::ResourceId,
    net::Prefix,
    resource::{Claim, Footprint, PrefixClaim},
};

use super::tables::{claim, parent_link, prefix_claim};
use crate::{Result, Tx, Writes, db::prelude::*};

/// Takes a claim and returns `None`, or returns the resource that already has the claim.
pub async fn claim(tx: &Tx, resource: &ResourceId, claim: &Claim) -> Result<Option<ResourceId>> {
    let row = claim::ActiveModel {
        key: Set(claim.key()),
        resource_id: Set(resource.to_string()),
    };
    // The holder may release the claim between the two statements. The insert is then tried again.
    loop {
        let insert = claim::Entity::insert(row.clone()).on_conflict(expr::skip_conflicts());
        if insert.exec_without_returning(tx).await? == 1 {
            return Ok(None);
        }
        if let Some(held) = claim::Entity::find_by_id(claim.key()).one(tx).await? {
            return Ok(Some(held.resource_id.parse()?));
        }
    }
}

/// Takes a prefix and returns `None`. If some of its addresses are taken, returns the resource that
/// has them and that resource's prefix.
pub async fn claim_prefix(
    tx: &Tx,
    resource: &ResourceId,
    claim: &PrefixClaim,
) -> Result<Option<(ResourceId, Prefix)>> {
    use prefix_claim::{ActiveModel, Column, Entity};

    let scope = claim.scope.as_str();
    let party = claim.party.as_str();
    let prefix = claim.prefix.to_string();
    let row = ActiveModel {
        resource_id: Set(resource.to_string()),
        scope: Set(scope.to_owned()),
        party: Set(party.to_owned()),
        prefix: Set(prefix.clone()),
    };
    // The holder may release its prefix between the two statements. The insert is then tried again.
    loop {
        let insert = Entity::insert(row.clone()).on_conflict(expr::skip_conflicts());
        if insert.exec_without_returning(tx).await? == 1 {
            return Ok(None);
        }
        let cidr = Expr::val(&prefix).cast_as("cidr");
        let overlaps = Column::Prefix.into_expr().binary(PgBinOper::Overlap, cidr);
        let overlaps_other_party = Column::Party.ne(party).and(overlaps);
        let is_duplicate = Column::ResourceId
            .eq(resource.as_str())
            .and(Column::Prefix.eq(&prefix));
        let conflict = Entity::find()
            .filter(Column::Scope.eq(scope))
            .filter(overlaps_other_party.or(is_duplicate));
        if let Some(held) = conflict.one(tx).await? {
            return Ok(Some((held.resource_id.parse()?, held.prefix.parse()?)));
        }
    }
}

/// Records that the resource refers to these parents, which keeps them from being deleted.
pub fn refer<'a>(
    resource: &ResourceId,
    parents: impl IntoIterator<Item = &'a ResourceId>,
) -> Writes {
    let parents = texts(parents);
    if parents.is_empty() {
        return Writes::default();
    }
    let values = [
        (parent_link::Column::ResourceId, resource.as_str().into()),
        (parent_link::Column::ParentId, expr::unnest(parents)),
    ];
    Sql::from_statement(&expr::insert(parent_link::Entity, values)).into_writes()
}

/// Gives up the claims, prefixes and references in a footprint.
pub fn release(resource: &ResourceId, footprint: &Footprint) -> Writes {
    let parents = texts(footprint.parents.keys().map(|parent| &parent.id));
    let claims = texts(footprint.claims.keys().map(Claim::key));
    let prefixes = texts(footprint.prefixes.keys().map(|claim| claim.prefix));
    if parents.is_empty() && claims.is_empty() && prefixes.is_empty() {
        return Writes::default();
    }
    let release = "WITH old_parents AS (
            DELETE FROM parents WHERE resource_id = $1 AND parent_id = ANY($2)),
        old_claims AS (
            DELETE FROM claims WHERE resource_id = $1 AND key = ANY($3)),
        old_prefixes AS (
            DELETE FROM prefix_claims WHERE resource_id = $1 AND prefix::text = ANY($4))";
    sql!(release, resource.as_str(), parents, claims, prefixes).into_writes()
}
