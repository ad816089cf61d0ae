//! Defines what each kind of resource supplies, so that one implementation of get, list, create,
//! update, delete and move can serve them all.

use std::{collections::HashSet, fmt::Display, hash::Hash, str::FromStr};

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use trunkline_domain::{
    Faults, Invalid, Reason,
    access::Permission,
    net::{Asn, Prefix},
    peering::BgpKey,
    resource::{Change, Kind, Resource, Spec, Status},
};
use trunkline_entities::{Store, db::cipher::Cipher};
use trunkline_wire::{query::List, resource::Header};

use crate::Result;

/// One kind of resource, with its message and the conversions to and from that message.
pub trait Collection: Send + Sync + 'static {
    const KIND: Kind;
    /// The fields, besides `folderId`, that an update may repeat but not change.
    const IMMUTABLE: &[&str] = &[];
    type Message: Serialize + DeserializeOwned + JsonSchema + Default + Send + Sync + 'static;
    type List: List<Item = Self::Message> + JsonSchema + Send;

    fn show(header: Header, resource: &Resource, view: &View) -> Self::Message;

    /// Reads a request's message. Each fault is noted, and a placeholder takes the faulty value's
    /// place. `before` is the spec that an update starts from.
    fn read(
        message: &Self::Message,
        before: Option<&Spec>,
        cipher: &Cipher,
        faults: &mut Faults,
    ) -> Spec;

    /// Returns the permission that ordering this change takes.
    fn permission(_: &Change) -> Permission {
        Permission::Edit
    }
}

/// What a message shows beyond the resource's own values.
#[derive(Clone, Copy, Default)]
pub struct View<'a> {
    /// The cloud's ASN, from the inventory.
    pub cloud_asn: Option<Asn>,
    /// The connection's key, when it is to be shown.
    pub key: Option<&'a BgpKey>,
    /// True to include the fields that only requests have, such as a LAG's size.
    pub as_request: bool,
}

impl View<'_> {
    /// Returns the usual view, which has the cloud's ASN and hides keys.
    pub(crate) async fn new(store: &Store) -> Result<Self> {
        let inventory = store.inventory(store.db()).await?;
        Ok(Self {
            cloud_asn: inventory.map(|inventory| inventory.asn),
            ..Self::default()
        })
    }

    pub(crate) fn show<C: Collection>(&self, resource: &Resource, status: Status) -> C::Message {
        // Yandex Cloud's networks and subnets have no status, so ours show one only while they are
        // changing.
        let omits_status =
            status == Status::Active && matches!(C::KIND, Kind::Network | Kind::Subnet);
        let header = Header {
            id: resource.id.to_string(),
            folder_id: resource.folder_id.to_string(),
            name: resource.name.to_string(),
            description: resource.description.to_string(),
            labels: resource.labels.clone(),
            created_at: Some(resource.created_at),
            status: if omits_status {
                String::new()
            } else {
                status.to_string()
            },
            pinned: None,
        };
        C::show(header, resource, self)
    }

    /// Returns a resource's message as JSON, as if its status were ACTIVE.
    pub(crate) fn json<C: Collection>(&self, resource: &Resource) -> Result<Value> {
        Ok(serde_json::to_value(
            self.show::<C>(resource, Status::Active),
        )?)
    }
}

/// Parses a required id. A faulty id is noted, and replaced by a placeholder that names nothing.
pub(crate) fn read_id<T: FromStr<Err = Invalid>>(
    field: &str,
    text: &str,
    what: &str,
    faults: &mut Faults,
) -> T {
    faults
        .require(field, text, what)
        .unwrap_or_else(|| "0".parse().expect("0 is a well-formed id"))
}

/// Parses a list of prefixes, and notes any that appears twice. Sharing `seen` between calls
/// extends that rule across several lists. `field` names the list's item at an index.
pub(crate) fn read_prefixes<'a, P: Copy + Eq + Hash + Display + From<Prefix>>(
    items: impl IntoIterator<Item = &'a String>,
    field: impl Fn(usize) -> String,
    parse: fn(&str) -> Result<P, Invalid>,
    seen: &mut HashSet<P>,
    faults: &mut Faults,
) -> Vec<P> {
    let read = |(i, text): (usize, &String)| {
        let Some(prefix) = faults.check(&field(i), parse(text)) else {
            return Prefix::host(std::net::Ipv4Addr::UNSPECIFIED).into();
        };
        if !seen.insert(prefix) {
            faults.add(
                field(i),
                Reason::Duplicate,
                format!("{prefix} is listed already. List it once."),
            );
        }
        prefix
    };
    items.into_iter().enumerate().map(read).collect()
}
