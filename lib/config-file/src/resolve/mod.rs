//! Turns a document into the domain's resources, and checks them by the API's own rules.

mod connection;
mod keys;
mod routing_instance;
mod trunk;

use std::{collections::BTreeMap, str::FromStr};

pub use keys::Keys;
use trunkline_domain::{
    Faults, Invalid, Reason,
    id::{FolderId, OrganizationId, ResourceId},
    inventory::Inventory,
    label::{Name, check_labels},
    nearest,
    net::Prefix,
    past_time, quoted,
    resource::{Change, Footprint, Kind, Resource, Spec, World},
};
use trunkline_wire::{migration::FileOrigin, yaml::tidy};

use crate::{
    Estate, FolderPath, Wanted,
    clashes::clashes,
    document::{About, Document, Folder},
    estate::{noun, stand_in},
};

/// The API's fields, as the file calls them.
const FIELDS: [(&str, &str); 18] = [
    ("ipv6Peering.peeringSubnet", "ipv6_subnet"),
    ("ipv6Peering.peerIp", "ipv6_peer_ip"),
    ("ipv6Peering.cloudIp", "ipv6_cloud_ip"),
    ("ipv4Peering.peeringSubnet", "subnet"),
    ("ipv4Peering.peerIp", "peer_ip"),
    ("ipv4Peering.cloudIp", "cloud_ip"),
    ("ipv4Peering.peerBgpAsn", "peer_asn"),
    ("ipv4StaticRoutes", "static_routes"),
    ("ipv4AllowedServiceTypes", "services"),
    ("ipv4PeerAnnouncedPrefixes", "peer_prefixes"),
    ("trunkConnectionId", "trunk"),
    ("vlanId", "vlan"),
    ("pinned.portNames", "ports"),
    ("pinned.serviceVlanId", "service_vlan"),
    ("pinned.handoffVlanId", "handoff_vlan"),
    ("pinned.natAddresses", "nat_addresses"),
    ("cicPrivateConnectionInfo", "connections"),
    ("vpcInfo", "networks"),
];

struct Resolver<'a> {
    inventory: &'a Inventory,
    keys: Keys<'a>,
    faults: &'a mut Faults,
    wanted: Wanted,
    /// By kind and `ORGANIZATION/FOLDER/NAME`. It has the faulty entries too, so that a reference to one raises no more.
    ids: BTreeMap<(Kind, String), ResourceId>,
    /// Where each resource stands in the document.
    paths: BTreeMap<ResourceId, String>,
    ids_made: usize,
}

/// One named entry of a folder.
struct Entry {
    id: ResourceId,
    name: Name,
    folder: FolderId,
    /// Its path in the document.
    at: String,
}

/// What it returns is whole only if `faults` stays empty.
pub fn resolve<'a>(
    document: &Document,
    inventory: &'a Inventory,
    keys: Keys<'a>,
    faults: &'a mut Faults,
) -> Option<Wanted> {
    let (folders, resources, activated, known_keys, dated, implied) = Default::default();
    let installation = document.installation.clone().unwrap_or_else(|| stand_in(0));
    let estate = Estate {
        installation,
        folders,
        resources,
        activated,
    };
    let wanted = Wanted {
        estate,
        keys: known_keys,
        dated,
        implied,
        origin: origin(keys.config, document, faults),
    };
    let mut resolver = Resolver {
        inventory,
        keys,
        faults,
        wanted,
        ids: BTreeMap::new(),
        paths: BTreeMap::new(),
        ids_made: 0,
    };
    let folders = resolver.folders(document.folders.as_ref()?);

    // Each kind refers only to the kinds before it.
    resolver.section(
        &folders,
        Kind::Trunk,
        |folder| &folder.trunks,
        Resolver::trunk,
    );
    resolver.section(
        &folders,
        Kind::PrivateConnection,
        |folder| &folder.connections,
        Resolver::private_connection,
    );
    resolver.section(
        &folders,
        Kind::PublicConnection,
        |folder| &folder.public_connections,
        Resolver::public_connection,
    );
    resolver.section(
        &folders,
        Kind::Network,
        |folder| &folder.networks,
        |resolver, entry, about| resolver.resource(entry, about, Some(Spec::Network)),
    );
    resolver.section(
        &folders,
        Kind::RoutingInstance,
        |folder| &folder.routing_instances,
        Resolver::routing_instance,
    );
    resolver.check();
    Some(resolver.wanted)
}

fn origin(path: &std::path::Path, document: &Document, faults: &mut Faults) -> FileOrigin {
    // The server's clock gave it, so it may lie in this machine's future.
    let time = |text: &String| {
        let advice =
            "This is not the time that `trunkline export` wrote. Put that back, or export again.";
        tidy(text)
            .parse()
            .map_err(|_| Invalid::new(Reason::InvalidValue, advice))
    };
    FileOrigin {
        file_name: path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        exported_at: document
            .exported_at
            .as_ref()
            .and_then(|text| faults.check("exported_at", time(text))),
        exported_during: document
            .exported_during
            .iter()
            .filter_map(|id| faults.parse("exported_during", &tidy(id)))
            .collect(),
    }
}

