//! Create, Update, Delete and Move, for any collection: from a request to its `Change`.

use serde_json::Value;
use trunkline_domain::{
    Faults, Reason,
    access::Permission,
    id::{FolderId, OrganizationId},
    label::check_labels,
    resource::{Change, Kind, Resource, Resources, Spec, World},
};
use trunkline_entities::accounts::folders::Folder;
use trunkline_wire::{
    operation::Operation,
    resource::{Header, MoveRequest, Update},
};
use trunkline_workflows::accept::require_active;

use crate::{
    Error, OrderContext, Result,
    messages::collection::{Collection, View},
    request::{Parsed, shape_of, typed},
    resources::{ordering, patch, pins},
    visible,
};

pub async fn create<C: Collection>(
    context: &OrderContext,
    body: &Parsed<C::Message>,
) -> Result<Operation> {
    ordering::mutate(context, "Create", &body.sent, || async {
        let (message, mut faults) = body.parts()?;
        let spec = C::read(&message, None, context.store().cipher(), &mut faults);
        let (mut after, mut faults) = new_resource(context, &body.value, spec, faults).await?;
        if let Some(pins) = pins::pins(context, &body.value).await? {
            pins.lay_on(&mut after, true, &mut faults);
        }
        authorized::<C>(
            context,
            Change::Create {
                after: Box::new(after),
            },
            faults,
        )
    })
    .await
}

/// `Request` is `Update<C::Message>`, or that with more fields.
pub async fn update<C: Collection, Request>(
    context: &OrderContext,
    id: &str,
    body: &Parsed<Request>,
) -> Result<Operation> {
    let pins = pins::pins(context, &body.value).await?;
    edit::<C>(context, "Update", id, &body.sent, |resource| {
        let mut faults = body.faults.clone();
        let shape = shape_of::<Update<C::Message>>();
        let present = View {
            as_request: true,
            ..View::default()
        }
        .json::<C>(resource)?;
        let present = shape.conform(present, "", &mut faults).unwrap_or_default();
        let merged = patch::apply(&present, &body.value, shape, C::IMMUTABLE, &mut faults);
        resource.spec = C::read(
            &typed(&merged)?,
            Some(&resource.spec),
            context.store().cipher(),
            &mut faults,
        );
        read_header(&merged, resource, &mut faults)?;
        if let Some(pins) = &pins {
            pins.lay_on(resource, false, &mut faults);
        }
        Ok(faults)
    })
    .await
}

/// Orders whatever `edit` makes of the resource.
pub(crate) async fn edit<C: Collection>(
    context: &OrderContext,
    verb: &str,
    id: &str,
    body: &[u8],
    edit: impl Fn(&mut Resource) -> Result<Faults>,
) -> Result<Operation> {
    ordering::mutate(context, verb, body, || async {
        let before = editable(context, C::KIND, id).await?;
        let mut after = before.clone();
        let faults = edit(&mut after)?;
        authorized::<C>(context, Change::Update { before, after }, faults)
    })
    .await
}

pub async fn delete<C: Collection>(context: &OrderContext, id: &str) -> Result<Operation> {
    ordering::mutate(context, "Delete", &[], || async {
        authorized::<C>(
            context,
            Change::Delete {
                before: editable(context, C::KIND, id).await?,
            },
            Faults::default(),
        )
    })
    .await
}

pub async fn move_to<C: Collection>(
    context: &OrderContext,
    id: &str,
    body: &Parsed<MoveRequest>,
) -> Result<Operation> {
    ordering::mutate(context, "Move", &body.sent, || async {
        const FIELD: &str = "destinationFolderId";
        let before = editable(context, C::KIND, id).await?;
        let (request, mut faults) = body.parts()?;
        let mut after = before.clone();
        match folder_field(context, FIELD, &request.destination_folder_id, &mut faults).await? {
            Some(folder) if folder.organization_id == after.organization_id => {
                after.folder_id = folder.id
            }
            Some(_) => faults.add(
                FIELD,
                Reason::OtherOrganization,
                "This folder is in another organization. Use one of the same.",
            ),
            None => {}
        }
        authorized::<C>(context, Change::Update { before, after }, faults)
    })
    .await
}

