//! A customer's own record of its resources, from which it generates valid changes. The ledger
//! never reads the API.

use std::collections::BTreeMap;

use rand::{RngExt, rngs::StdRng, seq::IteratorRandom};
use serde_json::{Value, json};
use trunkline_client::Method;

use super::NETWORK;
use crate::{
    path::{INSTANCES, NETWORKS, PRIVATE, TRUNKS},
    peering,
};

/// Every device always refuses a peer with this ASN.
pub const REFUSED_ASN: u32 = 4_200_999_999;
const MEMBERS: &str = "cicPrivateConnectionInfo";

pub struct Ledger {
    /// Two folders of one organization, between which resources are moved.
    pub folders: [String; 2],
    /// The entries are kept oldest first, so that the seed, and not the random ids, decides which
    /// one is picked.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub collection: &'static str,
    pub id: String,
    /// The fields that the API must show for the resource.
    pub fields: BTreeMap<String, Value>,
}

#[derive(Debug)]
pub struct Change {
    pub method: Method,
    pub collection: &'static str,
    pub path: String,
    pub body: Value,
}

impl Ledger {
    /// Returns a random change that is valid now. With `use_refused_asn`, any new peering in it has
    /// the ASN that the devices refuse.
    pub fn random_change(&self, rng: &mut StdRng, use_refused_asn: bool) -> Change {
        loop {
            if let Some(change) = self.try_random_change(rng, use_refused_asn) {
                return change;
            }
        }
    }

    /// Records a change that succeeded on the resource with this id.
    pub fn record(&mut self, change: &Change, id: &str) {
        if change.method == Method::DELETE {
            return self.entries.retain(|entry| entry.id != id);
        }
        if change.path == change.collection {
            self.entries.push(Entry {
                collection: change.collection,
                id: id.to_owned(),
                fields: BTreeMap::new(),
            });
        }
        let entry = self
            .entries
            .iter_mut()
            .find(|entry| entry.id == id)
            .unwrap();
        for (name, value) in change.body.as_object().unwrap() {
            entry.fields.insert(
                name.replace("destinationFolderId", "folderId"),
                value.clone(),
            );
        }
    }

    /// Returns `None` if the kind of change that it draws is not possible now.
    fn try_random_change(&self, rng: &mut StdRng, use_refused_asn: bool) -> Option<Change> {
        let [trunk, connection, instance] =
            [TRUNKS, PRIVATE, INSTANCES].map(|kind| self.all(kind).choose(rng));
        let capacity = format!("CAPACITY_{}_GBPS", rng.random_range(1..=5));
        let mut ipv4_peering = peering(0);
        let peer_asn = if use_refused_asn {
            REFUSED_ASN
        } else {
            rng.random_range(65_001..65_400)
        };
        ipv4_peering["peerBgpAsn"] = peer_asn.to_string().into();
        // The range is small, so that a tag is often used again soon after it was given up.
        let tags = (100..108).map(|tag| tag.to_string());
        let tag = tags
            .filter(|tag| {
                self.all(PRIVATE)
                    .all(|other| other.fields["vlanId"] != **tag)
            })
            .choose(rng)?;
        let prefixes = |network: &Entry, rng: &mut StdRng| {
            let zone = json!({"azId": "zone-a", "prefixes": [format!("10.128.{}.0/24", rng.random_range(0..=255))]});
            json!([{"vpcNetworkId": network.id, "azInfos": [{"manualInfo": zone}]}])
        };

        Some(match rng.random_range(0..20) {
            0 | 1 if self.all(TRUNKS).count() < 3 => {
                let pop = NETWORK.pop(rng.random_range(0..NETWORK.pops));
                let joint = "TRANSCEIVER_TYPE_10GBASE_LR";
                let joint = json!({"transceiverType": joint});
                self.create(
                    TRUNKS,
                    json!({"pointOfPresenceId": pop, "capacity": capacity, "singlePortDirectJoint": joint}),
                )
            }
            2 => trunk?.update(json!({"capacity": capacity})),
            3 | 4 => trunk
                .filter(|trunk| self.all(PRIVATE).all(|other| other.trunk() != trunk.id))?
                .delete(),
            5..=7 if self.all(PRIVATE).count() < 4 => self.create(
                PRIVATE,
                json!({"trunkConnectionId": trunk?.id, "vlanId": tag, "ipv4Peering": ipv4_peering}),
            ),
            8 => connection?.update(json!({"vlanId": tag})),
            9 => connection?.update(json!({"ipv4Peering": ipv4_peering})),
            10 | 11 if self.may_move(connection?, trunk?) => {
                connection?.update(json!({"trunkConnectionId": trunk?.id}))
            }
            12..=14 => connection
                .filter(|connection| !self.is_attached(connection))?
                .delete(),
            15 if instance.is_none() => match self.all(NETWORKS).next() {
                None => self.create(NETWORKS, json!({})),
                Some(network) => self.create(
                    INSTANCES,
                    json!({"vpcInfo": prefixes(network, rng), MEMBERS: self.members(rng)}),
                ),
            },
            15 => instance?.update(json!({"vpcInfo": prefixes(self.all(NETWORKS).next()?, rng)})),
            16 => instance?.update(json!({MEMBERS: self.members(rng)})),
            17 if rng.random() => instance?.delete(),
            18 => self
                .entries
                .iter()
                .choose(rng)?
                .update(json!({"description": format!("take {}", rng.random::<u32>())})),
            19 => {
                let entry = self.entries.iter().choose(rng)?;
                let other = self
                    .folders
                    .iter()
                    .find(|folder| entry.fields["folderId"] != **folder)?;
                entry.change(Method::POST, ":move", json!({"destinationFolderId": other}))
            }
            _ => return None,
        })
    }

