//! The routes that every collection has, written once.

use serde_json::Value;
use trunkline_domain::{
    Faults, Reason, Refusal,
    access::Permission,
    id::{FolderId, OrganizationId, ResourceId},
    label::check_labels,
    resource::{Change, Kind, Resource, Resources, Spec, World},
};
use trunkline_entities::{
    accounts::folders::{self, Folder},
    resources::{self, Stored},
};
use trunkline_wire::{
    operation::Operation,
    query::{List, Listing, Mutating},
    resource::{Header, MoveRequest, Update},
};
use trunkline_workflows::order::require_active;

use super::{
    collection::{Collection, View},
    patch,
};
use crate::http::{self, Body, Call, Filter, Json, Reply, Result, reply_list, shape_of, typed};

/// Declares a collection's standard routes. poem-openapi takes only literal paths and ids, so each is spelled out.
macro_rules! standard_routes {
    ($collection:ident, $tag:literal,
     list: $list_path:literal $list:literal, create: $create:literal,
     get: $item_path:literal $get:literal, update: $update:literal, delete: $delete:literal,
     move: $move_path:literal $move:literal, operations: $operations_path:literal $operations:literal $(,)?) => {
        const _: () = {
            use poem_openapi::param::Path;
            use trunkline_wire::{
                operation::{Operation, OperationList},
                query::{Listing, Mutating, Paging},
                resource::{MoveRequest, Update},
            };
            use $crate::{
                Tag,
                http::{Body, Call, Reply},
            };
            type Message = <$collection as Collection>::Message;

            #[poem_openapi::OpenApi(tag = $tag)]
            impl $collection {
                /// List, oldest first
                #[oai(path = $list_path, method = "get", operation_id = $list)]
                async fn list(&self, call: Call<Listing>) -> Reply<<$collection as Collection>::List> {
                    call.list::<Self>(None).await
                }

                /// Create
                #[oai(path = $list_path, method = "post", operation_id = $create)]
                async fn create(&self, call: Call<Mutating>, body: Body<Message>) -> Reply<Operation> {
                    call.create::<Self>(&body).await
                }

                /// Get
                ///
                /// It shows its old values until an operation on it has finished.
                #[oai(path = $item_path, method = "get", operation_id = $get)]
                async fn get(&self, call: Call, id: Path<String>) -> Reply<Message> {
                    call.get::<Self>(&id).await
                }

                /// Update
                ///
                /// Changes the fields in `updateMask`, or without one the fields that are present.
                #[oai(path = $item_path, method = "patch", operation_id = $update)]
                async fn update(
                    &self,
                    call: Call<Mutating>,
                    id: Path<String>,
                    body: Body<Update<Message>>,
                ) -> Reply<Operation> {
                    call.update::<Self, _>(&id, &body).await
                }

                /// Delete
                ///
                /// Refused while it is protected, or while another resource uses it.
                #[oai(path = $item_path, method = "delete", operation_id = $delete)]
                async fn delete(&self, call: Call<Mutating>, id: Path<String>) -> Reply<Operation> {
                    call.delete::<Self>(&id).await
                }

                /// Move to another folder
                #[oai(path = $move_path, method = "post", operation_id = $move)]
                async fn move_to(
                    &self,
                    call: Call<Mutating>,
                    id: Path<String>,
                    body: Body<MoveRequest>,
                ) -> Reply<Operation> {
                    call.move_to::<Self>(&id, &body).await
                }

                /// List its operations, newest first
                #[oai(path = $operations_path, method = "get", operation_id = $operations)]
                async fn operations(&self, call: Call<Paging>, id: Path<String>) -> Reply<OperationList> {
                    call.history(Self::KIND, &id).await
                }
            }
        };
    };
}

pub(super) use standard_routes;

