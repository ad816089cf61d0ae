//! Turns a create, update, delete or move request into a `Change` and orders it, for any
//! collection. Each needs the permission that `Collection::permission` names for that change.
//! Changing a resource that exists also needs `Edit` on it, or `Repair` for a maintenance.

use serde_json::Value;
use trunkline_domain::{
    Faults, Reason,
    access::Permission,
    id::{FolderId, OrganizationId},
    label::check_labels,
    resource::{Change, Kind, Resource, Resources, RuleContext, Spec},
};
use trunkline_entities::accounts::folders::Folder;
use trunkline_wire::{
    operation::Operation,
    resource::{Header, MoveRequest, Update},
};
use trunkline_workflows::accept::require_active;

use crate::{
    Context, Error, OrderContext, Result, etag,
    messages::collection::{Collection, View},
    request::{Parsed, shape_of, typed},
    resources::{
        ordering, patch,
        pins::{PinnedBy, Pins},
    },
    visible,
};

/// Orders a new resource.
pub async fn create<C: Collection>(
    context: &OrderContext,
    body: &Parsed<C::Message>,
) -> Result<Operation> {
    ordering::submit(context, "Create", &body.sent, || async {
        let (message, mut faults) = body.parts()?;
        let spec = C::read(&message, None, context.store().cipher(), &mut faults);
        let (mut after, mut faults) = new_resource(context, &body.value, spec, faults).await?;
        if let Some(pins) = Pins::read(context, &body.value).await? {
            pins.apply(&mut after, PinnedBy::Create, &mut faults);
        }
        let after = Box::new(after);
        authorize::<C>(context, Change::Create { after }, faults)
    })
    .await
}

/// Orders an update. The request is merged into the resource's current message, which is then read
/// like a new one. `Request` is `Update<C::Message>`, or an update of a message with more fields.
pub async fn update<C: Collection, Request>(
    context: &OrderContext,
    id: &str,
    body: &Parsed<Request>,
) -> Result<Operation> {
    let pins = Pins::read(context, &body.value).await?;
    edit::<C>(context, "Update", id, &body.sent, |resource| {
        let mut faults = body.faults.clone();
        let shape = shape_of::<Update<C::Message>>();
        let view = View {
            as_request: true,
            ..View::default()
        };
        let current = view.json::<C>(resource)?;
        let current = shape.conform(current, "", &mut faults).unwrap_or_default();
        let merged = patch::apply(&current, &body.value, shape, C::IMMUTABLE, &mut faults);
        let cipher = context.store().cipher();
        resource.spec = C::read(&typed(&merged)?, Some(&resource.spec), cipher, &mut faults);
        read_header(&merged, resource, &mut faults)?;
        if let Some(pins) = &pins {
            pins.apply(resource, PinnedBy::Update, &mut faults);
        }
        Ok(faults)
    })
    .await
}

/// Orders the change that `edit` makes to a copy of the resource. `edit` returns the request's
/// faults.
pub(crate) async fn edit<C: Collection>(
    context: &OrderContext,
    verb: &str,
    id: &str,
    body: &[u8],
    edit: impl Fn(&mut Resource) -> Result<Faults>,
) -> Result<Operation> {
    ordering::submit(context, verb, body, || async {
        let before = editable(context, C::KIND, id).await?;
        let mut after = before.clone();
        let faults = edit(&mut after)?;
        authorize::<C>(context, Change::Update { before, after }, faults)
    })
    .await
}

/// Orders a resource's deletion.
pub async fn delete<C: Collection>(context: &OrderContext, id: &str) -> Result<Operation> {
    ordering::submit(context, "Delete", &[], || async {
        let before = editable(context, C::KIND, id).await?;
        authorize::<C>(context, Change::Delete { before }, Faults::default())
    })
    .await
}

