//! Works out the events that tell of maintenances, tickets and the state of links.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_domain::{
    event::{Aspect, Event, EventType},
    id::{FolderId, OrganizationId, ResourceId},
    inventory::Inventory,
    now,
    paths::Report,
    resource::{Change, Kind, Resource},
    telemetry::{BgpState, LinkState, Session},
};
use trunkline_entities::{
    Result, Store, Tx,
    events::conditions::{self, Update, Watched},
    resources::{self, sites},
};

/// One aspect of a resource as it is now, and the event that would tell of a change.
struct Observation {
    aspect: Aspect,
    level: u8,
    event_type: EventType,
    data: Value,
}

type LinksByFolder = BTreeMap<(OrganizationId, FolderId), Vec<ResourceId>>;

/// Returns the event of a ticket that has just been approved, rejected or revoked.
pub(crate) fn of_ticket(change: &Change) -> Option<Event> {
    let before = change.before()?.spec.ticket()?;
    let resource = change.after()?;
    let ticket = resource
        .spec
        .ticket()
        .filter(|ticket| ticket.answer != before.answer)?;
    let trunks = Vec::from_iter(ticket.trunks());
    let data = json!({"status": ticket.status(now()), "name": ticket.trunk_name, "trunkConnectionIds": trunks});
    let event = Event::new(EventType::TicketAnswered, &resource.id, data);
    Some(event.in_folder(&resource.organization_id, &resource.folder_id))
}

/// Returns one event for each folder with a link that a maintenance affects, or no longer affects.
pub(crate) async fn of_maintenance(
    tx: &Tx,
    inventory: &Inventory,
    change: &Change,
) -> Result<Vec<Event>> {
    let before = affected_links(tx, inventory, change.before()).await?;
    let after = affected_links(tx, inventory, change.after()).await?;
    let notice =
        |resource: Option<&Resource>| Some((resource?.description.clone(), resource?.spec.clone()));
    if notice(change.before()) == notice(change.after()) {
        return Ok(Vec::new());
    }
    let mut events = Vec::new();
    let dropped = before
        .iter()
        .filter(|(folder, _)| !after.contains_key(folder));
    for (folder, links) in after.iter().chain(dropped) {
        let (event_type, resource) = match (before.contains_key(folder), after.contains_key(folder))
        {
            (false, _) => (EventType::MaintenancePlanned, change.after()),
            (true, true) => (EventType::MaintenanceChanged, change.after()),
            (true, false) => (EventType::MaintenanceCancelled, change.before()),
        };
        let event = resource.and_then(|it| notice_event(event_type, it, inventory, links));
        events.extend(event.map(|event| event.in_folder(&folder.0, &folder.1)));
    }
    Ok(events)
}

/// Tells a trunk's folder of each maintenance into whose way the trunk has come, or that it has left.
pub(crate) async fn of_moved_trunk(store: &Store, tx: &Tx, change: &Change) -> Result<Vec<Event>> {
    let [before, after] =
        [change.before(), change.after()].map(|it| it?.spec.trunk()?.placement.as_ref());
    if before.map(|place| &place.device) == after.map(|place| &place.device) {
        return Ok(Vec::new());
    }
    let trunk = change.resource();
    let mut events = Vec::new();
    for stored in resources::maintenances(tx).await? {
        let Some(work) = stored
            .resource
            .spec
            .maintenance()
            .filter(|it| it.is_current(now()))
        else {
            continue;
        };
        let inventory = store.require_inventory(tx).await?;
        let [was_affected, is_affected] =
            [before, after].map(|it| it.is_some_and(|place| work.site.covers(&inventory, place)));
        if was_affected == is_affected {
            continue;
        }
        let folder = std::slice::from_ref(&trunk.folder_id);
        let stored_links = sites::links_through(tx, &inventory, &work.site, Some(folder)).await?;
        let others = stored_links
            .into_iter()
            .filter(|link| *sites::trunk_of(link) != trunk.id);
        let mut links: Vec<_> = others.map(|link| link.id).collect();
        let event_type = match (links.is_empty(), is_affected) {
            (false, _) => EventType::MaintenanceChanged,
            (true, true) => EventType::MaintenancePlanned,
            (true, false) => EventType::MaintenanceCancelled,
        };
        links.extend(is_affected.then(|| trunk.id.clone()));
        let event = notice_event(event_type, &stored.resource, &inventory, &links);
        events.extend(event.map(|event| event.in_folder(&trunk.organization_id, &trunk.folder_id)));
    }
    Ok(events)
}

fn notice_event(
    event_type: EventType,
    resource: &Resource,
    inventory: &Inventory,
    links: &[ResourceId],
) -> Option<Event> {
    let maintenance = resource.spec.maintenance()?;
    // Deleting the record of work that is over cancels nothing.
    if event_type == EventType::MaintenanceCancelled && maintenance.ends_at <= now() {
        return None;
    }
    let pop = inventory.pop_of(&maintenance.site.cluster);
    let data = json!({
        "text": resource.description, "pointOfPresenceId": pop.map(|pop| &pop.id),
        "startsAt": maintenance.starts_at, "endsAt": maintenance.ends_at,
        "drained": maintenance.drained, "resourceIds": links,
    });
    Some(Event::new(event_type, &resource.id, data))
}

