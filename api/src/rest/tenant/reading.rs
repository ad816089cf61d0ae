//! Get and List, for any collection.

use trunkline_domain::{
    Reason, Refusal,
    access::{Caller, Permission},
    id::{FolderId, ResourceId},
    resource::Kind,
};
use trunkline_entities::{
    accounts::folders::{self, Folder},
    db::heavy,
    resources::{self, Stored},
};
use trunkline_wire::query::{List, Listing};

use super::collection::{Collection, View};
use crate::http::{self, Call, Filter, Json, Reply, Result, reply_list};

impl<Params> Call<Params> {
    /// A resource that the caller may see.
    pub(crate) async fn load(&self, kind: Kind, id: &str) -> Result<Stored> {
        let stored = resources::get(self.db(), &http::id(&kind.noun(), id)?).await?;
        http::found(
            &kind.noun(),
            id,
            stored.filter(|stored| sees(&self.caller, kind, stored)),
        )
    }

    pub(crate) async fn folder(&self, id: &str) -> Result<Folder> {
        let folder = folders::get(self.db(), &http::id("folder", id)?).await?;
        http::found(
            "folder",
            id,
            folder.filter(|folder| self.caller.may(Permission::View, folder.target())),
        )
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
        let Stored {
            resource, status, ..
        } = self.load(C::KIND, id).await?;
        let key = self.reveal_key(&resource).await?;
        Ok(Json(
            View {
                key: key.as_ref(),
                ..View::new(self.store()).await?
            }
            .show::<C>(&resource, status),
        ))
    }

    /// In the order asked for. Any id that the caller may not see fails the whole call.
    pub(super) async fn batch_get<C: Collection>(
        &self,
        field: &str,
        ids: &[String],
    ) -> Reply<C::List> {
        if !(1..=1000).contains(&ids.len()) {
            return Err(Refusal::field(
                field,
                Reason::OutOfRange,
                format!("There are {} ids. Give 1 to 1000.", ids.len()),
            )
            .into());
        }
        let store = self.store().clone();
        let caller = self.caller.clone();
        let ids = ids.to_vec();
        let is_heavy = ids.len() > heavy::RESOURCES;
        let read = async move {
            let parsed: Vec<ResourceId> = ids.iter().filter_map(|id| id.parse().ok()).collect();
            let all = resources::get_many(store.db(), &parsed).await?;
            let view = View::new(&store).await?;
            let show = |id: &String| {
                let stored = all.iter().find(|stored| {
                    stored.resource.id.as_str() == id && sees(&caller, C::KIND, stored)
                });
                http::found(&C::KIND.noun(), id, stored)
                    .map(|stored| view.show::<C>(&stored.resource, stored.status))
            };
            ids.iter().map(show).collect::<Result<Vec<_>>>()
        };
        Ok(Json(List::new(
            heavy::run_if(is_heavy, read).await?,
            String::new(),
        )))
    }
}

fn sees(caller: &Caller, kind: Kind, stored: &Stored) -> bool {
    stored.resource.kind() == kind && caller.may(Permission::View, stored.resource.target())
}

impl Call<Listing> {
    pub(super) async fn list<C: Collection>(&self, parent: Option<&ResourceId>) -> Reply<C::List> {
        let (terms, page) = Filter::with_page(
            &self.params.filter,
            &["name", "status"],
            &self.params.paging,
        )?;
        let folders = self.folders(&self.params.folder_id).await?;
        let filter = resources::Filter {
            folders,
            parent,
            name: terms.text("name"),
            status: terms.value("status")?,
            ..Default::default()
        };
        let page = resources::list(self.db(), &[C::KIND], filter, page).await?;
        let view = View::new(self.store()).await?;
        Ok(reply_list(page, |stored| {
            view.show::<C>(&stored.resource, stored.status)
        }))
    }
}
