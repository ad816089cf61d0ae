//! The feed from which the cloud's gateway builds its side of each connection, and its acknowledgements.
//!
//! A hand-off follows from many resources and from the inventory. So a reader of the feed first works
//! all hand-offs out afresh if anything has happened, and those that differ get new revisions.

mod handoffs;

use std::time::Duration;

use tokio::time::Instant;
use trunkline_domain::{Reason, Refusal, access::Permission, id::ResourceId, resource::Kind};
use trunkline_entities::{
    accounts::audit::{self, Event},
    db::heavy,
    events::handoffs::{self as feed, Entry, Feed},
    resources::{self, drains},
};
use trunkline_wire::{
    Int64,
    resource::Empty,
    router::{AcknowledgeRequest, Handoff, HandoffList, HandoffQuery},
};
use trunkline_workflows::engine::{RECHECK_INTERVAL, signals::Topic};

use crate::{
    Context, Result,
    paging::{list_of, page_request},
    request::{Parsed, or_not_found, parse_id, read_timeout},
};

/// Lists the hand-offs, or their changes after a cursor. This needs `BuildHandoffs` or `Inspect`.
pub async fn list(context: &Context, params: &HandoffQuery) -> Result<HandoffList> {
    if !context.may(Permission::BuildHandoffs) {
        context.require(Permission::Inspect)?;
    }
    let page = page_request(&params.paging)?;
    let timeout = read_timeout(&params.timeout, Duration::ZERO)?;
    if !params.after.is_empty() {
        return changes(context, &params.after, page.size, timeout).await;
    }
    let last_revision = refresh(context).await?.last_revision;
    // A gateway that starts from this list must still learn of the removals that wait for it.
    let open_removal = feed::first_open_removal(context.db()).await?;
    let cursor = open_removal.map_or(last_revision, |revision| last_revision.min(revision - 1));
    let page = feed::list(context.db(), page).await?.convert(show).await?;
    Ok(HandoffList {
        cursor: cursor.to_string(),
        ..list_of(page, |handoff| handoff)
    })
}

/// Records that the gateway has built or removed one revision of a hand-off, which needs `BuildHandoffs`.
/// A revision that has been overtaken changes nothing. Returns the connection's hand-offs as they are now.
pub async fn acknowledge(
    context: &Context,
    id: &str,
    body: &Parsed<AcknowledgeRequest>,
) -> Result<HandoffList> {
    context.require(Permission::BuildHandoffs)?;
    let connection: ResourceId = parse_id("hand-off", id)?;
    let request = body.strict()?;
    let tx = context.store().begin().await?;
    context.store().share_inventory(&tx).await?;
    let state = feed::lock(&tx).await?;
    let newest = or_not_found(
        "hand-off",
        id,
        feed::of_connection(&tx, &connection).await?.pop(),
    )?
    .revision;
    let revision = request
        .revision
        .map(|revision| revision.0)
        .filter(|it| (1..=newest).contains(it));
    let revision = revision.ok_or_else(|| {
        let advice = format!(
            "Give the revision that the feed showed. This connection's newest is {newest}."
        );
        Refusal::field("revision", Reason::OutOfRange, advice)
    })?;
    if !state.is_acknowledged {
        feed::start_waiting(&tx).await?;
        audit::record(
            &tx,
            &context.caller.subject,
            Event::new("gateway.StartWaiting", "gateway"),
        )
        .await?;
    }
    feed::acknowledge(&tx, &connection, revision).await?;
    let entries = feed::of_connection(&tx, &connection).await?;
    tx.commit().await?;
    Ok(HandoffList {
        handoffs: entries.into_iter().map(show).collect::<Result<_>>()?,
        ..HandoffList::default()
    })
}

