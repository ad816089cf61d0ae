//! The rules that hold between the parts of an inventory.

mod partners;

use std::collections::{HashMap, HashSet, hash_map::Entry};

use super::{Cluster, Connect, Device, DeviceRole, Inventory, PatchPanel, Pop, port::MAX_PORTS};
use crate::{
    Faults, Reason,
    handoff::HANDOFFS,
    listed,
    net::{InterfaceName, Prefix},
    quoted,
};

impl Inventory {
    pub fn check(&self, faults: &mut Faults) {
        let ports: usize = self
            .clusters()
            .flat_map(|cluster| &cluster.devices)
            .map(|device| device.ports.len())
            .sum();
        if ports > MAX_PORTS {
            let advice = format!(
                "These have {ports} ports, and the most is {MAX_PORTS}. List only those that are for trunks."
            );
            return faults.add("points_of_presence", Reason::TooLarge, advice);
        }
        let mut checker = Checker {
            faults,
            seen: HashMap::new(),
        };
        for (z, zone) in self.zones.iter().enumerate() {
            checker.require_unique(format!("zones[{z}]"), format!("Zone {zone}"));
        }
        for (p, pop) in self.points_of_presence.iter().enumerate() {
            checker.require_unique(
                format!("points_of_presence[{p}].id"),
                format!("PoP {}", pop.id),
            );
            for (c, cluster) in pop.clusters.iter().enumerate() {
                checker.check_cluster(&format!("points_of_presence[{p}].clusters[{c}]"), cluster);
            }
            for (n, panel) in pop.patch_panels.iter().enumerate() {
                checker.check_panel(
                    &format!("points_of_presence[{p}].patch_panels[{n}]"),
                    pop,
                    panel,
                );
            }
        }
        checker.check_partners(self);
        checker.check_public_addresses(self);
    }
}

struct Checker<'a> {
    faults: &'a mut Faults,
    /// For each thing that must be unique, the field in which it first appeared.
    seen: HashMap<String, String>,
}