/// Orders a resource's move to another folder of the same organization.
pub async fn move_to_folder<C: Collection>(
    context: &OrderContext,
    id: &str,
    body: &Parsed<MoveRequest>,
) -> Result<Operation> {
    ordering::submit(context, "Move", &body.sent, || async {
        const FIELD: &str = "destinationFolderId";
        let before = editable(context, C::KIND, id).await?;
        let (request, mut faults) = body.parts()?;
        let mut after = before.clone();
        match read_folder(context, FIELD, &request.destination_folder_id, &mut faults).await? {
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
        authorize::<C>(context, Change::Update { before, after }, faults)
    })
    .await
}

/// Returns an ACTIVE resource that the caller may edit.
pub(crate) async fn editable(context: &Context, kind: Kind, id: &str) -> Result<Box<Resource>> {
    let permission = if kind == Kind::Maintenance {
        Permission::Repair
    } else {
        Permission::Edit
    };
    changeable(context, kind, id, permission).await
}

/// Returns an ACTIVE resource on which the caller has `permission`, and which satisfies the
/// request's `If-Match`. An order is accepted only while the resource stays as it was read here.
pub(crate) async fn changeable(
    context: &Context,
    kind: Kind,
    id: &str,
    permission: Permission,
) -> Result<Box<Resource>> {
    let stored = visible::resource(context, kind, id).await?;
    context
        .caller
        .require(permission, stored.resource.target())?;
    require_active(&stored)?;
    etag::require_unchanged(context, &stored.resource, &stored.resource)?;
    Ok(Box::new(stored.resource))
}

/// Builds a new resource from a request's header fields and its spec, and returns it with the
/// faults so far. The caller of this function must still check the permission to create it.
pub(crate) async fn new_resource(
    context: &Context,
    message: &Value,
    spec: Spec,
    mut faults: Faults,
) -> Result<(Resource, Faults)> {
    let folder = message["folderId"].as_str().unwrap_or_default();
    let owner = find_owner(context, folder, &spec, &mut faults).await?;
    let (organization_id, folder_id) = owner
        .clone()
        .unwrap_or_else(|| (OrganizationId::generate(), FolderId::generate()));
    let mut resource = Resource::new(organization_id, folder_id, spec);
    read_header(message, &mut resource, &mut faults)?;
    if owner.is_none() {
        // Without a folder the order cannot be tried. The refusal still includes the faults that
        // the inventory alone can show.
        if let Some(inventory) = context.inventory().await? {
            let change = Change::Create {
                after: Box::new(resource.clone()),
            };
            let world = RuleContext {
                inventory: &inventory,
                related: &Resources::new(),
            };
            world.check(&change, &mut faults);
        }
        faults.clone().into_result()?;
    }
    Ok((resource, faults))
}

/// Returns the organization and the folder of a new resource, or `None` after noting a fault. A
/// connection goes into its trunk's folder unless the request names another.
async fn find_owner(
    context: &Context,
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
        let folder = read_folder(context, "folderId", folder, faults).await?;
        return Ok(folder.map(|folder| (folder.organization_id, folder.id)));
    };
    let trunk = visible::resource(context, Kind::Trunk, connection.trunk.0.as_str()).await;
    let trunk = as_fault("trunkConnectionId", trunk, faults)?;
    Ok(trunk.map(|trunk| (trunk.resource.organization_id, trunk.resource.folder_id)))
}

/// Finds the folder that a field names, or notes a fault and returns `None`.
async fn read_folder(
    context: &Context,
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

/// Requires the permission that a change takes, and passes the change and its faults on.
fn authorize<C: Collection>(
    context: &Context,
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

/// Turns a refusal into a fault of `field`, and then returns `None`. Any other error is passed on.
fn as_fault<T>(field: &str, result: Result<T>, faults: &mut Faults) -> Result<Option<T>> {
    match result {
        Err(Error(trunkline_entities::Error::Refused(refusal))) => {
            faults.add(field, refusal.reason, refusal.message);
            Ok(None)
        }
        result => result.map(Some),
    }
}
