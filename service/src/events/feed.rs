//! Lists events after a cursor. A reader who follows the cursor gets each event once.

use std::time::Duration;

use tokio::time::Instant;
use trunkline_domain::{Reason, Refusal, event::Event};
use trunkline_entities::events::{self, Audience, Order};
use trunkline_wire::{
    events::{EventQuery, EventScope, Events},
    query::Paging,
};
use trunkline_workflows::engine::signals::Topic;

use super::read_scope;
use crate::{Context, Result, paging::page_request, request::read_timeout, visible};

pub async fn list(context: &Context, params: &EventQuery) -> Result<Events> {
    let audience = audience(context, &params.scope).await?;
    let paging = Paging {
        page_size: params.page_size,
        ..Paging::default()
    };
    let size = page_request(&paging)?.size;
    let deadline = Instant::now() + read_timeout(&params.timeout, Duration::ZERO)?;
    let engine = context.engine();
    let mut listener = engine.signals.listen(Topic::events());
    engine.publish_events().await?;
    let mut after = read_cursor(context, &params.after).await?;
    loop {
        // The bounds and the events come from one snapshot, so the cursor passes no event unseen.
        let tx = context.store().snapshot().await?;
        let bounds = events::bounds(&tx).await?;
        if after
            .is_some_and(|after| !(bounds.expired_until..=bounds.last_position).contains(&after))
        {
            let advice = "The events after this cursor are no longer kept. Read the present state, and go on from `now`.";
            return Err(Refusal::field("after", Reason::CursorExpired, advice).into());
        }
        let found = events::list(&tx, audience.as_ref(), after, Order::Asc, size).await?;
        drop(tx);
        let last_of_full_page = found.get(size as usize - 1).map(|(position, _)| *position);
        let cursor = *after.insert(last_of_full_page.unwrap_or(bounds.last_position));
        let time_left = deadline.saturating_duration_since(Instant::now());
        if !found.is_empty() || time_left.is_zero() || engine.stopping.is_cancelled() {
            return Ok(Events {
                events: found.into_iter().map(|(_, event)| event).collect(),
                cursor: format!("e{cursor:x}"),
            });
        }
        context.release_turn();
        engine.wait_for_change(&mut listener, time_left).await;
    }
}

/// Returns the newest events that the caller may see, newest first.
pub async fn newest(context: &Context, count: u64) -> Result<Vec<Event>> {
    let audience = audience(context, &EventScope::default()).await?;
    let found = events::list(context.db(), audience.as_ref(), None, Order::Desc, count).await?;
    Ok(found.into_iter().map(|(_, event)| event).collect())
}

/// Returns `None` for a caller who asks for all events, and may see them.
async fn audience(context: &Context, scope: &EventScope) -> Result<Option<Audience>> {
    if let Some(owner) = read_scope(context, scope).await? {
        return Ok(Some(Audience {
            organizations: Vec::from_iter(owner.organization),
            folders: owner.folder.map(|folder| vec![folder]),
            partners: Vec::from_iter(owner.partner),
        }));
    }
    let Some(organizations) = visible::organizations(context).await? else {
        return Ok(None);
    };
    Ok(Some(Audience {
        organizations,
        folders: visible::folders(context, "").await?,
        partners: visible::partners(context),
    }))
}

async fn read_cursor(context: &Context, text: &str) -> Result<Option<i64>> {
    let position = match text {
        "" => return Ok(None),
        "now" => Some(events::bounds(context.db()).await?.last_position),
        _ => text
            .strip_prefix('e')
            .and_then(|digits| i64::from_str_radix(digits, 16).ok()),
    };
    let advice = "This is not a cursor. Use the cursor of the last reply, or `now`.";
    Ok(Some(position.ok_or_else(|| {
        Refusal::field("after", Reason::InvalidValue, advice)
    })?))
}