impl Checker<'_> {
    /// Records a fault on `field` if `what` has appeared before.
    fn require_unique(&mut self, field: String, what: String) {
        match self.seen.entry(what) {
            Entry::Vacant(entry) => drop(entry.insert(field)),
            Entry::Occupied(entry) => {
                let description = format!(
                    "{} is already used at {}. Use each once.",
                    entry.key(),
                    entry.get()
                );
                self.faults.add(field, Reason::Duplicate, description);
            }
        }
    }

    fn check_cluster(&mut self, path: &str, cluster: &Cluster) {
        self.require_unique(format!("{path}.id"), format!("Cluster {}", cluster.id));
        if cluster.devices.is_empty() {
            self.faults.missing(
                &format!("{path}.devices"),
                "an edge router and its access switches",
            );
        }
        for (d, device) in cluster.devices.iter().enumerate() {
            let path = format!("{path}.devices[{d}]");
            self.require_unique(format!("{path}.name"), format!("Device {}", device.name));
            self.check_connect(&path, device);
            self.check_model(&path, cluster, device);
            self.check_uplinks(&path, device);
            if let Some(old) = &device.renamed_from {
                self.require_unique(
                    format!("{path}.renamed_from"),
                    format!("The earlier name {old}"),
                );
            }
            for port in &device.ports {
                self.check_interface_name(format!("{path}.ports"), device, &port.name, false);
            }
            self.check_wiring(&path, cluster, device);
        }
    }

    fn check_uplinks(&mut self, path: &str, device: &Device) {
        if let Some(uplink) = &device.uplink {
            self.check_link(format!("{path}.uplink"), device, uplink);
        }
        let advice = match device.uplinks.len() {
            0 if device.uplink.is_none() => {
                let wanted = "the interface towards the edge, or on an edge towards the gateway";
                return self.faults.missing(&format!("{path}.uplink"), wanted);
            }
            0 => return,
            _ if device.uplink.is_some() => "Give either `uplink` or `uplinks`.",
            _ if device.role == DeviceRole::Access => {
                "A switch has one `uplink`, which may be a LAG."
            }
            count if count > HANDOFFS.len() => {
                "An edge has at most two uplinks. Each may be a LAG."
            }
            _ => {
                for (u, uplink) in device.uplinks.iter().enumerate() {
                    self.check_link(format!("{path}.uplinks[{u}]"), device, uplink);
                }
                return;
            }
        };
        self.faults
            .add(format!("{path}.uplinks"), Reason::InvalidValue, advice);
    }

    fn check_connect(&mut self, path: &str, device: &Device) {
        // Two entries for one device would undo each other's config. Networks behind different jump
        // hosts may use the same addresses.
        let address = match (&device.connect, &device.jump_host) {
            (_, Some(Connect::Sim)) => {
                let advice = "A jump host cannot be simulated. Use ssh://user@host:22.";
                let field = format!("{path}.jump_host");
                return self.faults.add(field, Reason::InvalidValue, advice);
            }
            (Connect::Sim, _) => return,
            (connect, Some(jump_host)) => {
                format!("{} behind {}", connect.address(), jump_host.address())
            }
            (connect, None) => connect.address(),
        };
        match self.seen.entry(format!("The address {address}")) {
            Entry::Vacant(entry) => drop(entry.insert(device.name.to_string())),
            Entry::Occupied(other) => {
                let description = format!(
                    "{} and {} both connect to {address}, and would undo each other's config. List the device once.",
                    other.get(),
                    device.name
                );
                self.faults
                    .add(format!("{path}.connect"), Reason::Duplicate, description);
            }
        }
    }

    fn check_wiring(&mut self, path: &str, cluster: &Cluster, device: &Device) {
        let edges = || {
            cluster
                .devices
                .iter()
                .filter(|other| other.role == DeviceRole::Edge)
        };
        match (device.role, &device.edge) {
            (DeviceRole::Access, None) => {
                self.faults.missing(
                    &format!("{path}.edge"),
                    "the edge router and interface that the uplink goes to",
                );
            }
            (DeviceRole::Access, Some(link)) => match edges().find(|edge| edge.name == link.device)
            {
                Some(edge) => {
                    self.check_link(format!("{path}.edge.interface"), edge, &link.interface)
                }
                None => {
                    let known = listed(edges().map(|edge| &edge.name));
                    let description = format!(
                        "{} is not an edge of {}. Its edges: {known}.",
                        link.device, cluster.id
                    );
                    self.faults.add(
                        format!("{path}.edge.device"),
                        Reason::UnknownReference,
                        description,
                    );
                }
            },
            (DeviceRole::Edge, None) => {}
            (DeviceRole::Edge, Some(_)) => {
                let description = "Only an access switch has this. Remove it, or change the role.";
                self.faults
                    .add(format!("{path}.edge"), Reason::InvalidValue, description);
            }
        }
    }

    fn check_model(&mut self, path: &str, cluster: &Cluster, device: &Device) {
        let (key, checked) = match device.platform {
            Some(platform) => ("platform", platform.check_role(device.role)),
            None => ("model", device.model.check_implies_platform(device.role)),
        };
        self.faults.check(&format!("{path}.{key}"), checked);
        let derived = [
            device.scope.is_some().then_some("scope"),
            (!device.joint_lags.is_empty()).then_some("joint_lags"),
        ];
        for key in derived.into_iter().flatten() {
            let advice = "Trunkline works this out. Remove it.";
            self.faults
                .add(format!("{path}.{key}"), Reason::InvalidValue, advice);
        }
        let names = device.platform().interface_names();
        let Some(names) = names.filter(|_| device.role == DeviceRole::Access) else {
            return;
        };
        let max_lag_number = names.last_lag;
        let why = format!(
            "On {} a trunk's LAG takes the number of its service VLAN.",
            device.model
        );
        if cluster
            .service_vlans
            .iter()
            .any(|vlan| vlan.get() > max_lag_number)
        {
            let description =
                format!("{why} Keep the cluster's service_vlans at or below {max_lag_number}.");
            self.faults
                .add(format!("{path}.model"), Reason::OutOfRange, description);
        }
        let uplink = device
            .uplink
            .as_ref()
            .and_then(|uplink| names.lag_number(uplink));
        if cluster
            .service_vlans
            .iter()
            .any(|vlan| Some(vlan.get().into()) == uplink)
        {
            let description = format!(
                "{why} Give the uplink a number outside {}.",
                cluster.service_vlans
            );
            self.faults
                .add(format!("{path}.uplink"), Reason::InvalidValue, description);
        }
    }

    /// Checks the interface at one end of a link between devices.
    fn check_link(&mut self, field: String, device: &Device, name: &InterfaceName) {
        self.check_interface_name(field, device, name, device.port(name).is_none());
    }

    fn check_interface_name(
        &mut self,
        field: String,
        device: &Device,
        name: &InterfaceName,
        is_link: bool,
    ) {
        // Without a platform the name cannot be judged, and the model already has a fault.
        if let Some(platform) = device.platform.or(device.model.platform()) {
            self.faults
                .check(&field, platform.check_interface(name, is_link));
        }
        self.require_unique(field, format!("Interface {name} of {}", device.name));
    }

    fn check_panel(&mut self, path: &str, pop: &Pop, panel: &PatchPanel) {
        if panel
            .first_position
            .is_some_and(|first| !(0..10_000).contains(&first))
        {
            self.faults.add(
                format!("{path}.first_position"),
                Reason::OutOfRange,
                "Use 0 to 9999.",
            );
        }
        let most_fibres = PatchPanel::MAX_FIBRES_PER_PORT;
        if panel
            .fibres_per_port
            .is_some_and(|count| !(1..=most_fibres).contains(&count))
        {
            let advice = format!("Use 1 to {most_fibres}.");
            self.faults.add(
                format!("{path}.fibres_per_port"),
                Reason::OutOfRange,
                advice,
            );
        }
        let Some(device) = pop
            .clusters
            .iter()
            .find_map(|cluster| cluster.device(&panel.device))
        else {
            let description = format!(
                "{} is not in {}. Name one of its switches.",
                panel.device, pop.id
            );
            return self.faults.add(
                format!("{path}.device"),
                Reason::UnknownReference,
                description,
            );
        };
        let ports: HashSet<_> = device.ports.iter().map(|port| &port.name).collect();
        for (port, positions) in panel.positions() {
            if !ports.contains(port) {
                let description = format!(
                    "{} has no port {port}. Patch only ports that it lists.",
                    device.name
                );
                self.faults.add(
                    format!("{path}.ports"),
                    Reason::UnknownReference,
                    description,
                );
            }
            self.require_unique(
                format!("{path}.ports"),
                format!("The patch of {port} of {}", device.name),
            );
            let name = quoted(panel.name.as_str());
            let rack = quoted(panel.rack.as_str());
            for position in positions {
                self.require_unique(
                    format!("{path}.first_position"),
                    format!(
                        "Position {position} of panel {name} in rack {rack} of {}",
                        pop.id
                    ),
                );
            }
        }
    }

    fn check_public_addresses(&mut self, inventory: &Inventory) {
        let pools = &inventory.public_pools;
        let mut earlier: Vec<Prefix> = Vec::new();
        for (key, prefixes, max_length) in
            [("peering", &pools.peering, 31), ("nat", &pools.nat, 32)]
        {
            for (i, prefix) in prefixes.iter().enumerate() {
                let field = format!("public_pools.{key}[{i}]");
                self.faults
                    .check(&field, Prefix::public(&prefix.to_string()));
                if !(16..=max_length).contains(&prefix.length()) {
                    self.faults.add(
                        &field,
                        Reason::OutOfRange,
                        format!("{prefix} does not fit. Use /16 to /{max_length}."),
                    );
                }
                if let Some(other) = earlier.iter().find(|other| other.overlaps(*prefix)) {
                    self.faults.add(
                        &field,
                        Reason::Duplicate,
                        format!("{prefix} overlaps {other}. List each address once."),
                    );
                }
                earlier.push(*prefix);
            }
        }
        for (s, service) in inventory.services.iter().enumerate() {
            self.require_unique(
                format!("services[{s}].type"),
                format!("Service {}", service.service_type),
            );
            for (i, prefix) in service.prefixes.iter().enumerate() {
                self.faults.check(
                    &format!("services[{s}].prefixes[{i}]"),
                    Prefix::routable(&prefix.to_string()),
                );
            }
        }
    }
}
