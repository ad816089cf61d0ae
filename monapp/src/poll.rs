//! One device's loop, which waits for no other.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;
use trunkline_client::Result;
use trunkline_domain::{
    id::DeviceName,
    now,
    telemetry::{Traffic, Watched},
};
use trunkline_wire::monapp::{LinkReport, ReaderLeaseRequest, ReadingsReport};

use crate::{
    Monapp, Running,
    board::{Link, Sweep},
};

/// A reading is believed, and a lease lasts, for this many polls.
const PATIENCE: u32 = 3;
/// With quick polls, a short stall would otherwise make every link unknown.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);
/// Keeps a report below the API's limit on a body, even if every tenant announces the longest list that a reading holds.
const LINKS_PER_REPORT: usize = 200;

#[tracing::instrument(name = "device", skip_all, fields(%device))]
pub async fn run(running: Arc<Running>, device: DeviceName, stop: CancellationToken) {
    let mut ticks = interval(running.monapp.settings.interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let polls = async {
        loop {
            ticks.tick().await;
            if let Err(error) = poll(&running, &device).await {
                tracing::warn!("the API failed: {error}");
            }
        }
    };
    stop.run_until_cancelled(polls).await;
    if running
        .board
        .sweep(&device)
        .is_some_and(|sweep| sweep.leased)
    {
        let api = running
            .monapp
            .api
            .with_timeouts(Duration::from_secs(1), Duration::ZERO);
        let _ = api
            .lease_device(
                &device,
                &ReaderLeaseRequest {
                    monapp_id: running.monapp.id.clone(),
                    duration_ms: 1,
                },
            )
            .await;
    }
}

async fn poll(Running { monapp, board }: &Running, device: &DeviceName) -> Result<()> {
    let started = Instant::now();
    let before = monapp.api.watchlist(device).await?;
    if before.links.is_empty() {
        board.forget(device);
        return Ok(());
    }
    let reading = Instant::now();
    let mut readings = match monapp.sensors.read(&before).await {
        Ok(readings) => readings,
        Err(failure) => {
            tracing::warn!("{}", failure.message);
            board.post(device, None);
            return Ok(());
        }
    };
    let read_at = Instant::now();
    let time = now();
    metrics::histogram!("trunkline_monapp_read_seconds").record(read_at - reading);

    // A VLAN may have passed to another tenant meanwhile. One that a link had before and after was its own between.
    let after = monapp.api.watchlist(device).await?.links;
    let before = by_id(&before.links, |watched| watched);
    let last = board.sweep(device);
    let earlier = by_id(last.iter().flat_map(|sweep| &sweep.links), |link| {
        &link.watched
    });
    let link = |watched: Watched| {
        let unmoved = |other: &Watched| {
            (&other.place, other.service_vlan) == (&watched.place, watched.service_vlan)
        };
        let mut reading = readings.remove(&watched.id).filter(|_| {
            before
                .get(watched.id.as_str())
                .is_some_and(|old| unmoved(old))
        })?;
        if watched.is_detached {
            reading.state.forget_gateway();
        }
        let earlier = earlier
            .get(watched.id.as_str())
            .filter(|old| unmoved(&old.watched));
        let traffic = earlier.zip(last.as_ref()).and_then(|(old, last)| {
            Traffic::between(
                &old.reading,
                &reading,
                read_at - last.read_at,
                last.valid_for,
                watched.line_mbps,
            )
        });
        Some(Arc::new(Link {
            watched,
            reading,
            traffic,
            read_at: time,
        }))
    };
    let links = after.into_iter().filter_map(link).collect();

    // Only one that can read a device asks for its lease, so one that cannot loses it.
    let valid_for =
        (PATIENCE * monapp.settings.interval.max(started.elapsed())).max(LEAST_PATIENCE);
    let request = ReaderLeaseRequest {
        monapp_id: monapp.id.clone(),
        duration_ms: valid_for.as_millis() as i64,
    };
    let sweep = Arc::new(Sweep {
        links,
        read_at,
        valid_for,
        leased: monapp.api.lease_device(device, &request).await?,
    });
    board.post(device, Some(sweep.clone()));
    if sweep.leased {
        report(monapp, device, &sweep).await
    } else {
        Ok(())
    }
}

async fn report(monapp: &Monapp, device: &DeviceName, sweep: &Sweep) -> Result<()> {
    let entry = |link: &Arc<Link>| LinkReport {
        id: link.watched.id.clone(),
        state: link.reading.state.clone(),
        traffic: link.traffic,
    };
    for links in sweep.links.chunks(LINKS_PER_REPORT) {
        let monapp_id = monapp.id.clone();
        let read_at = links[0].read_at;
        let report = ReadingsReport {
            monapp_id,
            read_at,
            links: links.iter().map(entry).collect(),
        };
        monapp.api.report_readings(device, &report).await?;
    }
    Ok(())
}

fn by_id<'a, T>(
    items: impl IntoIterator<Item = &'a T>,
    watched: fn(&T) -> &Watched,
) -> HashMap<&'a str, &'a T> {
    items
        .into_iter()
        .map(|item| (watched(item).id.as_str(), item))
        .collect()
}
