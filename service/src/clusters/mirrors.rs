//! Mirrored clusters, whose devices a config file feeds in place of the API.

use trunkline_domain::access::Permission;
use trunkline_entities::clusters::{Mirror, comparisons};
use trunkline_wire::{Int64, migration::*};

use crate::{
    Context, Result,
    request::{Parsed, parse_id},
};

/// Records that a config file feeds a cluster's devices, which needs `Operate` and `Provision`.
///
/// The server then deploys nothing there, and the caller's own orders finish without a deploy.
/// Mirroring ends when an agent with the source `api` or `import` finds the devices equal to the
/// newest version.
pub async fn start(context: &Context, id: &str, body: &Parsed<MirrorRequest>) -> Result<Switched> {
    context.require(Permission::Operate)?;
    context.require(Permission::Provision)?;
    let cluster = parse_id("cluster", id)?;
    let MirrorRequest {
        installation_id,
        epoch,
    } = body.strict()?;
    let mirror = Mirror {
        subject: context.caller.subject.clone(),
        epoch,
    };
    let mirrors = &context.rollout().mirrors;
    let changed = mirrors.start(&cluster, &installation_id, mirror).await?;
    Ok(Switched { changed })
}

/// Lists how the API differs from the config file on each mirrored cluster, which needs `Inspect`.
pub async fn list_differences(context: &Context) -> Result<Comparisons> {
    context.require(Permission::Inspect)?;
    let stored = comparisons::all(context.db()).await?;
    Ok(Comparisons {
        clusters: stored.into_iter().map(show_comparison).collect(),
    })
}

fn show_comparison(comparison: comparisons::Comparison) -> Comparison {
    let findings = comparison.findings;
    Comparison {
        cluster_id: comparison.cluster.to_string(),
        version: Int64(findings.version),
        compared_at: Some(comparison.compared_at),
        differing_since: comparison.differing_since,
        difference_count: Int64(findings.total),
        differences: findings.differences,
        push_error: findings.push_error,
    }
}
