//! The pages that show the newest events, the subscriptions, and what each subscription was sent.

use serde_json::json;
use trunkline_service::{
    Result,
    events::{feed, subscriptions},
    overview::choices,
};
use trunkline_wire::events::SubscriptionListing;

use crate::dashboard::{page::Page, visit::Visit};

const NEWEST: u64 = 50;

pub async fn list(visit: &Visit) -> Result<Page> {
    let listing = SubscriptionListing {
        paging: visit.query.paging(),
        ..Default::default()
    };
    let page = subscriptions::list(visit, &listing).await?;
    let events = feed::newest(visit, NEWEST).await?;
    let names = [
        choices::folders(visit).await?,
        choices::organizations(visit).await?,
    ];
    let context = json!({
        "is_cut": events.len() as u64 == NEWEST,
        "events": events,
        "names": serde_json::Value::from_iter(names.concat()),
        "subscriptions": page.subscriptions,
        "next": visit.query.link_to_page(&page.next_page_token),
    });
    Ok(Page::new("events.html", context))
}

pub async fn subscription(visit: &Visit, id: &str) -> Result<Page> {
    let page = subscriptions::list_deliveries(visit, id, &visit.query.paging()).await?;
    let context = json!({
        "subscription": subscriptions::get(visit, id).await?,
        "deliveries": page.deliveries,
        "next": visit.query.link_to_page(&page.next_page_token),
    });
    Ok(Page::new("subscription.html", context))
}
