//! Lays a file's edits on an inventory that others have edited too.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{
    Inventory,
    difference::{item_step, parts},
};
use crate::{Faults, Reason};

impl Inventory {
    /// This inventory with all that `file` has changed since `base`. A value that both have changed is noted as a fault.
    pub fn merged(
        &self,
        base: &Self,
        file: &Self,
        faults: &mut Faults,
    ) -> serde_json::Result<Self> {
        let base = serde_json::to_value(base)?;
        let file = serde_json::to_value(file)?;
        let live = serde_json::to_value(self)?;
        serde_json::from_value(
            merge("", [Some(&base), Some(&file), Some(&live)], faults).unwrap_or_default(),
        )
    }
}

fn merge(
    path: &str,
    [base, file, live]: [Option<&Value>; 3],
    faults: &mut Faults,
) -> Option<Value> {
    if file == base || file == live {
        return live.cloned();
    }
    if live == base {
        return file.cloned();
    }
    let (Some(file_parts), Some(live_parts)) = (file.and_then(parts), live.and_then(parts)) else {
        let description = "Both the file and someone else have changed this. Give the file the API's value, \
                           or make the file's change with `trunkline inventory apply`.";
        faults.add(
            path.trim_start_matches('.'),
            Reason::ResourceInUse,
            description,
        );
        return live.cloned();
    };
    let base_parts = base.and_then(parts).unwrap_or_default();
    let mut merge_part = |step: &String| {
        let sides = [&base_parts, &file_parts, &live_parts].map(|side| side.get(step).copied());
        merge(&format!("{path}{step}"), sides, faults)
    };
    let mut seen = BTreeSet::new();
    Some(match (live, file) {
        // The stored order is kept, since ports are handed out in it.
        (Some(Value::Array(live)), Some(Value::Array(file))) => {
            let steps = live
                .iter()
                .chain(file)
                .filter_map(item_step)
                .filter(|step| seen.insert(step.clone()));
            steps.filter_map(|step| merge_part(&step)).collect()
        }
        _ => {
            let steps = live_parts
                .keys()
                .chain(file_parts.keys())
                .filter(|step| seen.insert((*step).clone()));
            let field =
                |step: &String| Some((step.trim_start_matches('.').to_owned(), merge_part(step)?));
            steps.filter_map(field).collect::<Map<_, _>>().into()
        }
    })
}