    fn all(&self, collection: &'static str) -> impl Iterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(move |entry| entry.collection == collection)
    }

    fn create(&self, collection: &'static str, mut body: Value) -> Change {
        body["folderId"] = self.folders[0].as_str().into();
        Change {
            method: Method::POST,
            collection,
            path: collection.to_owned(),
            body,
        }
    }

    fn pop_of(&self, connection: &Entry) -> &str {
        self.all(TRUNKS)
            .find(|trunk| trunk.id == connection.trunk())
            .unwrap()
            .pop()
    }

    /// Picks random connections for a routing instance, at most one in each PoP.
    fn members(&self, rng: &mut StdRng) -> Value {
        let chosen = self.all(PRIVATE).filter(|_| rng.random_bool(0.7));
        let by_pop: BTreeMap<_, _> = chosen
            .map(|connection| (self.pop_of(connection), &connection.id))
            .collect();
        by_pop
            .values()
            .map(|id| json!({"cicPrivateConnectionId": id}))
            .collect()
    }

    fn is_attached(&self, connection: &Entry) -> bool {
        let mut members = self
            .all(INSTANCES)
            .flat_map(|instance| instance.fields[MEMBERS].as_array().unwrap());
        members.any(|member| member["cicPrivateConnectionId"] == *connection.id)
    }

    fn may_move(&self, connection: &Entry, to: &Entry) -> bool {
        let in_the_way = |other: &Entry| {
            other.id != connection.id && self.is_attached(other) && self.pop_of(other) == to.pop()
        };
        connection.trunk() != to.id
            && !(self.is_attached(connection) && self.all(PRIVATE).any(in_the_way))
    }
}

impl Entry {
    pub fn matches(&self, read: &Value) -> bool {
        self.fields
            .iter()
            .all(|(name, expected)| has_all_of(&read[name], expected))
    }

    fn trunk(&self) -> &str {
        self.fields["trunkConnectionId"].as_str().unwrap()
    }

    fn pop(&self) -> &str {
        self.fields["pointOfPresenceId"].as_str().unwrap()
    }

    fn update(&self, body: Value) -> Change {
        self.change(Method::PATCH, "", body)
    }

    fn delete(&self) -> Change {
        self.change(Method::DELETE, "", json!({}))
    }

    fn change(&self, method: Method, verb: &str, body: Value) -> Change {
        Change {
            method,
            collection: self.collection,
            path: format!("{}/{}{verb}", self.collection, self.id),
            body,
        }
    }
}

impl Change {
    pub fn has_refused_asn(&self) -> bool {
        self.body["ipv4Peering"]["peerBgpAsn"] == REFUSED_ASN.to_string().as_str()
    }
}

/// Whether `read` has everything in `expected`. The API may add fields, reorder a list, and leave
/// out an empty list.
fn has_all_of(read: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => fields
            .iter()
            .all(|(name, expected)| has_all_of(&read[name], expected)),
        Value::Array(items) => {
            let read = read.as_array().map_or(&[][..], Vec::as_slice);
            read.len() == items.len()
                && items
                    .iter()
                    .all(|expected| read.iter().any(|read| has_all_of(read, expected)))
        }
        _ => read == expected,
    }
}
