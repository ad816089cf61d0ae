//! A routing instance's entry.

use std::collections::BTreeSet;

use trunkline_domain::{
    Reason,
    any_prefix::AnyPrefix,
    id::{ConnectionId, NetworkId, ResourceId, ZoneId},
    listed, quoted,
    resource::{Kind, NetworkPrefixes, Resource, RoutingInstance, Spec},
    shape::LONGEST_LIST,
};

use super::{Entry, Resolver, as_spelt};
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
        let mut once = |resolver: &mut Self, key: &str, id: ResourceId| {
            let first = members.insert(id.clone());
            if !first {
                resolver.faults.add(
                    entry.field(key),
                    Reason::Duplicate,
                    "This is listed already. List it once.",
                );
            }
            first.then_some(id)
        };
        for (index, name) in given.connections.iter().enumerate() {
            let key = format!("connections[{index}]");
            let id = self
                .reference(entry, &key, Kind::PrivateConnection, name)
                .and_then(|id| once(self, &key, id));
            instance.connections.extend(id.map(ConnectionId));
        }
        for (name, given_zones) in &given.networks {
            let key = format!("networks[{}]", quoted(name));
            let mut zones = Vec::new();
            for (zone, texts) in given_zones {
                let key = format!("{key}[{}]", quoted(zone));
                let mut prefixes =
                    self.words(entry, &key, texts, LONGEST_LIST, AnyPrefix::routable);
                for twice in prefixes.extract_if(.., |prefix| !announced.insert(*prefix)) {
                    self.faults.add(
                        entry.field(&key),
                        Reason::Duplicate,
                        format!("{twice} is announced already. Announce it once."),
                    );
                }
                zones.extend(self.zone(entry, &key, zone).map(|zone| (zone, prefixes)));
            }
            let network = self
                .network(entry, &key, name)
                .and_then(|id| once(self, &key, id));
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

    fn zone(&mut self, entry: &Entry, key: &str, text: &str) -> Option<ZoneId> {
        let known = &self.inventory.zones;
        let zone = as_spelt(text, known.iter().map(ZoneId::as_str))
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

    /// A network has nothing but its name, so naming one in a folder of the file is enough to make it.
    fn network(&mut self, user: &Entry, key: &str, text: &str) -> Option<ResourceId> {
        let path = self.referred(user, text);
        let (home, name) = path.rsplit_once('/')?;
        let folder = match text.contains('/') {
            true => self
                .wanted
                .estate
                .folders
                .iter()
                .find(|(_, folder)| folder.to_string() == home)
                .map(|(id, _)| id.clone()),
            false => Some(user.folder.clone()),
        };
        let Some(folder) = folder.filter(|_| self.find(Kind::Network, &path).is_none()) else {
            return self.reference(user, key, Kind::Network, text);
        };
        let entry = self.entry(Kind::Network, &folder, name, user.field(key))?;
        let network = self.resource(&entry, &About::default(), Some(Spec::Network))?;
        self.wanted.implied.insert(entry.id.clone());
        self.wanted
            .estate
            .resources
            .insert(entry.id.clone(), network);
        Some(entry.id)
    }
}
