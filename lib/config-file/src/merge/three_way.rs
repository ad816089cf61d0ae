//! Merges the base's, the file's and the API's state of one resource, field by field. Arrays of
//! three in this file have the states in that order.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use trunkline_domain::resource::{Access, Connection, Resource, Spec};

/// The objects that are merged key by key. Any other object, such as a peering's addresses, changes
/// as a whole.
const MERGED_BY_KEY: [&str; 4] = ["spec", "access", "labels", "records"];

/// The side whose value a field gets when both sides have changed it.
#[derive(Clone, Copy, PartialEq)]
pub enum Winner {
    File,
    Api,
}

/// Returns `live` with the changes that `file` has made since `base`. All three must be
/// `comparable`.
pub fn merge_resource([base, file, live]: [&Resource; 3], winner: Winner) -> Resource {
    if file == base {
        return live.clone();
    }
    let sides = [base, file, live].map(|resource| {
        let mut side = json!(resource);
        // Empty records are not stored, but they too must be merged key by key.
        if let Some(trunk) = resource.spec.trunk() {
            side["spec"]["records"] = json!(trunk.records);
        }
        side
    });
    let merged = merge_fields(sides.each_ref(), winner);
    let mut merged: Resource =
        serde_json::from_value(merged).expect("each field is from a resource of the same kind");
    // A file gives only the NAT addresses, so the count must follow the merged list.
    if let Spec::Connection(Connection {
        access: Access::Public(public),
        ..
    }) = &mut merged.spec
    {
        public.nat_count = public.nat_addresses.len() as u8;
    }
    merged
}

fn merge_fields(sides: [&Value; 3], winner: Winner) -> Value {
    let keys: BTreeSet<_> = sides
        .iter()
        .filter_map(|side| side.as_object())
        .flat_map(Map::keys)
        .collect();
    let field = |key: &String| {
        let values = sides.map(|side| side.get(key));
        let merged = match values {
            [Some(base), Some(file), Some(live)]
                if MERGED_BY_KEY.contains(&key.as_str()) && live.is_object() =>
            {
                merge_fields([base, file, live], winner)
            }
            _ => choose(values, winner)?.clone(),
        };
        Some((key.clone(), merged))
    };
    keys.into_iter()
        .filter_map(field)
        .collect::<Map<_, _>>()
        .into()
}

/// Picks one field's value. `None` means that the field is absent.
fn choose([base, file, live]: [Option<&Value>; 3], winner: Winner) -> Option<&Value> {
    let loses_nothing = live == base || is_partly_applied([base, file, live]);
    if file != base && (loses_nothing || winner == Winner::File) {
        file
    } else {
        live
    }
}

/// Whether the API's list has had only changes that the file makes too. An apply that was
/// interrupted leaves such a list.
fn is_partly_applied(sides: [Option<&Value>; 3]) -> bool {
    let [Some(base), Some(file), Some(live)] = sides.map(|side| side?.as_array()) else {
        return false;
    };
    let mut added = live.iter().filter(|item| !base.contains(item));
    let mut removed = base.iter().filter(|item| !live.contains(item));
    added.all(|item| file.contains(item)) && removed.all(|item| !file.contains(item))
}
