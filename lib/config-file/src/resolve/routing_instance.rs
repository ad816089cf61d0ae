//! Turns a routing instance's entry into a resource, and adds the networks that it implies.

use std::collections::BTreeSet;

use trunkline_domain::{
    Reason,
    any_prefix::AnyPrefix,
    id::{ConnectionId, NetworkId, ResourceId, ZoneId},
    listed, quoted,
    resource::{Kind, Network, NetworkPrefixes, Resource, RoutingInstance, Spec},
    shape::MAX_LIST_LENGTH,
};

use super::{
    references::parse_in_known_case,
    resolver::{Entry, Resolver},
};
use crate::document::{self, About};

impl Resolver<'_> {
    pub(super) fn routing_instance(
        &mut self,
        entry: &Entry,
        given: &document::RoutingInstance,
    ) -> Option<Resource> {
        let mut instance = RoutingInstance::default();
        let mut members = BTreeSet::new();
        let mut announced = BTreeSet::new();
        let mut require_unique = |resolver: &mut Self, key: &str, id: ResourceId| {
            let is_new = members.insert(id.clone());
            if !is_new {
                resolver.faults.add(
                    entry.field(key),
                    Reason::Duplicate,
                    "This is listed already. List it once.",
                );
            }
            is_new.then_some(id)
        };
        for (index, name) in given.connections.iter().enumerate() {
            let key = format!("connections[{index}]");
            let id = self
                .reference(entry, &key, Kind::PrivateConnection, name)
                .and_then(|id| require_unique(self, &key, id));
            instance.connections.extend(id.map(ConnectionId));
        }
        for (name, given_zones) in &given.networks {
            let key = format!("networks[{}]", quoted(name));
            let mut zones = Vec::new();
            for (zone, texts) in given_zones {
                let key = format!("{key}[{}]", quoted(zone));
                let mut prefixes =
                    self.parse_list(entry, &key, texts, MAX_LIST_LENGTH, AnyPrefix::routable);
                for repeated in prefixes.extract_if(.., |prefix| !announced.insert(*prefix)) {
                    self.faults.add(
                        entry.field(&key),
                        Reason::Duplicate,
                        format!("{repeated} is announced already. Announce it once."),
                    );
                }
                zones.extend(self.zone(entry, &key, zone).map(|zone| (zone, prefixes)));
            }
            let network = self
                .network(entry, &key, name)
                .and_then(|id| require_unique(self, &key, id));
            instance.networks.extend(network.map(|id| NetworkPrefixes {
                network: NetworkId(id),
                zones,
            }));
        }
        let resource = self.resource(entry, &given.about, Some(Spec::RoutingInstance(instance)))?;
        Some(Resource {
            deletion_protection: given.deletion_protection,
            ..resource
        })
    }

    /// Returns the inventory's zone of that name, or records a fault.
    fn zone(&mut self, entry: &Entry, key: &str, text: &str) -> Option<ZoneId> {
        let known = &self.inventory.zones;
        let zone = parse_in_known_case(text, known.iter().map(ZoneId::as_str))
            .ok()
            .filter(|zone| known.contains(zone));
        if zone.is_none() {
            let description = format!(
                "{} is not a zone. Use one of: {}.",
                quoted(text),
                listed(known)
            );
            self.faults
                .add(entry.field(key), Reason::UnknownReference, description);
        }
        zone
    }

    pub(super) fn network_entry(
        &mut self,
        entry: &Entry,
        given: &document::Network,
    ) -> Option<Resource> {
        let network = Network::read(&entry.field("external_id"), &given.external_id, self.faults);
        self.resource(entry, &given.about, Some(Spec::Network(network)))
    }

    /// Returns the id of a network that `instance` names. A network needs nothing but its name, so
    /// one that has no entry is created here, provided that the file lists its folder.
    fn network(&mut self, instance: &Entry, key: &str, text: &str) -> Option<ResourceId> {
        let full_name = self.full_name(instance, text);
        let (folder_path, name) = full_name.rsplit_once('/')?;
        let folder = if text.contains('/') {
            self.folder_ids.get(folder_path).cloned()
        } else {
            Some(instance.folder.clone())
        };
        let is_new = self.names.find(Kind::Network, &full_name).is_none();
        let Some(folder) = folder.filter(|_| is_new) else {
            return self.reference(instance, key, Kind::Network, text);
        };
        let entry = self.register_entry(Kind::Network, &folder, name, instance.field(key))?;
        let network = self.resource(
            &entry,
            &About::default(),
            Some(Spec::Network(Network::default())),
        )?;
        self.wanted.implied.insert(entry.id.clone());
        self.wanted
            .estate
            .resources
            .insert(entry.id.clone(), network);
        Some(entry.id)
    }
}
