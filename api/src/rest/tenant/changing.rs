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
    query::Mutating,
    resource::{Header, MoveRequest, Update},
};
use trunkline_workflows::accept::require_active;

use super::{
    collection::{Collection, View},
    patch,
};
use crate::http::{self, Body, Call, Reply, Result, shape_of, typed};

impl Call<Mutating> {
    pub(super) async fn create<C: Collection>(&self, body: &Body<C::Message>) -> Reply<Operation> {
        self.mutate("Create", &body.sent, || async {
            let (message, mut faults) = body.parts()?;
            let spec = C::read(&message, None, self.store().cipher(), &mut faults);
            let (mut after, mut faults) = self.new_resource(&body.value, spec, faults).await?;
            if let Some(pins) = self.pins(&body.value).await? {
                pins.lay_on(&mut after, true, &mut faults);
            }
            self.authorized::<C>(
                Change::Create {
                    after: Box::new(after),
                },
                faults,
            )
        })
        .await
    }

    /// `Request` is `Update<C::Message>`, or that with more fields.
    pub(super) async fn update<C: Collection, Request>(
        &self,
        id: &str,
        body: &Body<Request>,
    ) -> Reply<Operation> {
        let pins = self.pins(&body.value).await?;
        self.edit::<C>("Update", id, &body.sent, |resource| {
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
                self.store().cipher(),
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
    pub(super) async fn edit<C: Collection>(
        &self,
        verb: &str,
        id: &str,
        body: &[u8],
        edit: impl Fn(&mut Resource) -> Result<Faults>,
    ) -> Reply<Operation> {
        self.mutate(verb, body, || async {
            let before = self.editable(C::KIND, id).await?;
            let mut after = before.clone();
            let faults = edit(&mut after)?;
            self.authorized::<C>(Change::Update { before, after }, faults)
        })
        .await
    }

    pub(super) async fn delete<C: Collection>(&self, id: &str) -> Reply<Operation> {
        self.mutate("Delete", &[], || async {
            self.authorized::<C>(
                Change::Delete {
                    before: self.editable(C::KIND, id).await?,
                },
                Faults::default(),
            )
        })
        .await
    }

    pub(super) async fn move_to<C: Collection>(
        &self,
        id: &str,
        body: &Body<MoveRequest>,
    ) -> Reply<Operation> {
        self.mutate("Move", &body.sent, || async {
            const FIELD: &str = "destinationFolderId";
            let before = self.editable(C::KIND, id).await?;
            let (request, mut faults) = body.parts()?;
            let mut after = before.clone();
            match self
                .folder_field(FIELD, &request.destination_folder_id, &mut faults)
                .await?
            {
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
            self.authorized::<C>(Change::Update { before, after }, faults)
        })
        .await
    }

    pub(super) async fn editable(&self, kind: Kind, id: &str) -> Result<Box<Resource>> {
        self.changeable(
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

    pub(super) async fn changeable(
        &self,
        kind: Kind,
        id: &str,
        permission: Permission,
    ) -> Result<Box<Resource>> {
        let stored = self.load(kind, id).await?;
        self.caller.require(permission, stored.resource.target())?;
        require_active(&stored)?;
        Ok(Box::new(stored.resource))
    }

    /// Without a folder no order can be tried, so the faults that the inventory alone shows complete the answer.
    pub(super) async fn new_resource(
        &self,
        message: &Value,
        spec: Spec,
        mut faults: Faults,
    ) -> Result<(Resource, Faults)> {
        let owner = self
            .owner(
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
            if let Some(inventory) = self.store().inventory(self.db()).await? {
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
        &self,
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
            return Ok(self
                .folder_field("folderId", folder, faults)
                .await?
                .map(|folder| (folder.organization_id, folder.id)));
        };
        let trunk = as_fault(
            "trunkConnectionId",
            self.load(Kind::Trunk, connection.trunk.0.as_str()).await,
            faults,
        )?;
        Ok(trunk.map(|trunk| (trunk.resource.organization_id, trunk.resource.folder_id)))
    }

    async fn folder_field(
        &self,
        field: &str,
        id: &str,
        faults: &mut Faults,
    ) -> Result<Option<Folder>> {
        if id.is_empty() {
            faults.missing(field, "the id of a folder");
            return Ok(None);
        }
        as_fault(field, self.folder(id).await, faults)
    }

    fn authorized<C: Collection>(
        &self,
        change: Change,
        faults: Faults,
    ) -> Result<(Change, Faults)> {
        self.caller
            .require(C::permission(&change), change.resource().target())?;
        Ok((change, faults))
    }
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
        Err(http::ApiError(trunkline_entities::Error::Refused(refusal))) => {
            faults.add(field, refusal.reason, refusal.message);
            Ok(None)
        }
        other => other.map(Some),
    }
}
