//! Adds the allowed values to the schemas of the fields that are enums in Yandex Cloud's messages.
//! In the JSON form of Protocol Buffers, a request may give such a value by its number.

use schemars::Schema;
use trunkline_domain::{
    line::{Capacity, ServiceType, Transceiver},
    shape::NAMES_BY_NUMBER,
};

pub(crate) fn capacity(schema: &mut Schema) {
    describe(
        schema,
        "CAPACITY_UNSPECIFIED",
        Capacity::all().map(|capacity| capacity.to_string()),
    );
}

pub(crate) fn transceiver(schema: &mut Schema) {
    describe(
        schema,
        "TRANSCEIVER_TYPE_UNSPECIFIED",
        Transceiver::ALL
            .iter()
            .map(|transceiver| transceiver.api_name()),
    );
}

pub(crate) fn service_types(list: &mut Schema) {
    let mut item = schemars::json_schema!({"type": "string"});
    describe(
        &mut item,
        "CLOUD_SERVICE_TYPE_UNSPECIFIED",
        ServiceType::ALL.iter().map(ToString::to_string),
    );
    list.insert("items".to_owned(), item.into());
}

/// `names` must be in the order of their numbers, from 1, and `unspecified` has the number 0. A
/// test checks that order against Yandex Cloud's descriptors.
fn describe(schema: &mut Schema, unspecified: &str, names: impl Iterator<Item = String>) {
    let names: Vec<_> = names.collect();
    schema.insert(
        NAMES_BY_NUMBER.to_owned(),
        [&[unspecified.to_owned()], &names[..]].concat().into(),
    );
    schema.insert("enum".to_owned(), names.into());
}
