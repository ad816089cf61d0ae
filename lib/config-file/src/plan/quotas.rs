//! Works out the quotas that a file needs. What a file lists is on the devices and sold already, so
//! a quota that is too low is raised, and the file is not refused.

use std::collections::BTreeMap;

use trunkline_domain::{
    id::OrganizationId,
    quota::{Measure, Usage},
    resource::{Footprint, Kind, Resource},
};

type Limits = BTreeMap<Measure, i64>;

/// Returns the lowest limits under which each organization can have these resources. For a quota
/// that counts for each trunk or routing instance, the fullest one decides.
pub fn needed_limits<'a>(resources: &[&'a Resource]) -> BTreeMap<&'a OrganizationId, Limits> {
    let mut usage = Usage::new();
    let mut needs = BTreeMap::<_, Limits>::new();
    for resource in resources {
        let network = (resource.kind() == Kind::Network)
            .then(|| (Measure::Networks.on(&resource.organization_id), 1));
        let prefix_limit = resource.spec.connection().map(|connection| {
            let meter = Measure::ReceivedPrefixesPerConnection.on(&resource.id);
            (meter, connection.bgp_options.max_prefixes().into())
        });
        for (meter, amount) in Footprint::of(Some(resource))
            .usage
            .into_iter()
            .chain(network)
            .chain(prefix_limit)
        {
            let need = needs
                .entry(&resource.organization_id)
                .or_default()
                .entry(meter.measure)
                .or_default();
            let total = usage.entry(meter).or_default();
            *total += amount;
            *need = (*need).max(*total);
        }
    }
    needs
}

/// Returns the needed limits that exceed the present ones. An organization with no `limits` is yet
/// to be created, and will have the defaults.
pub fn to_raise(needs: Option<&Limits>, limits: Option<&Limits>) -> Limits {
    let raised_limit = |(measure, default): (Measure, i64)| {
        let limit = limits
            .and_then(|limits| limits.get(&measure))
            .unwrap_or(&default);
        needs?
            .get(&measure)
            .filter(|need| *need > limit)
            .map(|need| (measure, *need))
    };
    Measure::quotas().filter_map(raised_limit).collect()
}
