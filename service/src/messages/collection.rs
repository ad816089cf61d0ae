//! What a kind of resource supplies so that the standard routes can serve it.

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

pub trait Collection: Send + Sync + 'static {
    const KIND: Kind;
    /// Fields, beside `folderId`, that an update may repeat but not change.
    const IMMUTABLE: &[&str] = &[];
    type Message: Serialize + DeserializeOwned + JsonSchema + Default + Send + Sync + 'static;
    type List: List<Item = Self::Message> + JsonSchema + Send;

    fn show(header: Header, resource: &Resource, view: &View) -> Self::Message;

    /// Notes each fault, and puts a stand-in in the faulty value's place. `before` is the spec that an update starts from.
    fn read(
        message: &Self::Message,
        before: Option<&Spec>,
        cipher: &Cipher,
        faults: &mut Faults,
    ) -> Spec;

    fn permission(_: &Change) -> Permission {
        Permission::Edit
    }
}

/// What a message shows beyond the resource's own values.
#[derive(Clone, Copy, Default)]
pub struct View<'a> {
    pub cloud_asn: Option<Asn>,
    /// The connection's key, when it is to be shown.
    pub key: Option<&'a BgpKey>,
    /// With the fields that only requests have.
    pub as_request: bool,
}

impl View<'_> {
    pub async fn new(store: &Store) -> Result<Self> {
        Ok(Self {
            cloud_asn: store
                .inventory(store.db())
                .await?
                .map(|inventory| inventory.asn),
            ..Self::default()
        })
    }

    pub fn show<C: Collection>(&self, resource: &Resource, status: Status) -> C::Message {
        // The messages that these two follow have no status.
        let plain = status == Status::Active && matches!(C::KIND, Kind::Network | Kind::Subnet);
        let header = Header {
            id: resource.id.to_string(),
            folder_id: resource.folder_id.to_string(),
            name: resource.name.to_string(),
            description: resource.description.to_string(),
            labels: resource.labels.clone(),
            created_at: Some(resource.created_at),
            status: if plain {
                String::new()
            } else {
                status.to_string()
            },
            pinned: None,
        };
        C::show(header, resource, self)
    }

    pub fn json<C: Collection>(&self, resource: &Resource) -> Result<Value> {
        Ok(serde_json::to_value(
            self.show::<C>(resource, Status::Active),
        )?)
    }
}

/// A required id. The stand-in for a faulty one names nothing.
pub fn read_id<T: FromStr<Err = Invalid>>(
    field: &str,
    text: &str,
    what: &str,
    faults: &mut Faults,
) -> T {
    faults
        .require(field, text, what)
        .unwrap_or_else(|| "0".parse().expect("0 is a well-formed id"))
}

/// A list of prefixes, none of them twice. `seen` carries the rule across several lists.
pub fn read_prefixes<'a, P: Copy + Eq + Hash + Display + From<Prefix>>(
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
