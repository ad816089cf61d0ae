//! The loop that polls one device. Each device has its own, so a slow device delays no other.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;
use trunkline_client::Result;
use trunkline_domain::{
    billing::EgressCounter,
    id::DeviceName,
    now,
    telemetry::{Place, Traffic, Watched},
};
use trunkline_wire::monapp::{LinkReport, ReaderLeaseRequest, ReadingsReport};

use crate::{
    Monapp, Shared,
    cache::{Link, Snapshot},
};

/// A reading stays valid, and a lease lasts, for this many polls.
const VALID_FOR_POLLS: u32 = 3;
/// Without this minimum, a short stall between quick polls would make every link's state unknown.
const MIN_VALID_FOR: Duration = Duration::from_secs(5);
/// This keeps a report below the API's limit on a body, even if every tenant announces the longest
/// list of prefixes that a reading holds.
const LINKS_PER_REPORT: usize = 200;

/// Polls the device until `stop` is cancelled, and then gives up its lease.
#[tracing::instrument(name = "device", skip_all, fields(%device))]
pub async fn run(shared: Arc<Shared>, device: DeviceName, stop: CancellationToken) {
    let mut ticks = interval(shared.monapp.settings.interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let polls = async {
        loop {
            ticks.tick().await;
            if let Err(error) = poll(&shared, &device).await {
                tracing::warn!("the API failed: {error}");
            }
        }
    };
    stop.run_until_cancelled(polls).await;
    let snapshot = shared.cache.snapshot(&device);
    if snapshot.is_some_and(|snapshot| snapshot.holds_lease) {
        release_lease(&shared.monapp, &device).await;
    }
}

/// Reads the device and caches the result. If this monapp gets the device's lease, it also reports
/// to the API. An error means that a call to the API failed.
async fn poll(shared: &Shared, device: &DeviceName) -> Result<()> {
    let Shared { monapp, cache } = shared;
    let started = Instant::now();
    let watchlist = monapp.api.watchlist(device).await?;
    if watchlist.links.is_empty() {
        cache.remove(device);
        return Ok(());
    }
    let read_started = Instant::now();
    let mut readings = match monapp.sensors.read(&watchlist).await {
        Ok(readings) => readings,
        Err(failure) => {
            tracing::warn!("{}", failure.message);
            cache.insert(device, None);
            return Ok(());
        }
    };
    let read_at = Instant::now();
    let wall_time = now();
    metrics::histogram!("trunkline_monapp_read_seconds").record(read_at - read_started);

    // A VLAN may have passed to another tenant during the read. So a link's reading counts only if
    // the link had the same place before and after the read.
    let watched_after = monapp.api.watchlist(device).await?.links;
    let watched_before: HashMap<_, _> = watchlist
        .links
        .iter()
        .map(|watched| (&watched.id, watched))
        .collect();
    let previous_snapshot = cache.snapshot(device);
    let previous_links: HashMap<_, _> = previous_snapshot
        .iter()
        .flat_map(|snapshot| &snapshot.links)
        .map(|link| (&link.watched.id, link))
        .collect();
    let to_link = |watched: Watched| {
        let mut reading = readings.remove(&watched.id)?;
        let before = watched_before.get(&watched.id)?;
        // A trunk that was resumed during the read would be reported as down for no visible reason.
        let was_resumed = before.is_suspended && !watched.is_suspended;
        if !has_same_place(before, &watched) || was_resumed {
            return None;
        }
        if watched.is_detached {
            reading.state.forget_gateway();
        }
        if watched.bgp_options.bfd.disabled {
            reading.state.forget_bfd();
        }
        let previous_link = previous_links
            .get(&watched.id)
            .filter(|link| has_same_place(&link.watched, &watched));
        let previous = previous_link.zip(previous_snapshot.as_ref());
        let traffic = previous.and_then(|(link, snapshot)| {
            Traffic::between(
                &link.reading,
                &reading,
                read_at - snapshot.read_at,
                snapshot.valid_for,
                watched.line_mbps,
            )
        });
        Some(Arc::new(Link {
            watched,
            reading,
            traffic,
            read_at: wall_time,
        }))
    };
    let links = watched_after.into_iter().filter_map(to_link).collect();

    // A monapp asks for the lease only after it has read the device, so one that cannot read the
    // device loses the lease.
    let poll_period = monapp.settings.interval.max(started.elapsed());
    let valid_for = (VALID_FOR_POLLS * poll_period).max(MIN_VALID_FOR);
    let request = ReaderLeaseRequest {
        monapp_id: monapp.id.clone(),
        duration_ms: valid_for.as_millis() as i64,
        activate_after_seconds: monapp.settings.activate_after.as_secs().try_into().ok(),
    };
    let snapshot = Arc::new(Snapshot {
        links,
        read_at,
        valid_for,
        holds_lease: monapp.api.lease_device(device, &request).await?,
    });
    cache.insert(device, Some(snapshot.clone()));
    if snapshot.holds_lease {
        report(monapp, device, &snapshot).await?;
    }
    Ok(())
}

fn has_same_place(old: &Watched, new: &Watched) -> bool {
    old.place == new.place && old.service_vlan == new.service_vlan
}

async fn report(monapp: &Monapp, device: &DeviceName, snapshot: &Snapshot) -> Result<()> {
    let link_report = |link: &Arc<Link>| LinkReport {
        id: link.watched.id.clone(),
        state: link.reading.state.clone(),
        traffic: link.traffic,
        egress: egress_counter(link),
    };
    for links in snapshot.links.chunks(LINKS_PER_REPORT) {
        let report = ReadingsReport {
            monapp_id: monapp.id.clone(),
            read_at: links[0].read_at,
            links: links.iter().map(link_report).collect(),
        };
        monapp.api.report_readings(device, &report).await?;
    }
    Ok(())
}

fn egress_counter(link: &Link) -> Option<EgressCounter> {
    let Place::Connection {
        downlink,
        vlan,
        handoff_vlan,
        ..
    } = &link.watched.place
    else {
        return None;
    };
    Some(EgressCounter {
        interface: format!(
            "{downlink} {} {vlan} {handoff_vlan}",
            link.watched.service_vlan
        ),
        bytes: link.reading.from_cloud.bytes?.to_string(),
        line_mbps: link.watched.line_mbps,
    })
}

/// Gives up the lease by renewing it for a millisecond. If that fails, the lease expires by itself.
async fn release_lease(monapp: &Monapp, device: &DeviceName) {
    let api = monapp
        .api
        .with_timeouts(Duration::from_secs(1), Duration::ZERO);
    let request = ReaderLeaseRequest {
        monapp_id: monapp.id.clone(),
        duration_ms: 1,
        activate_after_seconds: None,
    };
    let _ = api.lease_device(device, &request).await;
}
