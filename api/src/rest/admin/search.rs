//! One search over all tenants, for staff.

use poem_openapi::OpenApi;
use trunkline_service::overview::search;
use trunkline_wire::admin::{SearchQuery, SearchResults};

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct Search;

#[OpenApi(prefix_path = "/admin/v1", tag = "Tag::Admin")]
impl Search {
    /// Find the tenant and the resource that something belongs to
    #[oai(path = "/search", method = "get", operation_id = "search")]
    async fn search(&self, call: Call<SearchQuery>) -> Reply<SearchResults> {
        Ok(Json(search::search(&call, &call.params).await?))
    }
}
