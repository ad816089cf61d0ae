//! Records which links and routing instances are up, and why the others are down.

use std::{collections::BTreeSet, time::Duration};

use trunkline_domain::{billing::availability::Network, resource::Kind};
use trunkline_entities::{
    Result, Store, billing::periods, clusters, db::heavy, monitoring::readings, resources,
};

const KINDS: [Kind; 5] = [
    Kind::Trunk,
    Kind::PrivateConnection,
    Kind::PublicConnection,
    Kind::RoutingInstance,
    Kind::Maintenance,
];

pub async fn run(store: &Store, interval: Duration) -> Result<()> {
    if !store.is_up() || !periods::is_sample_due(store.db(), interval).await? {
        return Ok(());
    }
    let tx = store.begin().await?;
    let Some(now) = periods::begin_sample(&tx, interval).await? else {
        return Ok(());
    };
    let inventory = store.require_inventory(&tx).await?;
    let resources = resources::by_id(resources::of_kinds(&tx, &KINDS).await?);
    let readings = readings::recent(&tx, Vec::from_iter(resources.keys())).await?;
    let mut dead_devices = BTreeSet::new();
    // Without any reading, it may be only Trunkline that has lost its way to the devices.
    if !readings.is_empty() {
        for cluster in clusters::all(&tx).await? {
            let absent = cluster.notes.absent.into_iter();
            dead_devices.extend(
                absent
                    .filter(|(_, absence)| absence.back_at.is_none())
                    .map(|(device, _)| device),
            );
        }
    }
    let is_heavy = resources.len() > heavy::RESOURCES_THRESHOLD;
    let judge = async move {
        let network = Network {
            inventory: &inventory,
            resources: &resources,
            readings: &readings,
            dead_devices: &dead_devices,
            now,
        };
        Result::<_>::Ok(network.conditions())
    };
    periods::record(&tx, now, heavy::run_if(is_heavy, judge).await?).await?;
    Ok(tx.commit().await?)
}
