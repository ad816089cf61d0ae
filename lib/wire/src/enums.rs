//! Describes the fields that are enums in Yandex Cloud's messages, and that take any name of their
//! form here. In the JSON form of Protocol Buffers, a request may give Yandex's values by number.

use schemars::Schema;
use trunkline_domain::{
    line::{Capacity, ServiceType, Transceiver},
    shape::{ACCEPTS_ASDOT, NAMES_BY_NUMBER},
};

pub(crate) fn capacity(schema: &mut Schema) {
    describe(
        schema,
        "CAPACITY_UNSPECIFIED",
        "^CAPACITY_([1-9][0-9]*_[MG]BPS|UNSPECIFIED)$",
        Capacity::numbered().map(|capacity| capacity.to_string()),
    );
}

pub(crate) fn transceiver(schema: &mut Schema) {
    describe(
        schema,
        "TRANSCEIVER_TYPE_UNSPECIFIED",
        "^TRANSCEIVER_TYPE_([0-9][0-9A-Z_.]+|UNSPECIFIED)$",
        Transceiver::numbered().map(Transceiver::api_name),
    );
}

pub(crate) fn service_types(list: &mut Schema) {
    let mut item = schemars::json_schema!({"type": "string"});
    describe(
        &mut item,
        "CLOUD_SERVICE_TYPE_UNSPECIFIED",
        "^CLOUD_SERVICES?_[A-Z][0-9A-Z_]*$",
        ServiceType::numbered().map(|service| service.to_string()),
    );
    list.insert("items".to_owned(), item.into());
}

/// Lets a request give an ASN in asdot too.
pub(crate) fn asn(schema: &mut Schema) {
    schema.insert(ACCEPTS_ASDOT.to_owned(), true.into());
    schema.insert("pattern".to_owned(), r"^-?[0-9]+(\.[0-9]+)?$".into());
}

/// `names` must be in the order of their numbers, from 1, and `unspecified` has the number 0. A
/// test checks that order against Yandex Cloud's descriptors.
fn describe(
    schema: &mut Schema,
    unspecified: &str,
    pattern: &str,
    names: impl Iterator<Item = String>,
) {
    let names: Vec<_> = names.collect();
    schema.insert(
        NAMES_BY_NUMBER.to_owned(),
        [&[unspecified.to_owned()], &names[..]].concat().into(),
    );
    schema.insert("pattern".to_owned(), pattern.into());
    schema.insert("examples".to_owned(), names.into());
}