/// Stores the events that these readings give. What a reading leaves unknown changes nothing.
pub async fn record_readings(
    store: &Store,
    states: &BTreeMap<ResourceId, LinkState>,
) -> Result<()> {
    let mut updates = Vec::new();
    for watched in conditions::of(store.db(), states.keys()).await? {
        let state = &states[&watched.id];
        let observations = if watched.kind == Kind::Trunk {
            Vec::from_iter(state.link_up.map(observe_link))
        } else {
            observe_sessions(state, watched.prefix_limit)
        };
        updates.extend(update_of(watched, observations));
    }
    record(store, updates).await
}

/// Stores an event for each routing instance whose present level has changed.
pub async fn record_resiliency(
    store: &Store,
    reports: &BTreeMap<ResourceId, Report>,
) -> Result<()> {
    let mut updates = Vec::new();
    for watched in conditions::of(store.db(), reports.keys()).await? {
        let report = &reports[&watched.id];
        let observation = Observation {
            aspect: Aspect::Resiliency,
            level: report.current_level as u8,
            event_type: EventType::ResiliencyChanged,
            data: json!({"level": report.level, "currentLevel": report.current_level}),
        };
        updates.extend(update_of(watched, vec![observation]));
    }
    record(store, updates).await
}

/// Returns `None` if no event is to tell of the observations.
fn update_of(watched: Watched, observations: Vec<Observation>) -> Option<Update> {
    let time = now();
    let mut conditions = watched.conditions.clone();
    let mut events = Vec::new();
    for mut seen in observations {
        if conditions.observe(seen.aspect, seen.level, time) {
            seen.data["name"] = json!(watched.name);
            seen.data["flapping"] = conditions.is_flapping(seen.aspect, time).into();
            let event = Event::new(seen.event_type, &watched.id, seen.data);
            events.push(event.in_folder(&watched.organization, &watched.folder));
        }
    }
    (!events.is_empty()).then_some(Update {
        id: watched.id,
        old: watched.conditions,
        new: conditions,
        events,
    })
}

/// The updates share one transaction, because hundreds of sessions change together when an edge dies.
async fn record(store: &Store, updates: Vec<Update>) -> Result<()> {
    if updates.is_empty() {
        return Ok(());
    }
    let tx = store.begin().await?;
    conditions::replace(&tx, updates).await?;
    Ok(tx.commit().await?)
}

fn observe_link(is_up: bool) -> Observation {
    Observation {
        aspect: Aspect::Link,
        level: is_up.into(),
        event_type: if is_up {
            EventType::LinkUp
        } else {
            EventType::LinkDown
        },
        data: json!({}),
    }
}

fn observe_sessions(state: &LinkState, prefix_limit: u32) -> Vec<Observation> {
    let families = [
        (Aspect::Bgp, "IPv4", &state.session),
        (Aspect::Ipv6Bgp, "IPv6", &state.ipv6_session),
    ];
    let mut observations = Vec::new();
    let mut most_prefixes = None;
    for (aspect, family, session) in families {
        let Some(Session {
            state,
            last_reason,
            prefixes_received,
            ..
        }) = session
        else {
            continue;
        };
        let is_up = *state == BgpState::Established;
        let mut data = json!({"family": family});
        if is_up {
            most_prefixes = most_prefixes.max(*prefixes_received);
        } else if let Some(reason) = last_reason {
            data["reason"] = json!(reason);
        }
        observations.push(Observation {
            aspect,
            level: is_up.into(),
            event_type: if is_up {
                EventType::BgpUp
            } else {
                EventType::BgpDown
            },
            data,
        });
    }
    observations.extend(most_prefixes.map(|received| {
        let has_room = u64::from(received) * 10 < u64::from(prefix_limit) * 9;
        Observation {
            aspect: Aspect::RoomForPrefixes,
            level: has_room.into(),
            event_type: if has_room {
                EventType::PrefixesBelowLimit
            } else {
                EventType::PrefixesNearLimit
            },
            data: json!({"prefixesReceived": received, "prefixLimit": prefix_limit}),
        }
    }));
    observations
}

/// Returns the trunks and connections that pass through a maintenance's devices.
async fn affected_links(
    tx: &Tx,
    inventory: &Inventory,
    maintenance: Option<&Resource>,
) -> Result<LinksByFolder> {
    let mut links = LinksByFolder::new();
    if let Some(maintenance) = maintenance.and_then(|resource| resource.spec.maintenance()) {
        for link in sites::links_through(tx, inventory, &maintenance.site, None).await? {
            links
                .entry((link.organization_id, link.folder_id))
                .or_default()
                .push(link.id);
        }
    }
    Ok(links)
}