impl<Params> Call<Params> {
    /// A resource that the caller may see.
    pub(crate) async fn load(&self, kind: Kind, id: &str) -> Result<Stored> {
        let stored = resources::get(self.db(), &http::id(&kind.noun(), id)?).await?;
        http::found(&kind.noun(), id, stored.filter(|stored| self.sees(kind, stored)))
    }

    pub(crate) async fn folder(&self, id: &str) -> Result<Folder> {
        let folder = folders::get(self.db(), &http::id("folder", id)?).await?;
        http::found("folder", id, folder.filter(|folder| self.caller.may(Permission::View, folder.target())))
    }

    /// The one folder that was asked for, or else those that the caller may see. `None` is all of them.
    pub(crate) async fn folders(&self, id: &str) -> Result<Option<Vec<FolderId>>> {
        let folders = if id.is_empty() {
            folders::visible_to(self.db(), &self.caller).await?
        } else {
            Some(vec![self.folder(id).await?])
        };
        Ok(folders.map(|folders| folders.into_iter().map(|folder| folder.id).collect()))
    }

    pub(super) async fn get<C: Collection>(&self, id: &str) -> Reply<C::Message> {
        let Stored { resource, status, .. } = self.load(C::KIND, id).await?;
        let secrets = self.caller.may(Permission::ViewSecrets, resource.target()).then(|| self.store().cipher());
        Ok(Json(View { secrets, ..View::new(self.store()).await? }.show::<C>(&resource, status)))
    }

    /// In the order asked for. Any id that the caller may not see fails the whole call.
    pub(super) async fn batch_get<C: Collection>(&self, field: &str, ids: &[String]) -> Reply<C::List> {
        if !(1..=1000).contains(&ids.len()) {
            return Err(Refusal::field(
                field,
                Reason::OutOfRange,
                format!("There are {} ids. Give 1 to 1000.", ids.len()),
            )
            .into());
        }
        let parsed: Vec<ResourceId> = ids.iter().filter_map(|id| id.parse().ok()).collect();
        let (all, view) = (resources::get_many(self.db(), &parsed).await?, View::new(self.store()).await?);
        let show = |id: &String| {
            let stored = all.iter().find(|stored| stored.resource.id.as_str() == id && self.sees(C::KIND, stored));
            http::found(&C::KIND.noun(), id, stored).map(|stored| view.show::<C>(&stored.resource, stored.status))
        };
        Ok(Json(List::new(ids.iter().map(show).collect::<Result<_>>()?, String::new())))
    }

    fn sees(&self, kind: Kind, stored: &Stored) -> bool {
        stored.resource.kind() == kind && self.caller.may(Permission::View, stored.resource.target())
    }
}

impl Call<Listing> {
    pub(super) async fn list<C: Collection>(&self, parent: Option<&ResourceId>) -> Reply<C::List> {
        let (terms, page) = Filter::with_page(&self.params.filter, &["name", "status"], &self.params.paging)?;
        let folders = self.folders(&self.params.folder_id).await?;
        let filter = resources::Filter {
            folders,
            parent,
            name: terms.text("name"),
            status: terms.value("status")?,
            ..Default::default()
        };
        let (page, view) =
            (resources::list(self.db(), &[C::KIND], filter, page).await?, View::new(self.store()).await?);
        Ok(reply_list(page, |stored| view.show::<C>(&stored.resource, stored.status)))
    }
}

impl Call<Mutating> {
    pub(super) async fn create<C: Collection>(&self, body: &Body<C::Message>) -> Reply<Operation> {
        self.mutate("Create", &body.sent, || async {
            let (message, mut faults) = body.parts()?;
            let spec = C::read(&message, None, self.store().cipher(), &mut faults);
            let (mut after, mut faults) = self.new_resource(&body.value, spec, faults).await?;
            if let Some(pins) = self.pins(&body.value).await? {
                pins.lay_on(&mut after, true, &mut faults);
            }
            self.authorized::<C>(Change::Create { after: Box::new(after) }, faults)
        })
        .await
    }