pub(crate) async fn editable(
    context: &OrderContext,
    kind: Kind,
    id: &str,
) -> Result<Box<Resource>> {
    changeable(
        context,
        kind,
        id,
        if kind == Kind::Maintenance {
            Permission::Repair
        } else {
            Permission::Edit
        },
    )
    .await
}

pub(crate) async fn changeable(
    context: &OrderContext,
    kind: Kind,
    id: &str,
    permission: Permission,
) -> Result<Box<Resource>> {
    let stored = visible::resource(context, kind, id).await?;
    context
        .caller
        .require(permission, stored.resource.target())?;
    require_active(&stored)?;
    Ok(Box::new(stored.resource))
}

/// Without a folder no order can be tried, so the faults that the inventory alone shows complete the answer.
pub(crate) async fn new_resource(
    context: &OrderContext,
    message: &Value,
    spec: Spec,
    mut faults: Faults,
) -> Result<(Resource, Faults)> {
    let owner = owner(
        context,
        message["folderId"].as_str().unwrap_or_default(),
        &spec,
        &mut faults,
    )
    .await?;
    let (organization_id, folder_id) = owner
        .clone()
        .unwrap_or_else(|| (OrganizationId::generate(), FolderId::generate()));
    let mut resource = Resource::new(organization_id, folder_id, spec);
    read_header(message, &mut resource, &mut faults)?;
    if owner.is_none() {
        if let Some(inventory) = context.store().inventory(context.db()).await? {
            let change = Change::Create {
                after: Box::new(resource.clone()),
            };
            World {
                inventory: &inventory,
                related: &Resources::new(),
            }
            .check(&change, &mut faults);
        }
        faults.clone().into_result()?;
    }
    Ok((resource, faults))
}

/// A connection's folder is its trunk's unless it says otherwise.
async fn owner(
    context: &OrderContext,
    folder: &str,
    spec: &Spec,
    faults: &mut Faults,
) -> Result<Option<(OrganizationId, FolderId)>> {
    if spec.maintenance().is_some() {
        if !folder.is_empty() {
            faults.add(
                "folderId",
                Reason::InvalidValue,
                "A maintenance is in no folder. Leave it out.",
            );
        }
        return Ok(Some((OrganizationId::operator(), FolderId::operator())));
    }
    let Some(connection) = spec.connection().filter(|_| folder.is_empty()) else {
        return Ok(folder_field(context, "folderId", folder, faults)
            .await?
            .map(|folder| (folder.organization_id, folder.id)));
    };
    let trunk = as_fault(
        "trunkConnectionId",
        visible::resource(context, Kind::Trunk, connection.trunk.0.as_str()).await,
        faults,
    )?;
    Ok(trunk.map(|trunk| (trunk.resource.organization_id, trunk.resource.folder_id)))
}

async fn folder_field(
    context: &OrderContext,
    field: &str,
    id: &str,
    faults: &mut Faults,
) -> Result<Option<Folder>> {
    if id.is_empty() {
        faults.missing(field, "the id of a folder");
        return Ok(None);
    }
    as_fault(field, visible::folder(context, id).await, faults)
}

fn authorized<C: Collection>(
    context: &OrderContext,
    change: Change,
    faults: Faults,
) -> Result<(Change, Faults)> {
    context
        .caller
        .require(C::permission(&change), change.resource().target())?;
    Ok((change, faults))
}

fn read_header(message: &Value, resource: &mut Resource, faults: &mut Faults) -> Result<()> {
    let header: Header = typed(message)?;
    check_labels("labels", &header.labels, faults);
    resource.name = faults.parse("name", &header.name).unwrap_or_default();
    resource.description = faults
        .parse("description", &header.description)
        .unwrap_or_default();
    resource.labels = header.labels;
    resource.deletion_protection = message["deletionProtection"] == true;
    Ok(())
}

/// Makes a refusal one of the request's faults.
fn as_fault<T>(field: &str, result: Result<T>, faults: &mut Faults) -> Result<Option<T>> {
    match result {
        Err(Error(trunkline_entities::Error::Refused(refusal))) => {
            faults.add(field, refusal.reason, refusal.message);
            Ok(None)
        }
        other => other.map(Some),
    }
}