/// Frees the VLANs that wait for the gateway, and waits no more until it acknowledges again. This needs
/// `Operate`.
pub async fn stop_waiting(context: &Context) -> Result<Empty> {
    context.require(Permission::Operate)?;
    let tx = context.store().begin().await?;
    context.store().share_inventory(&tx).await?;
    feed::lock(&tx).await?;
    feed::stop_waiting(&tx).await?;
    audit::record(
        &tx,
        &context.caller.subject,
        Event::new("gateway.StopWaiting", "gateway"),
    )
    .await?;
    tx.commit().await?;
    Ok(Empty {})
}

/// Says whether the gateway has built all of a connection's hand-offs as they are now. Returns `None`
/// while no gateway acknowledges.
pub(crate) async fn is_built(context: &Context, connection: &ResourceId) -> Result<Option<bool>> {
    if !feed::feed(context.db()).await?.is_acknowledged {
        return Ok(None);
    }
    refresh(context).await?;
    let mut entries = feed::of_connection(context.db(), connection).await?;
    entries.retain(|entry| !entry.is_removed);
    Ok(Some(
        !entries.is_empty() && entries.iter().all(|entry| entry.is_acknowledged),
    ))
}

async fn changes(
    context: &Context,
    cursor: &str,
    limit: u64,
    timeout: Duration,
) -> Result<HandoffList> {
    let advice = "This is not a cursor. Use the cursor of the last reply.";
    let after = cursor
        .parse()
        .map_err(|_| Refusal::field("after", Reason::InvalidValue, advice))?;
    let deadline = Instant::now() + timeout;
    let engine = context.engine();
    let mut listener = engine.signals.listen(Topic::events());
    loop {
        if after > refresh(context).await?.last_revision {
            let advice = "This cursor is ahead of the feed, as after a restore. Read the whole list, and go on from its cursor.";
            return Err(Refusal::field("after", Reason::CursorExpired, advice).into());
        }
        let entries = feed::changes(context.db(), after, limit).await?;
        let time_left = deadline.saturating_duration_since(Instant::now());
        if !entries.is_empty() || time_left.is_zero() || engine.stopping.is_cancelled() {
            return Ok(HandoffList {
                cursor: entries
                    .last()
                    .map_or(after, |entry| entry.revision)
                    .to_string(),
                handoffs: entries.into_iter().map(show).collect::<Result<_>>()?,
                next_page_token: String::new(),
            });
        }
        context.release_turn();
        // An inventory edit gives no event, so the wait is never long.
        listener.wait(time_left.min(RECHECK_INTERVAL)).await;
    }
}

/// Brings the feed up to date, and returns its state.
async fn refresh(context: &Context) -> Result<Feed> {
    context.engine().publish_events().await?;
    let _turn = context.service.refreshing_handoffs.lock().await;
    let state = feed::feed(context.db()).await?;
    if state.new_source.is_none() || context.inventory().await?.is_none() {
        return Ok(state);
    }
    let tx = context.store().begin().await?;
    // With an inventory from before a device's rename, its hand-offs would seem to be gone.
    let inventory = context.store().share_inventory(&tx).await?;
    let state = feed::lock(&tx).await?;
    let kinds = [
        Kind::Trunk,
        Kind::PrivateConnection,
        Kind::PublicConnection,
        Kind::RoutingInstance,
        Kind::Network,
    ];
    let all = resources::of_kinds(&tx, &kinds).await?;
    let drained = drains::drained_sites(&tx).await?;
    let is_heavy = all.len() > heavy::RESOURCES_THRESHOLD;
    let network = inventory.clone();
    let work = async move {
        Result::<_>::Ok(handoffs::of_all(&resources::by_id(all), &network, &drained))
    };
    feed::replace(&tx, &state, heavy::run_if(is_heavy, work).await?).await?;
    feed::forget_lost_uplinks(&tx, &inventory).await?;
    let state = feed::feed(&tx).await?;
    tx.commit().await?;
    Ok(state)
}

fn show(entry: Entry) -> Result<Handoff> {
    Ok(Handoff {
        revision: Some(Int64(entry.revision)),
        acknowledged: entry.is_acknowledged,
        removed: entry.is_removed,
        ..serde_json::from_value(entry.message)?
    })
}
