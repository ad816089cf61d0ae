//! One search over all tenants, for staff.

use trunkline_domain::{Reason, Refusal, access::Permission, resource::Kind, search::Query};
use trunkline_entities::{db::page::PageRequest, operations, reports::overview, resources};
use trunkline_wire::admin::{SearchQuery, SearchResult, SearchResults};

use crate::{Context, Result};

const MOST: usize = 100;

/// Find the tenant and the resource that something belongs to.
pub async fn search(context: &Context, params: &SearchQuery) -> Result<SearchResults> {
    context.require(Permission::Inspect)?;
    if params.q.trim().is_empty() {
        let advice = "Give a port, switch, VLAN, address, ASN, service key, name or id.";
        return Err(Refusal::field("q", Reason::FieldRequired, advice).into());
    }
    let query = Query::new(&params.q);
    let mut results = if let Query::Text(text) = &query {
        others(context, text).await?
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
        let candidates = resources::list(context.db(), Kind::ALL, filter, request).await?;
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
    let folders = overview::folder_names(context.db(), Some(folders)).await?;
    for result in &mut results {
        result.folder_name = folders.get(&result.folder_id).cloned().unwrap_or_default();
    }
    Ok(SearchResults { results, truncated })
}

/// Operations and folders.
async fn others(context: &Context, text: &str) -> Result<Vec<SearchResult>> {
    let operations = operations::get_many(context.db(), &text.parse().ok()).await?;
    let operations = operations
        .iter()
        .map(|it| result("operation", &it.id, &it.organization_id, &it.folder_id));
    let folders = overview::folders_called(context.db(), text).await?;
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
