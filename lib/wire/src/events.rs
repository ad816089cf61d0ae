//! The messages for events and subscriptions.

use serde_json::json;
use trunkline_domain::{
    Time,
    event::{Attempt, Event},
};

use crate::{
    Int64,
    message::messages,
    query::{Paging, lists},
};

messages! {
    /// Whose events are meant. Give at most one of these.
    EventScope {
        folder_id: String,
        organization_id: String,
        /// A partner gets the events of its offers.
        partner_id: String,
    }

    EventQuery {
        /// Without any, all that the caller may see.
        #[serde(flatten)]
        scope: EventScope,
        /// The `cursor` of the last reply, or `now`. Without it, the list starts at the oldest event that is kept.
        after: String,
        /// How long to wait for an event if there is none, such as `30s`. By default the reply comes at once.
        timeout: String,
        /// 100 by default, 1000 at most.
        page_size: i64,
    }

    Events {
        /// Oldest first.
        events: Vec<Event>,
        /// Send it as `after` to get the events that follow.
        cursor: String,
    }

    /// Sends events to a URL or to a mail address.
    #[schemars(example = json!({"folderId": "fld0123456789abcdefg", "types": ["link.*"], "url": "https://hooks.example/trunkline"}))]
    Subscription {
        #[schemars(extend("readOnly" = true))]
        id: String,
        #[serde(flatten)]
        scope: EventScope,
        /// For staff, in place of a folder, an organization or a partner: every event of the installation.
        installation: bool,
        /// Such as `link.down`, or `link.*` for a family. Without any, all types.
        types: Vec<String>,
        url: String,
        /// In place of `url`.
        email: String,
        description: String,
        #[schemars(extend("readOnly" = true))]
        created_at: Option<Time>,
        /// Signs a webhook's requests. It is shown once, when the subscription is made.
        #[schemars(extend("readOnly" = true))]
        secret: String,
    }

    SubscriptionListing {
        #[serde(flatten)]
        scope: EventScope,
        #[serde(flatten)]
        paging: Paging,
    }

    Delivery {
        id: Int64,
        event: Option<Event>,
        /// PENDING, DELIVERED, or FAILED once it is given up.
        status: String,
        next_attempt_at: Option<Time>,
        /// The last 20, oldest first.
        attempts: Vec<Attempt>,
    }

    ReplayRequest {
        /// Without it, every delivery that has not succeeded.
        delivery_id: Option<Int64>,
    }

    Replay {
        /// How many deliveries are due again.
        count: Option<Int64>,
    }
}

lists! {
    SubscriptionList { subscriptions: Subscription }
    DeliveryList { deliveries: Delivery }
}
