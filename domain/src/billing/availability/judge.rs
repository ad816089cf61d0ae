//! Decides whether each link and routing instance is up, and whose fault it is if not.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cause, Condition};
use crate::{
    Time,
    id::{DeviceName, ResourceId},
    inventory::Inventory,
    link_status::{LinkStatus, TrunkState},
    paths::{self, Path},
    resource::{Maintenance, Resource, Resources, RoutingInstance, Spec, Trunk},
    telemetry::{DownCause, LinkState},
};

/// All that is known at one moment.
pub struct Network<'a> {
    pub inventory: &'a Inventory,
    pub resources: &'a Resources,
    /// Only the recent ones.
    pub readings: &'a BTreeMap<ResourceId, LinkState>,
    /// The devices that the agent cannot reach, or that are out of service.
    pub dead_devices: &'a BTreeSet<DeviceName>,
    pub now: Time,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Up,
    Down(Cause),
    Unknown,
}

impl Network<'_> {
    /// Leaves out whatever is in an unknown state.
    pub fn conditions(&self) -> BTreeMap<ResourceId, Condition> {
        let maintenances = self
            .resources
            .values()
            .filter_map(|it| it.spec.maintenance());
        let under_way: Vec<_> = maintenances
            .filter(|it| (it.starts_at..it.ends_at).contains(&self.now))
            .collect();
        let state_of =
            |link: &Resource| self.link_state(link, &under_way).unwrap_or(State::Unknown);
        let condition = |resource: &Resource| match &resource.spec {
            Spec::RoutingInstance(instance) => {
                let members = instance
                    .connections
                    .iter()
                    .filter_map(|id| self.resources.get(&id.0));
                let state = state_of_paths(&Vec::from_iter(members.map(state_of)));
                Some(self.with_paths(condition_of(resource, state)?, instance))
            }
            _ => condition_of(resource, state_of(resource)),
        };
        let known = self
            .resources
            .values()
            .filter_map(|it| Some((it.id.clone(), condition(it)?)));
        known.collect()
    }

    /// Returns `None` for anything but a placed trunk, or a connection on one.
    fn link_state(&self, link: &Resource, maintenances: &[&Maintenance]) -> Option<State> {
        let connection = link.spec.connection();
        let trunk_id = connection.map_or(&link.id, |it| &it.trunk.0);
        let trunk = self.trunk(trunk_id)?;
        let placement = trunk.placement.as_ref()?;
        let reading = self.readings.get(&link.id);
        let trunk_state = TrunkState {
            trunk,
            reading: self.readings.get(trunk_id),
            has_device_out_of_service: false,
        };
        let status = connection.map_or(trunk_state.status(), |it| {
            trunk_state.status_of(it, reading)
        });
        let parts = paths::parts(self.inventory, placement);
        let is_its_own =
            |device: &&DeviceName| connection.is_some() || **device == placement.device;
        let has_dead_device = paths::devices(&parts)
            .filter(is_its_own)
            .any(|it| self.dead_devices.contains(it));
        let cause = match status {
            LinkStatus::Up => return Some(State::Up),
            LinkStatus::Suspended | LinkStatus::FailoverTest => Cause::Tenant,
            // A device that neither monapp nor the agent reaches is taken for dead.
            LinkStatus::NoReading | LinkStatus::DeviceOutOfService if !has_dead_device => {
                return Some(State::Unknown);
            }
            _ if maintenances
                .iter()
                .any(|it| it.site.covers(self.inventory, placement)) =>
            {
                Cause::Maintenance
            }
            _ if has_dead_device => Cause::Operator,
            _ => match connection.zip(reading) {
                Some((connection, reading)) => {
                    cause_in(reading, connection.ipv6.is_some(), trunk_state.status())
                }
                None => Cause::Unknown,
            },
        };
        Some(State::Down(cause))
    }

    fn with_paths(&self, condition: Condition, instance: &RoutingInstance) -> Condition {
        let path = |id: &ResourceId| {
            let connection = self.resources.get(id)?.spec.connection()?;
            let path = Path {
                connection,
                parts: paths::parts(
                    self.inventory,
                    self.trunk(&connection.trunk.0)?.placement.as_ref()?,
                ),
                reading: None,
                trunk_reading: None,
                is_undisturbed: true,
            };
            Some((id.clone(), path))
        };
        let found: BTreeMap<_, _> = instance
            .connections
            .iter()
            .filter_map(|id| path(&id.0))
            .collect();
        let links: BTreeSet<_> = found
            .iter()
            .flat_map(|(id, path)| [id, &path.connection.trunk.0])
            .collect();
        Condition {
            level: Some(paths::report(self.inventory, &found).level),
            links: links.into_iter().map(ToString::to_string).collect(),
            ..condition
        }
    }

    fn trunk(&self, id: &ResourceId) -> Option<&Trunk> {
        self.resources.get(id)?.spec.trunk()
    }
}

/// Says why a connection is down, as far as its edge can tell.
fn cause_in(reading: &LinkState, has_ipv6: bool, trunk: LinkStatus) -> Cause {
    let is_cut_inside = reading.link_up == Some(false) && trunk == LinkStatus::Up;
    match reading
        .session
        .as_ref()
        .and_then(|session| session.down_cause)
    {
        _ if is_cut_inside || reading.reaches_gateway(has_ipv6) == Some(false) => Cause::Operator,
        Some(DownCause::WrongAsn | DownCause::PrefixLimit) => Cause::Tenant,
        _ => Cause::Unknown,
    }
}

/// A routing instance is down only while all its paths are known to be.
fn state_of_paths(paths: &[State]) -> State {
    let causes = paths.iter().map(|path| match path {
        State::Down(cause) => Some(*cause),
        State::Up | State::Unknown => None,
    });
    match causes.collect::<Option<Vec<_>>>() {
        Some(causes) => causes.into_iter().min().map_or(State::Unknown, State::Down),
        None if paths.contains(&State::Up) => State::Up,
        None => State::Unknown,
    }
}

fn condition_of(resource: &Resource, state: State) -> Option<Condition> {
    let cause = match state {
        State::Up => None,
        State::Down(cause) => Some(cause),
        State::Unknown => return None,
    };
    Some(Condition {
        organization_id: resource.organization_id.to_string(),
        folder_id: resource.folder_id.to_string(),
        cause,
        level: None,
        links: Vec::new(),
    })
}