    /// `Request` is `Update<C::Message>`, or that with more fields.
    pub(super) async fn update<C: Collection, Request>(&self, id: &str, body: &Body<Request>) -> Reply<Operation> {
        let pins = self.pins(&body.value).await?;
        self.edit::<C>("Update", id, &body.sent, |resource| {
            let (mut faults, shape) = (body.faults.clone(), shape_of::<Update<C::Message>>());
            let present = View { as_request: true, ..View::default() }.json::<C>(resource)?;
            let present = shape.conform(present, "", &mut faults).unwrap_or_default();
            let merged = patch::apply(&present, &body.value, shape, C::IMMUTABLE, &mut faults);
            resource.spec = C::read(&typed(&merged)?, Some(&resource.spec), self.store().cipher(), &mut faults);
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
            self.authorized::<C>(Change::Delete { before: self.editable(C::KIND, id).await? }, Faults::default())
        })
        .await
    }

    pub(super) async fn move_to<C: Collection>(&self, id: &str, body: &Body<MoveRequest>) -> Reply<Operation> {
        self.mutate("Move", &body.sent, || async {
            const FIELD: &str = "destinationFolderId";
            let (before, (request, mut faults)) = (self.editable(C::KIND, id).await?, body.parts()?);
            let mut after = before.clone();
            match self.folder_field(FIELD, &request.destination_folder_id, &mut faults).await? {
                Some(folder) if folder.organization_id == after.organization_id => after.folder_id = folder.id,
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
        self.changeable(kind, id, if kind == Kind::Maintenance { Permission::Repair } else { Permission::Edit }).await
    }

    pub(super) async fn changeable(&self, kind: Kind, id: &str, permission: Permission) -> Result<Box<Resource>> {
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
        let owner = self.owner(message["folderId"].as_str().unwrap_or_default(), &spec, &mut faults).await?;
        let (organization_id, folder_id) =
            owner.clone().unwrap_or_else(|| (OrganizationId::generate(), FolderId::generate()));
        let mut resource = Resource::new(organization_id, folder_id, spec);
        read_header(message, &mut resource, &mut faults)?;
        if owner.is_none() {
            if let Some(inventory) = self.store().inventory(self.db()).await? {
                let change = Change::Create { after: Box::new(resource.clone()) };
                World { inventory: &inventory, related: &Resources::new() }.check(&change, &mut faults);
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
                faults.add("folderId", Reason::InvalidValue, "A maintenance is in no folder. Leave it out.");
            }
            return Ok(Some((OrganizationId::operator(), FolderId::operator())));
        }
        let Some(connection) = spec.connection().filter(|_| folder.is_empty()) else {
            return Ok(self
                .folder_field("folderId", folder, faults)
                .await?
                .map(|folder| (folder.organization_id, folder.id)));
        };
        let trunk = as_fault("trunkConnectionId", self.load(Kind::Trunk, connection.trunk.0.as_str()).await, faults)?;
        Ok(trunk.map(|trunk| (trunk.resource.organization_id, trunk.resource.folder_id)))
    }

    async fn folder_field(&self, field: &str, id: &str, faults: &mut Faults) -> Result<Option<Folder>> {
        if id.is_empty() {
            faults.missing(field, "the id of a folder");
            return Ok(None);
        }
        as_fault(field, self.folder(id).await, faults)
    }

    fn authorized<C: Collection>(&self, change: Change, faults: Faults) -> Result<(Change, Faults)> {
        self.caller.require(C::permission(&change), change.resource().target())?;
        Ok((change, faults))
    }
}

fn read_header(message: &Value, resource: &mut Resource, faults: &mut Faults) -> Result<()> {
    let header: Header = typed(message)?;
    check_labels("labels", &header.labels, faults);
    resource.name = faults.parse("name", &header.name).unwrap_or_default();
    resource.description = faults.parse("description", &header.description).unwrap_or_default();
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
