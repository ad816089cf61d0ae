//! Searches across all tenants, for staff.

use trunkline_domain::{Reason, Refusal, access::Permission, resource::Kind, search::Query};
use trunkline_entities::{db::page::PageRequest, operations, reports::overview, resources};
use trunkline_wire::admin::{SearchQuery, SearchResult, SearchResults};

use crate::{Context, Result};

const MAX_RESULTS: usize = 100;

/// Finds the resources, operations and folders that match a port, switch, VLAN, address, ASN,
/// service key, name or id. This needs `Inspect`.
pub async fn find(context: &Context, params: &SearchQuery) -> Result<SearchResults> {
    context.require(Permission::Inspect)?;
    if params.q.trim().is_empty() {
        let advice = "Give a port, switch, VLAN, address, ASN, service key, name or id.";
        return Err(Refusal::field("q", Reason::FieldRequired, advice).into());
    }
    let query = Query::new(&params.q);
    let mut results = if let Query::Text(text) = &query {
        find_operations_and_folders(context, text).await?
    } else {
        Vec::new()
    };
    let trace = query.required_substring();
    let mut page = Some(PageRequest {
        size: 1000,
        after: None,
    });
    while let Some(request) = page.filter(|_| results.len() <= MAX_RESULTS) {
        let filter = resources::Filter {
            stored_text: Some(&trace),
            ..Default::default()
        };
        let candidates = resources::list(context.db(), Kind::ALL, filter, request).await?;
        page = candidates.next.map(|after| PageRequest {
            after: Some(after),
            ..request
        });
        for resources::StoredResource { resource, .. } in candidates.items {
            let Some(matched) = query.find_in(&resource) else {
                continue;
            };
            let kind = resource.kind().as_str();
            results.push(SearchResult {
                matched,
                name: resource.name.to_string(),
                ..match_by_id(
                    kind,
                    &resource.id,
                    &resource.organization_id,
                    &resource.folder_id,
                )
            });
        }
    }
    let truncated = results.len() > MAX_RESULTS;
    results.truncate(MAX_RESULTS);
    let folders: Vec<_> = results
        .iter()
        .map(|result| result.folder_id.clone())
        .collect();
    let folders = overview::folder_names(context.db(), Some(folders)).await?;
    for result in &mut results {
        result.folder_name = folders.get(&result.folder_id).cloned().unwrap_or_default();
    }
    Ok(SearchResults { results, truncated })
}

async fn find_operations_and_folders(context: &Context, text: &str) -> Result<Vec<SearchResult>> {
    let operations = operations::get_many(context.db(), &text.parse().ok()).await?;
    let operations = operations.iter().map(|operation| {
        match_by_id(
            "operation",
            &operation.id,
            &operation.organization_id,
            &operation.folder_id,
        )
    });
    let folders = overview::search_folders(context.db(), text).await?;
    let folders = folders.iter().map(|(id, owner)| SearchResult {
        matched: "tenant".to_owned(),
        ..match_by_id("folder", id, owner, id)
    });
    Ok(operations.chain(folders).collect())
}

fn match_by_id(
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
