//! Answers whether other connections can carry a connection's traffic, from the stored resources and
//! their readings.

mod finder;
mod site;

use std::collections::BTreeMap;

use finder::PathFinder;
pub use site::{impact, overlaps, stranded};
use trunkline_domain::{
    evidence::{Candidate, FailoverFindings},
    id::ResourceId,
    inventory::Inventory,
    paths::{self, Parts, Report},
    resource::{OtherPath, Resource},
};
use trunkline_entities::{
    Db, Result,
    monitoring::readings,
    resources::{self, failover_reports::FailoverTest},
};

/// Returns `None` if another path is known to carry the connection's traffic while its BGP session
/// is shut. Otherwise returns a sentence that tells the tenant why none does.
pub async fn why_no_other_path(
    db: &impl Db,
    inventory: &Inventory,
    connection: &Resource,
) -> Result<Option<&'static str>> {
    let finder = PathFinder::read(db, inventory, std::slice::from_ref(connection)).await?;
    Ok(match finder.other_path(connection, &Parts::new()) {
        Some(OtherPath::Up) => None,
        Some(OtherPath::Down) => Some(
            "The other path is down, drained, being changed or short of prefixes, so the traffic may stop.",
        ),
        _ => Some(
            "There is no other path with the same address families, MTU, routes and services, so the traffic stops.",
        ),
    })
}

/// Returns each routing instance's report, by the instance's id.
pub async fn reports(
    db: &impl Db,
    inventory: &Inventory,
    instances: &[Resource],
) -> Result<BTreeMap<ResourceId, Report>> {
    reports_where(db, inventory, instances, |_, _| true).await
}

/// Returns only the reports whose present level says something of the network. A path that is being
/// changed does not count although it works, and without any reading only monapp may have failed.
pub async fn telling_reports(
    db: &impl Db,
    inventory: &Inventory,
    instances: &[Resource],
) -> Result<BTreeMap<ResourceId, Report>> {
    let is_telling = |finder: &PathFinder, members: &[ResourceId]| {
        let is_read = |id| finder.path(id).is_some_and(|path| path.reading.is_some());
        !members.iter().any(|id| finder.is_held(id)) && members.iter().any(is_read)
    };
    reports_where(db, inventory, instances, is_telling).await
}

async fn reports_where(
    db: &impl Db,
    inventory: &Inventory,
    instances: &[Resource],
    is_wanted: fn(&PathFinder, &[ResourceId]) -> bool,
) -> Result<BTreeMap<ResourceId, Report>> {
    let members = |instance: &Resource| {
        let connections = instance
            .spec
            .routing_instance()
            .into_iter()
            .flat_map(|spec| &spec.connections);
        Vec::from_iter(connections.map(|id| id.0.clone()))
    };
    // One member leads the finder to all the others.
    let first_members: Vec<_> = instances
        .iter()
        .filter_map(|instance| members(instance).pop())
        .collect();
    let subjects = resources::by_id(resources::get_many(db, &first_members).await?);
    let finder = PathFinder::read(db, inventory, &Vec::from_iter(subjects.into_values())).await?;
    let report = |instance: &Resource| {
        let with_path = |id: ResourceId| finder.path(&id).map(|path| (id, path));
        let found = members(instance)
            .into_iter()
            .filter_map(with_path)
            .collect();
        (instance.id.clone(), paths::report(inventory, &found))
    };
    let wanted = instances
        .iter()
        .filter(|it| is_wanted(&finder, &members(it)));
    Ok(wanted.map(report).collect())
}

/// Returns the findings of a connection's running test, with the present readings taken in.
pub async fn observe_test(
    db: &impl Db,
    inventory: &Inventory,
    tested: &Resource,
    test: &FailoverTest,
) -> Result<FailoverFindings> {
    let finder = PathFinder::read(db, inventory, std::slice::from_ref(tested)).await?;
    let ids = finder
        .others(&tested.id)
        .map(|(id, _)| id)
        .chain([&tested.id]);
    let observations = readings::observations(db, Vec::from_iter(ids)).await?;
    let candidate = |(id, path)| Candidate {
        id,
        path,
        observation: observations.get(id),
    };
    let others: Vec<_> = finder.others(&tested.id).map(candidate).collect();
    let mut findings = test.findings.clone();
    if let Some(connection) = tested.spec.connection() {
        findings.observe(
            connection,
            observations.get(&tested.id),
            &others,
            test.started_at,
        );
    }
    Ok(findings)
}
