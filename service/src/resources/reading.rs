//! Gets and lists the resources of any collection, as far as the caller may see them.

use trunkline_domain::{Reason, Refusal, id::ResourceId, resource::Kind};
use trunkline_entities::{
    db::heavy,
    resources::{self, StoredResource},
};
use trunkline_wire::query::{Listing, OptionalPaging};

use crate::{
    Context, Result,
    etag::{self, Tagged},
    key_reads,
    messages::collection::{Collection, View},
    paging::{list_of, optional_page_request, page_of},
    request::or_not_found,
    resources::filtering::ResourceQuery,
    visible,
};

/// Returns a resource. A connection's BGP key is shown only to a caller with `ViewSecrets`, and
/// that read is audited.
pub async fn get<C: Collection>(context: &Context, id: &str) -> Result<Tagged<C::Message>> {
    let StoredResource {
        resource, status, ..
    } = visible::resource(context, C::KIND, id).await?;
    let key = key_reads::reveal_key(context, &resource).await?;
    let view = View {
        key: key.as_ref(),
        ..View::new(context.store()).await?
    };
    Ok(Tagged {
        message: view.show::<C>(&resource, status),
        etag: etag::of(context, &resource)?,
    })
}

/// Returns resources in the order of their ids. One id that the caller may not see fails the whole
/// call. `field` is the request's name for the list of ids.
pub async fn batch_get<C: Collection>(
    context: &Context,
    field: &str,
    ids: &[String],
    paging: &OptionalPaging,
) -> Result<C::List> {
    if !(1..=1000).contains(&ids.len()) {
        return Err(Refusal::field(
            field,
            Reason::OutOfRange,
            format!("There are {} ids. Give 1 to 1000.", ids.len()),
        )
        .into());
    }
    let request = optional_page_request(paging)?;
    let store = context.store().clone();
    let caller = context.caller.clone();
    let ids = ids.to_vec();
    let is_heavy = ids.len() > heavy::RESOURCES_THRESHOLD;
    let read = async move {
        let parsed: Vec<ResourceId> = ids.iter().filter_map(|id| id.parse().ok()).collect();
        let all = resources::get_many(store.db(), &parsed).await?;
        let view = View::new(&store).await?;
        let show = |id: &String| {
            let stored = all.iter().find(|stored| {
                stored.resource.id.as_str() == id
                    && visible::is_visible_as(&caller, C::KIND, stored)
            });
            or_not_found(&C::KIND.noun(), id, stored)
                .map(|stored| view.show::<C>(&stored.resource, stored.status))
        };
        ids.iter().map(show).collect::<Result<Vec<_>>>()
    };
    let messages = heavy::run_if(is_heavy, read).await?;
    let page = page_of(messages.into_iter(), request);
    Ok(list_of(page, |message| message))
}

/// Lists resources, oldest first.
pub async fn list<C: Collection>(context: &Context, params: &Listing) -> Result<C::List> {
    list_page::<C>(context, params, None).await
}

/// Lists the resources that belong to a trunk or a network, oldest first.
pub(crate) async fn list_children<C: Collection>(
    context: &Context,
    params: &Listing,
    parent_kind: Kind,
    parent_id: &str,
) -> Result<C::List> {
    let parent = visible::resource(context, parent_kind, parent_id).await?;
    list_page::<C>(context, params, Some(&parent.resource.id)).await
}

/// Fails unless the resource exists and the caller may see it.
pub async fn require_visible(context: &Context, kind: Kind, id: &str) -> Result<()> {
    visible::resource(context, kind, id).await.map(drop)
}

async fn list_page<C: Collection>(
    context: &Context,
    params: &Listing,
    parent: Option<&ResourceId>,
) -> Result<C::List> {
    let query = ResourceQuery::read(context, C::KIND, params).await?;
    let filter = resources::Filter {
        parent,
        name: query.terms.text("name"),
        status: query.terms.value("status")?,
        ..query.shared_filter()
    };
    let page = resources::list(context.db(), &[C::KIND], filter, query.page).await?;
    let view = View::new(context.store()).await?;
    Ok(list_of(page, |stored| {
        view.show::<C>(&stored.resource, stored.status)
    }))
}
