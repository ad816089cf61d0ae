//! Defines the query parameters that many routes share, and the pages that list routes return.

use serde::{Serialize, de::DeserializeOwned};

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

messages! {
    NoParams {}

    MutationQuery {
        /// Runs every check and shows the result and the config diff, but stores nothing.
        validate_only: bool,
    }

    Paging {
        /// 100 by default, 1000 at most.
        page_size: i64,
        /// The `nextPageToken` of the page before.
        page_token: String,
    }

    Listing {
        /// Without it, all that the caller may see.
        folder_id: String,
        /// Terms such as `name="x"` and `status="ACTIVE"`, joined by `AND`.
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

    OperationListing {
        /// Without it, all that the caller may see.
        folder_id: String,
        /// Only the operations on this resource.
        resource_id: String,
        /// Only the finished, or only the unfinished.
        done: Option<bool>,
        /// Terms such as `done=false`, `failed=true`, `resourceId="x"` and `createdBy="x"`, joined by `AND`.
        filter: String,
        #[serde(flatten)]
        paging: Paging,
    }

    WaitQuery {
        /// Such as `500ms` or `30s`, which is the default. Anything over 5 minutes counts as 5 minutes.
        timeout: String,
    }
}
