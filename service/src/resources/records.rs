//! Reads and changes a trunk's records. Its tenant sees them, apart from the staff's notes.

use trunkline_domain::{
    Faults,
    access::Permission,
    resource::{Change, Kind, Resource, Spec, read_staff_notes},
};
use trunkline_wire::{cic::TrunkRecords, operation::Operation, resource::Update};

use super::{changing, ordering, patch};
use crate::{
    Context, OrderContext, Result,
    etag::{self, Tagged},
    messages::trunks::{changes_only_tenants_records, read_records, show_records},
    request::{Parsed, shape_of, typed},
    visible,
};

/// Returns the records of a trunk that the caller may see, with the trunk's own entity tag.
pub async fn get(context: &Context, id: &str) -> Result<Tagged<TrunkRecords>> {
    let resource = visible::resource(context, Kind::Trunk, id).await?.resource;
    Ok(Tagged {
        message: show(context, &resource),
        etag: etag::of(context, &resource)?,
    })
}

/// Orders a change of the records. With `Edit` on the trunk, a tenant may change the cross-connect's id
/// and the contacts. The rest needs `Repair` on the installation.
pub async fn update(
    context: &OrderContext,
    id: &str,
    body: &Parsed<Update<TrunkRecords>>,
) -> Result<Operation> {
    ordering::submit(context, "UpdateRecords", &body.sent, || async {
        let is_staff = context.may(Permission::Repair);
        let permission = if is_staff {
            Permission::Repair
        } else {
            Permission::Edit
        };
        let before = changing::changeable(context, Kind::Trunk, id, permission).await?;
        let mut faults = body.faults.clone();
        let current = serde_json::to_value(show(context, &before))?;
        let shape = shape_of::<Update<TrunkRecords>>();
        let merged: TrunkRecords = typed(&patch::apply(
            &current,
            &body.value,
            shape,
            &[],
            &mut faults,
        ))?;
        let mut after = before.clone();
        write(context, &merged, &mut after, &mut faults)?;
        if before.spec != after.spec && !changes_only_tenants_records(&before, &after) {
            context.require(Permission::Repair)?;
        }
        Ok((Change::Update { before, after }, faults))
    })
    .await
}

fn write(
    context: &Context,
    message: &TrunkRecords,
    resource: &mut Resource,
    faults: &mut Faults,
) -> Result<()> {
    let Spec::Trunk(trunk) = &mut resource.spec else {
        return Ok(());
    };
    trunk.records = read_records(&message.records, "", faults);
    // A tenant's request never touches the notes, so its answer cannot tell what they are.
    if context.may(Permission::Repair) {
        let notes = faults.check("staffNotes", read_staff_notes(&message.staff_notes));
        trunk.staff_notes = notes.unwrap_or_default();
    } else if !message.staff_notes.is_empty() {
        context.require(Permission::Repair)?;
    }
    Ok(())
}

fn show(context: &Context, resource: &Resource) -> TrunkRecords {
    let trunk = resource.spec.trunk();
    let notes = trunk
        .filter(|_| context.may(Permission::Repair))
        .map(|it| it.staff_notes.clone());
    TrunkRecords {
        records: trunk
            .and_then(|it| show_records(&it.records))
            .unwrap_or_default(),
        staff_notes: notes.unwrap_or_default(),
    }
}
