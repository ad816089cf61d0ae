//! The routes for events and subscriptions.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::events::{feed, subscriptions};
use trunkline_wire::{events::*, query::Paging, resource::Empty};

use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

pub struct EventRoutes;

#[OpenApi(prefix_path = "/events/v1", tag = "Tag::Events")]
impl EventRoutes {
    /// List the events after a cursor, oldest first
    ///
    /// A reader who sends each reply's `cursor` as the next `after` gets every event exactly once.
    #[oai(path = "/events", method = "get", operation_id = "listEvents")]
    async fn list_events(&self, call: Call<EventQuery>) -> Reply<Events> {
        Ok(Json(feed::list(&call, &call.params).await?))
    }

    /// List the subscriptions that the caller may change
    ///
    /// A page may be short or empty and still have a next.
    #[oai(
        path = "/subscriptions",
        method = "get",
        operation_id = "listSubscriptions"
    )]
    async fn list(&self, call: Call<SubscriptionListing>) -> Reply<SubscriptionList> {
        Ok(Json(subscriptions::list(&call, &call.params).await?))
    }

    /// Subscribe a URL or a mail address to events
    ///
    /// For a URL, the reply has the signing secret, which cannot be had again.
    #[oai(
        path = "/subscriptions",
        method = "post",
        operation_id = "createSubscription"
    )]
    async fn create(&self, call: Call, body: Body<Subscription>) -> Reply<Subscription> {
        Ok(Json(subscriptions::create(&call, &body).await?))
    }

    /// Get a subscription
    #[oai(
        path = "/subscriptions/:id",
        method = "get",
        operation_id = "getSubscription"
    )]
    async fn get(&self, call: Call, id: Path<String>) -> Reply<Subscription> {
        Ok(Json(subscriptions::get(&call, &id).await?))
    }

    /// Delete a subscription, with its pending deliveries
    #[oai(
        path = "/subscriptions/:id",
        method = "delete",
        operation_id = "deleteSubscription"
    )]
    async fn delete(&self, call: Call, id: Path<String>) -> Reply<Empty> {
        Ok(Json(subscriptions::delete(&call, &id).await?))
    }

    /// List a subscription's deliveries, newest first
    #[oai(
        path = "/subscriptions/:id/deliveries",
        method = "get",
        operation_id = "listDeliveries"
    )]
    async fn list_deliveries(&self, call: Call<Paging>, id: Path<String>) -> Reply<DeliveryList> {
        Ok(Json(
            subscriptions::list_deliveries(&call, &id, &call.params).await?,
        ))
    }

    /// Send a test event to a subscription
    ///
    /// The reply is the pending delivery. The list of deliveries shows how it went.
    #[oai(
        path = "/subscriptions/:id/_verb/test",
        method = "post",
        operation_id = "testSubscription"
    )]
    async fn test(&self, call: Call, id: Path<String>) -> Reply<Delivery> {
        Ok(Json(subscriptions::test(&call, &id).await?))
    }

    /// Send one delivery again, or all that have not succeeded
    #[oai(
        path = "/subscriptions/:id/_verb/replay",
        method = "post",
        operation_id = "replayDeliveries"
    )]
    async fn replay(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ReplayRequest>,
    ) -> Reply<Replay> {
        Ok(Json(subscriptions::replay(&call, &id, &body).await?))
    }
}
