//! Searches across all tenants, for staff.

use trunkline_domain::{
    Reason, Refusal,
    access::Permission,
    inventory::{Cluster, Inventory},
    pool::port_name,
    resource::Kind,
    search::{Query, normalize},
};
use trunkline_entities::{
    db::page::PageRequest,
    operations,
    reports::overview,
    resources::{
        self,
        port_marks::{self, MarkedPort},
    },
};
use trunkline_wire::admin::{SearchQuery, SearchResult, SearchResults};

use crate::{Context, Result};

const MAX_RESULTS: usize = 100;

/// Finds the resources, operations, folders and parts of the inventory that match a port, device,
/// VLAN, address, ASN, service key, name or id. This needs `Inspect`.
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
    if let (Query::Text(text), Some(inventory)) = (&query, context.inventory().await?) {
        let marks = port_marks::all(context.db()).await?;
        let mut parts = find_in_inventory(&inventory, &marks, text);
        // A port that a trunk holds has been found as that trunk.
        parts.retain(|part| {
            let as_held = format!("port {}", part.id);
            part.matched != "name" || results.iter().all(|result| result.matched != as_held)
        });
        results.splice(..0, parts);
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

/// Finds PoPs and partners by their id or part of their name, and clusters, devices and ports by
/// their whole name.
fn find_in_inventory(inventory: &Inventory, marks: &[MarkedPort], text: &str) -> Vec<SearchResult> {
    let pops = inventory.points_of_presence.iter();
    let pops = pops.map(|pop| ("pop", pop.id.as_str(), pop.name.as_str()));
    let partners = inventory.partners.iter();
    let partners = partners.map(|partner| ("partner", partner.id.as_str(), partner.name.as_str()));
    let mut results: Vec<_> = pops
        .chain(partners)
        .filter(|(_, id, name)| normalize(id) == text || normalize(name).contains(text))
        .map(|(kind, id, name)| SearchResult {
            name: name.to_owned(),
            ..match_by_name(kind, id)
        })
        .collect();
    for cluster in inventory.clusters() {
        let parts = find_in_cluster(cluster, marks, text);
        results.extend(parts.into_iter().map(|part| SearchResult {
            cluster_id: cluster.id.to_string(),
            ..part
        }));
    }
    results
}

/// A marked port is also found by its mark, such as `reserved`, and by part of its note.
fn find_in_cluster(cluster: &Cluster, marks: &[MarkedPort], text: &str) -> Vec<SearchResult> {
    let mut results = Vec::new();
    for marked in marks.iter().filter(|marked| marked.is_on(cluster)) {
        let own_name = marked.port.split_once('/').map_or("", |(_, port)| port);
        let names = [marked.port.as_str(), own_name, marked.mark.as_str()];
        if names.map(normalize).iter().any(|name| name == text)
            || normalize(&marked.note).contains(text)
        {
            let matched = format!("mark {} {}", marked.mark, marked.note);
            results.push(SearchResult {
                matched: matched.trim_end().to_owned(),
                ..match_by_name("port", &marked.port)
            });
        }
    }
    let mut parts = vec![("cluster", cluster.id.to_string())];
    for device in &cluster.devices {
        parts.push(("device", device.name.to_string()));
        if text.starts_with(&normalize(device.name.as_str())) {
            let ports = device.ports.iter();
            parts.extend(ports.map(|port| ("port", port_name(&device.name, &port.name))));
        }
    }
    for (kind, name) in parts {
        if normalize(&name) == text && results.iter().all(|result| result.id != name) {
            results.push(match_by_name(kind, &name));
        }
    }
    results
}

fn match_by_name(kind: &str, id: &str) -> SearchResult {
    SearchResult {
        kind: kind.to_owned(),
        id: id.to_owned(),
        matched: "name".to_owned(),
        ..SearchResult::default()
    }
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