impl Resolver<'_> {
    fn folders<'d>(
        &mut self,
        folders: &'d BTreeMap<String, Folder>,
    ) -> Vec<(FolderId, String, &'d Folder)> {
        let mut organizations: BTreeMap<String, OrganizationId> = BTreeMap::new();
        let read = |(path, contents): (&String, &'d Folder)| {
            let at = format!("folders[{}]", quoted(path));
            let Some((organization, folder)) = path.split_once('/') else {
                self.faults.add(
                    at,
                    Reason::InvalidValue,
                    format!("Write it as ORGANIZATION/FOLDER, such as {path}/default."),
                );
                return None;
            };
            let [organization, folder] = [organization, folder].map(|name| {
                Some(
                    self.faults
                        .require::<Name>(&at, name.trim(), "both names")?
                        .to_string(),
                )
            });
            let organization = organization?;
            let folder = folder?;
            let organization_id = organizations
                .entry(organization.clone())
                .or_insert_with(|| self.new_id())
                .clone();
            let path = FolderPath {
                organization_id,
                organization,
                folder,
            };
            if self
                .wanted
                .estate
                .folders
                .values()
                .any(|other| *other == path)
            {
                self.faults.add(
                    &at,
                    Reason::Duplicate,
                    format!("{path} is given twice. Merge the two."),
                );
            }
            let id: FolderId = self.new_id();
            self.wanted.estate.folders.insert(id.clone(), path);
            Some((id, at, contents))
        };
        folders.iter().filter_map(read).collect()
    }

    fn section<T>(
        &mut self,
        folders: &[(FolderId, String, &Folder)],
        kind: Kind,
        entries: fn(&Folder) -> &BTreeMap<String, T>,
        read: fn(&mut Self, &Entry, &T) -> Option<Resource>,
    ) {
        for (folder, at, contents) in folders {
            for (name, value) in entries(contents) {
                let at = format!("{at}.{}s[{}]", noun(kind).replace(' ', "_"), quoted(name));
                if let Some(resource) = self
                    .entry(kind, folder, name, at)
                    .and_then(|entry| read(self, &entry, value))
                {
                    self.wanted
                        .estate
                        .resources
                        .insert(resource.id.clone(), resource);
                }
            }
        }
    }

    fn new_id<Id: FromStr<Err = Invalid>>(&mut self) -> Id {
        self.ids_made += 1;
        stand_in(self.ids_made)
    }

    fn entry(&mut self, kind: Kind, folder: &FolderId, name: &str, at: String) -> Option<Entry> {
        let id: ResourceId = self.new_id();
        self.ids.insert(
            (
                kind,
                format!("{}/{name}", self.wanted.estate.folders[folder]),
            ),
            id.clone(),
        );
        self.paths.insert(id.clone(), at.clone());
        Some(Entry {
            id,
            name: self.faults.require(&at, name, "a name")?,
            folder: folder.clone(),
            at,
        })
    }

    fn resource(&mut self, entry: &Entry, about: &About, spec: Option<Spec>) -> Option<Resource> {
        check_labels(&entry.field("labels"), &about.labels, self.faults);
        let description = self
            .faults
            .parse(&entry.field("description"), &about.description)
            .unwrap_or_default();
        let created_at = self.word(entry, "created_at", &about.created_at, past_time);
        self.wanted
            .dated
            .extend(created_at.map(|_| entry.id.clone()));
        Some(Resource {
            id: entry.id.clone(),
            organization_id: self.wanted.estate.folders[&entry.folder]
                .organization_id
                .clone(),
            folder_id: entry.folder.clone(),
            name: entry.name.clone(),
            description,
            labels: about.labels.clone(),
            deletion_protection: false,
            created_at: created_at.unwrap_or_default(),
            spec: spec?,
        })
    }

    /// The rules between resources.
    fn check(&mut self) {
        let estate = &self.wanted.estate;
        let mut found = Vec::new();
        for resource in estate.resources.values() {
            let parents = Footprint::of(Some(resource)).parents.into_keys();
            let related = parents.filter_map(|parent| {
                Some((parent.id.clone(), estate.resources.get(&parent.id)?.clone()))
            });
            let world = World {
                inventory: self.inventory,
                related: &related.collect(),
            };
            let mut faults = Faults::default();
            world.check(
                &Change::Create {
                    after: Box::new(resource.clone()),
                },
                &mut faults,
            );
            // An API lets a connection keep the prefixes that it has, and refuses the others by itself.
            let prefixes = resource
                .spec
                .connection()
                .into_iter()
                .flat_map(|it| it.tenants_public_prefixes());
            let unownable = prefixes.filter_map(|(_, prefix)| prefix.require_ownable().err());
            let left_to_api: Vec<_> = unownable
                .filter(|_| self.keys.may_keep)
                .map(|it| it.description)
                .collect();
            let faults = faults
                .into_iter()
                .filter(|fault| !left_to_api.contains(&fault.description));
            found.extend(faults.map(|fault| (resource.id.clone(), fault.field, fault.description)));
        }
        let clashes = clashes(estate.resources.values(), estate, self.inventory);
        found.extend(
            clashes
                .into_iter()
                .map(|clash| (clash.resource, clash.field, clash.description)),
        );
        for (id, field, description) in found {
            let description = FIELDS
                .iter()
                .fold(estate.with_names(&description), |text, (api, own)| {
                    text.replace(api, own)
                });
            self.faults.add(
                format!("{}.{}", self.paths[&id], own_field(&field)),
                Reason::InvalidValue,
                description,
            );
        }
    }

    /// `NAME` or `FOLDER/NAME`, as a path.
    fn referred(&self, entry: &Entry, text: &str) -> String {
        let home = &self.wanted.estate.folders[&entry.folder];
        let text = tidy(text);
        if text.contains('/') {
            format!("{}/{text}", home.organization)
        } else {
            format!("{home}/{text}")
        }
    }

    fn find(&self, kind: Kind, path: &str) -> Option<ResourceId> {
        let exact = self.ids.get(&(kind, path.to_owned()));
        let alike = || {
            only(
                self.ids
                    .iter()
                    .filter(|((other, name), _)| *other == kind && name.eq_ignore_ascii_case(path)),
            )
        };
        exact.or_else(|| Some(alike()?.1)).cloned()
    }

    fn reference(
        &mut self,
        entry: &Entry,
        key: &str,
        kind: Kind,
        text: &str,
    ) -> Option<ResourceId> {
        let path = self.referred(entry, text);
        let found = self.find(kind, &path);
        if found.is_none() {
            let organization = format!(
                "{}/",
                self.wanted.estate.folders[&entry.folder].organization
            );
            let known = self
                .ids
                .keys()
                .filter(|(other, _)| *other == kind)
                .filter_map(|(_, name)| name.strip_prefix(&organization));
            let advice = match nearest(&path[organization.len()..], known) {
                Some(other) => format!("Did you mean {other}?"),
                None => "Add it to this organization.".to_owned(),
            };
            self.faults.add(
                entry.field(key),
                Reason::UnknownReference,
                format!("There is no {} {}. {advice}", noun(kind), quoted(&path)),
            );
        }
        found
    }

    fn word<T>(
        &mut self,
        entry: &Entry,
        key: &str,
        text: &Option<String>,
        parse: impl Fn(&str) -> Result<T, Invalid>,
    ) -> Option<T> {
        self.faults
            .check(&entry.field(key), parse(&tidy(text.as_ref()?)))
    }

    /// A list of at most `most` values, each of them once.
    fn words<T: PartialEq>(
        &mut self,
        entry: &Entry,
        key: &str,
        texts: &[String],
        most: usize,
        parse: impl Fn(&str) -> Result<T, Invalid>,
    ) -> Vec<T> {
        if texts.len() > most {
            self.faults.add(
                entry.field(key),
                Reason::TooLarge,
                format!("There are {}. Use at most {most}.", texts.len()),
            );
        }
        let mut values = Vec::new();
        for (index, text) in texts.iter().enumerate().take(most) {
            let field = format!("{}[{index}]", entry.field(key));
            match self.faults.check(&field, parse(&tidy(text))) {
                Some(value) if values.contains(&value) => self.faults.add(
                    field,
                    Reason::Duplicate,
                    format!("{} is listed already. List it once.", quoted(text)),
                ),
                value => values.extend(value),
            }
        }
        values
    }

    fn prefixes(
        &mut self,
        entry: &Entry,
        key: &str,
        texts: &[String],
        parse: fn(&str) -> Result<Prefix, Invalid>,
    ) -> Vec<Prefix> {
        self.words(
            entry,
            key,
            texts,
            trunkline_domain::config::MAX_PREFIXES as usize,
            parse,
        )
    }
}

impl Entry {
    fn field(&self, key: &str) -> String {
        format!("{}.{key}", self.at)
    }
}

/// Keeps a list's index, except for the networks, which the file has by name.
fn own_field(field: &str) -> String {
    match FIELDS
        .iter()
        .find_map(|(api, own)| Some((*own, field.strip_prefix(api)?)))
    {
        Some(("networks", _)) => "networks".to_owned(),
        Some((own, rest)) => format!("{own}{}", rest.split('.').next().unwrap_or_default()),
        None => field.to_owned(),
    }
}

/// The inventory's own spelling of a name that was typed in another letter case.
fn as_spelt<'a, T: FromStr<Err = Invalid>>(
    text: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<T, Invalid> {
    let exact = known.clone().find(|name| *name == text);
    exact
        .or_else(|| only(known.filter(|name| name.eq_ignore_ascii_case(text))))
        .unwrap_or(text)
        .parse()
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
