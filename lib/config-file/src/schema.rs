//! Generates the JSON Schemas with which editors check a config file and an inventory file.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};
use trunkline_domain::inventory::{DeviceRole, Inventory, OnDrift, OnReject};

use crate::document::Document;

pub fn config() -> Value {
    schema_of::<Document>()
}

pub fn inventory() -> Value {
    let mut schema = schema_of::<Inventory>();
    schema["title"] = "Trunkline inventory".into();
    schema["description"] = "Sites, devices, ports and pools.".into();
    // Only the API writes these.
    for (parent, key) in [
        ("/definitions/Device/properties", "joint_lags"),
        ("/definitions", "JointLag"),
        ("/definitions/Device/properties", "scope"),
        ("/definitions", "DeviceScope"),
    ] {
        schema
            .pointer_mut(parent)
            .and_then(Value::as_object_mut)
            .and_then(|entries| entries.remove(key));
    }
    schema
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(for_editors));
    settings.into_generator().into_root_schema_for::<T>().into()
}

/// Forbids unknown keys, so that an editor flags a mistyped one. Also replaces Trunkline's own
/// `format` names, which mean nothing to an editor, with standard keywords.
fn for_editors(schema: &mut Schema) {
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".to_owned(), false.into());
    }
    let format = schema.remove("format").unwrap_or_default();
    let (key, value) = match format.as_str().unwrap_or_default() {
        // These may be a plain number, or text such as an ASN in asdot or a range.
        "Asn" => ("type", json!(["number", "string"])),
        "VlanRanges" => ("type", json!(["number", "string", "array"])),
        "DeviceRole" => ("enum", json!(DeviceRole::ALL)),
        "OnDrift" => ("enum", json!(OnDrift::ALL)),
        "OnReject" => ("enum", json!(OnReject::ALL)),
        "ServiceType" => ("pattern", json!("^CLOUD_SERVICES?_")),
        "Transceiver" => ("pattern", json!("^[0-9.]+([GT]|BASE)")),
        _ => return,
    };
    schema.insert(key.to_owned(), value);
}
