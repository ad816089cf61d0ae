//! Carries a device's trunks, marks and history over to its new name, within an inventory edit.

use serde_json::json;
use trunkline_domain::{
    Reason, Refusal,
    id::Subject,
    inventory::{Inventory, Renames},
    resource::{Change, Resource},
};
use trunkline_entities::{
    Result, Tx,
    accounts::audit::{self, Event},
    clusters::{self, ClusterState},
    operations,
};

/// Refuses a file that still lists a renamed device under its old name.
pub fn require_listed_once(after: &Inventory, renames: &Renames) -> Result<(), Refusal> {
    let Some((old, new)) = renames.iter().find(|(old, _)| after.device(old).is_some()) else {
        return Ok(());
    };
    let advice = format!(
        "{old} is still listed. Rename it first, and give its name to another device later."
    );
    Err(Refusal::field(
        &format!("devices[{new}].renamed_from"),
        Reason::Duplicate,
        advice,
    ))
}

/// Stores the new names. `states` are all the clusters' rows, which the caller has locked.
pub async fn apply(
    tx: &Tx,
    by: &Subject,
    before: &Inventory,
    renames: &Renames,
    states: &mut [ClusterState],
) -> Result<()> {
    for (old, new) in renames {
        let Some((cluster, _)) = before.device(old) else {
            continue;
        };
        // An unfinished operation has the old name in its own state, which only a worker may write.
        for operation in operations::unfinished(tx).await? {
            let change: Option<Change> = serde_json::from_value(operation.state).ok();
            let names_device = |resource: &Resource| {
                let mut placements = resource
                    .spec
                    .trunk()
                    .into_iter()
                    .flat_map(|it| it.placements());
                placements.any(|it| it.device == *old)
                    || resource
                        .spec
                        .maintenance()
                        .is_some_and(|it| it.site.devices.contains(old))
            };
            let mut resources = change
                .iter()
                .flat_map(|it| [it.before(), it.after()])
                .flatten();
            if resources.any(names_device) {
                let advice = format!(
                    "Operation {} works on {old}. Wait until it is done.",
                    operation.id
                );
                let field = format!("devices[{new}].renamed_from");
                return Err(Refusal::field(&field, Reason::ResourceBusy, advice).into());
            }
        }
        clusters::renames::apply(tx, &cluster.id, old, new).await?;
        for state in states.iter_mut().filter(|state| state.id == cluster.id) {
            state.notes.rename_device(old, new);
            clusters::save(tx, state).await?;
        }
        let [old_name, new_name] = [old, new].map(|name| Some(json!({"name": name})));
        let event = Event::new("device.Rename", new).changing(old_name, new_name)?;
        audit::record(tx, by, event).await?;
    }
    Ok(())
}
