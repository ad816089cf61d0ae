//! Defines the query parameters that many routes share, and the pages that list routes return.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::message::messages;

/// One page of a list.
pub trait List: Serialize + DeserializeOwned {
    type Item;

    fn new(items: Vec<Self::Item>, next_page_token: String) -> Self;

    /// Returns the items and the next page's token, which is empty on the last page.
    fn into_parts(self) -> (Vec<Self::Item>, String);
}

/// Defines the replies of list routes. Each has one field of items, and implements `List`.
macro_rules! lists {
    ($($name:ident { $field:ident: $item:ty })*) => {$(
        $crate::message::messages! {
            $name {
                /// Absent if there are none.
                $field: Vec<$item>,
                /// Absent on the last page.
                next_page_token: String,
            }
        }

        impl $crate::query::List for $name {
            type Item = $item;

            fn new($field: Vec<$item>, next_page_token: String) -> Self {
                Self { $field, next_page_token }
            }

            fn into_parts(self) -> (Vec<$item>, String) {
                (self.$field, self.next_page_token)
            }
        }
    )*};
}

pub(crate) use lists;

/// The query of a list that comes whole unless a page is asked for.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Paged{Query}")]
pub struct PagedQuery<Query = NoParams> {
    #[serde(flatten)]
    pub query: Query,
    #[serde(flatten)]
    pub paging: OptionalPaging,
}

/// A list, whole or one page of it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "{Reply}Page")]
pub struct PageOf<Reply> {
    #[serde(flatten)]
    pub reply: Reply,
    /// Absent on the last page, and when no `pageSize` was given.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub next_page_token: String,
}

messages! {
    NoParams {}

    MutationQuery {
        /// Runs every check and shows the result and the config diff, but stores nothing.
        validate_only: bool,
        /// With `wait`, a request that finds a resource held by an operation waits its turn. With `refuse`, the
        /// default, it fails at once with RESOURCE_BUSY.
        #[schemars(extend("enum" = ["refuse", "wait"]))]
        when_busy: String,
        /// How long to wait so: 60s by default, and 5 minutes at most.
        timeout: String,
    }

    Paging {
        /// 100 by default, 1000 at most.
        page_size: i64,
        /// The `nextPageToken` of the page before.
        page_token: String,
    }

    OptionalPaging {
        /// 1000 at most. Without it, the list comes whole.
        page_size: i64,
        /// The `nextPageToken` of the page before.
        page_token: String,
    }

    Listing {
        /// Without it, all that the caller may see.
        folder_id: String,
        /// Terms joined by `AND`: `name="x"`, `status="ACTIVE"`, `labels.KEY="x"` and `id="x,y"`. Trunks, connections
        /// and tickets also take `pointOfPresenceId="x"`, and connections take `trunkConnectionId="x"`.
        filter: String,
        #[serde(flatten)]
        paging: Paging,
    }

    CatalogListing {
        /// `name="x"`.
        filter: String,
        #[serde(flatten)]
        paging: Paging,
    }

    OperationSelection {
        /// Without it, all that the caller may see.
        folder_id: String,
        /// Only the operations on this resource.
        resource_id: String,
        /// Only the finished, or only the unfinished.
        done: Option<bool>,
        /// Only those whose id starts with this.
        id_prefix: String,
        /// For staff: only those that changed this cluster's config.
        cluster_id: String,
        /// For staff: only those that changed the config of this device's cluster, apart from those on trunks that do not pass through the device.
        device_name: String,
        /// Terms such as `done=false`, `failed=true`, `resourceId="x"` and `createdBy="x"`, joined by `AND`.
        filter: String,
    }

    OperationListing {
        #[serde(flatten)]
        selection: OperationSelection,
        #[serde(flatten)]
        paging: Paging,
    }

    WaitQuery {
        /// Such as `500ms` or `30s`, which is the default. Anything over 5 minutes counts as 5 minutes.
        timeout: String,
    }
}
