//! Get and List, for any collection.

use trunkline_domain::{Reason, Refusal, id::ResourceId, resource::Kind};
use trunkline_entities::{
    db::heavy,
    resources::{self, Stored},
};
use trunkline_wire::query::{List, Listing};

use crate::{
    Context, Result, key_reads,
    messages::collection::{Collection, View},
    paging::{Filter, list_of},
    request::found,
    visible,
};

pub async fn get<C: Collection>(context: &Context, id: &str) -> Result<C::Message> {
    let Stored {
        resource, status, ..
    } = visible::resource(context, C::KIND, id).await?;
    let key = key_reads::reveal_key(context, &resource).await?;
    Ok(View {
        key: key.as_ref(),
        ..View::new(context.store()).await?
    }
    .show::<C>(&resource, status))
}

/// In the order asked for. Any id that the caller may not see fails the whole call.
pub async fn batch_get<C: Collection>(
    context: &Context,
    field: &str,
    ids: &[String],
) -> Result<C::List> {
    if !(1..=1000).contains(&ids.len()) {
        return Err(Refusal::field(
            field,
            Reason::OutOfRange,
            format!("There are {} ids. Give 1 to 1000.", ids.len()),
        )
        .into());
    }
    let store = context.store().clone();
    let caller = context.caller.clone();
    let ids = ids.to_vec();
    let is_heavy = ids.len() > heavy::RESOURCES;
    let read = async move {
        let parsed: Vec<ResourceId> = ids.iter().filter_map(|id| id.parse().ok()).collect();
        let all = resources::get_many(store.db(), &parsed).await?;
        let view = View::new(&store).await?;
        let show = |id: &String| {
            let stored = all.iter().find(|stored| {
                stored.resource.id.as_str() == id && visible::sees(&caller, C::KIND, stored)
            });
            found(&C::KIND.noun(), id, stored)
                .map(|stored| view.show::<C>(&stored.resource, stored.status))
        };
        ids.iter().map(show).collect::<Result<Vec<_>>>()
    };
    Ok(List::new(
        heavy::run_if(is_heavy, read).await?,
        String::new(),
    ))
}

pub async fn list<C: Collection>(
    context: &Context,
    params: &Listing,
    parent: Option<&ResourceId>,
) -> Result<C::List> {
    let (terms, page) = Filter::with_page(&params.filter, &["name", "status"], &params.paging)?;
    let folders = visible::folders(context, &params.folder_id).await?;
    let filter = resources::Filter {
        folders,
        parent,
        name: terms.text("name"),
        status: terms.value("status")?,
        ..Default::default()
    };
    let page = resources::list(context.db(), &[C::KIND], filter, page).await?;
    let view = View::new(context.store()).await?;
    Ok(list_of(page, |stored| {
        view.show::<C>(&stored.resource, stored.status)
    }))
}

/// Fails unless the resource exists and the caller may see it.
pub async fn require_visible(context: &Context, kind: Kind, id: &str) -> Result<()> {
    visible::resource(context, kind, id).await.map(drop)
}
