//! One search over all tenants, for staff.

use poem_openapi::OpenApi;
use trunkline_domain::{Reason, Refusal, access::Permission, resource::Kind, search::Query};
use trunkline_entities::{db::page::PageRequest, operations, reports::overview, resources};
use trunkline_wire::admin::{SearchQuery, SearchResult, SearchResults};

use crate::{
    Tag,
    http::{Call, Json, Reply, Result},
};

const MOST: usize = 100;

pub struct Search;

#[OpenApi(prefix_path = "/admin/v1", tag = "Tag::Admin")]
impl Search {
    /// Find the tenant and the resource that something belongs to
    #[oai(path = "/search", method = "get", operation_id = "search")]
    async fn search(&self, call: Call<SearchQuery>) -> Reply<SearchResults> {
        call.require(Permission::Inspect)?;
        if call.params.q.trim().is_empty() {
            let advice = "Give a port, switch, VLAN, address, ASN, service key, name or id.";
            return Err(Refusal::field("q", Reason::FieldRequired, advice).into());
        }
        let query = Query::new(&call.params.q);
        let mut results = if let Query::Text(text) = &query {
            others(&call, text).await?
        } else {
            Vec::new()
        };
        let trace = query.trace();
        let mut page = Some(PageRequest {
            size: 1000,
            after: None,
        });
        while let Some(request) = page.filter(|_| results.len() <= MOST) {
            let filter = resources::Filter {
                trace: Some(&trace),
                ..Default::default()
            };
            let candidates = resources::list(call.db(), Kind::ALL, filter, request).await?;
            page = candidates.next.map(|after| PageRequest {
                after: Some(after),
                ..request
            });
            results.extend(candidates.items.into_iter().filter_map(
                |resources::Stored { resource, .. }| {
                    Some(SearchResult {
                        matched: query.find_in(&resource)?,
                        name: resource.name.to_string(),
                        ..result(
                            resource.kind().as_str(),
                            &resource.id,
                            &resource.organization_id,
                            &resource.folder_id,
                        )
                    })
                },
            ));
        }
        let truncated = results.len() > MOST;
        results.truncate(MOST);
        let folders: Vec<_> = results
            .iter()
            .map(|result| result.folder_id.clone())
            .collect();
        let folders = overview::folder_names(call.db(), Some(folders)).await?;
        for result in &mut results {
            result.folder_name = folders.get(&result.folder_id).cloned().unwrap_or_default();
        }
        Ok(Json(SearchResults { results, truncated }))
    }
}

/// Operations and folders.
async fn others(call: &Call<SearchQuery>, text: &str) -> Result<Vec<SearchResult>> {
    let operations = operations::get_many(call.db(), &text.parse().ok()).await?;
    let operations = operations
        .iter()
        .map(|it| result("operation", &it.id, &it.organization_id, &it.folder_id));
    let folders = overview::folders_called(call.db(), text).await?;
    let folders = folders.iter().map(|(id, owner)| SearchResult {
        matched: "tenant".to_owned(),
        ..result("folder", id, owner, id)
    });
    Ok(operations.chain(folders).collect())
}

fn result(
    kind: &str,
    id: impl ToString,
    organization: impl ToString,
    folder: impl ToString,
) -> SearchResult {
    SearchResult {
        kind: kind.to_owned(),
        id: id.to_string(),
        matched: "id".to_owned(),
        organization_id: organization.to_string(),
        folder_id: folder.to_string(),
        ..SearchResult::default()
    }
}
