//! Lists what the dashboard's forms and filters offer to choose from.

use trunkline_domain::{
    access::{Permission, Target},
    id::{OrganizationId, PopId, ResourceId},
    resource::Kind,
};
use trunkline_entities::{
    accounts::{folders, organizations},
    db::page::PageRequest,
    reports::overview,
    resources::{self, StoredResource},
};

use crate::{Context, Result, visible};

/// How many resources a form offers. A list of this length may have been cut.
pub const MAX_RESOURCES: usize = 1_000;

/// An id, and the label that a person reads.
pub type Choice = (String, String);

/// The parts of the inventory that a form can offer.
pub enum InventoryPart<'a> {
    OpenPops,
    Partners,
    Transceivers,
    Zones,
    Services,
    /// Only staff are offered any.
    Clusters,
    /// The switches of a PoP. Only staff are offered any.
    SwitchesOf(&'a PopId),
}

/// Lists the folders that the caller may see, by name.
pub async fn folders(context: &Context) -> Result<Vec<Choice>> {
    let ids = visible::folders(context, "").await?;
    let names = overview::folder_names(context.db(), ids).await?;
    Ok(sorted_by_label(names))
}

/// Lists the folders of one organization that the caller may see, by name.
pub async fn folders_of(context: &Context, organization: &str) -> Result<Vec<Choice>> {
    let organization = visible::organization(context, organization).await?.id;
    let ids = visible::folders(context, "").await?;
    let page = folders::list(context.db(), Some(&organization), ids, PageRequest::ALL).await?;
    let as_choice = |folder: &folders::Folder| (folder.id.to_string(), folder.name.to_string());
    Ok(sorted_by_label(page.items.iter().map(as_choice)))
}

/// Lists the organizations that the caller may view whole, by name.
pub async fn organizations(context: &Context) -> Result<Vec<Choice>> {
    let ids = visible::organizations(context).await?;
    let all = organizations::list(context.db(), ids, PageRequest::ALL)
        .await?
        .items;
    let viewable = all.iter().filter(|organization| {
        context
            .caller
            .may(Permission::View, Target::Organization(&organization.id))
    });
    Ok(sorted_by_label(viewable.map(|organization| {
        (organization.id.to_string(), organization.name.to_string())
    })))
}

pub async fn from_inventory(context: &Context, part: InventoryPart<'_>) -> Result<Vec<Choice>> {
    let Some(inventory) = context.inventory().await? else {
        return Ok(Vec::new());
    };
    Ok(match part {
        InventoryPart::OpenPops => {
            let open = inventory
                .points_of_presence
                .iter()
                .filter(|pop| !pop.closed);
            open.map(|pop| choice(pop.id.as_str(), pop.name.as_str()))
                .collect()
        }
        InventoryPart::Partners => inventory
            .partners
            .iter()
            .map(|partner| choice(partner.id.as_str(), partner.name.as_str()))
            .collect(),
        InventoryPart::Transceivers => {
            let devices = inventory.clusters().flat_map(|cluster| &cluster.devices);
            let ports = devices.flat_map(|device| &device.ports);
            let transceivers: std::collections::BTreeSet<_> =
                ports.map(|port| port.transceiver).collect();
            transceivers
                .iter()
                .map(|it| (it.api_name(), it.to_string()))
                .collect()
        }
        InventoryPart::Zones => inventory
            .zones
            .iter()
            .map(|zone| choice(zone.as_str(), ""))
            .collect(),
        InventoryPart::Services => inventory
            .services
            .iter()
            .map(|service| choice(&service.service_type.to_string(), ""))
            .collect(),
        InventoryPart::Clusters if !context.may(Permission::Inspect) => Vec::new(),
        InventoryPart::Clusters => inventory
            .clusters()
            .map(|cluster| choice(cluster.id.as_str(), ""))
            .collect(),
        InventoryPart::SwitchesOf(pop) => {
            let pop = inventory
                .pop(pop)
                .filter(|_| context.may(Permission::Inspect));
            let clusters = pop.into_iter().flat_map(|pop| &pop.clusters);
            let switches = clusters
                .flat_map(|cluster| &cluster.devices)
                .filter(|device| device.takes_trunks());
            switches
                .map(|switch| choice(switch.name.as_str(), ""))
                .collect()
        }
    })
}

/// Lists some of a routing instance's members. One that the caller may not see is shown without its
/// name.
pub async fn members(context: &Context, ids: Vec<&ResourceId>) -> Result<Vec<Choice>> {
    let members = resources::get_many(context.db(), ids).await?;
    let member_choice = |StoredResource { resource, .. }: &StoredResource| {
        let may_see = context.may_view(resource);
        choice(
            resource.id.as_str(),
            if may_see { resource.name.as_str() } else { "" },
        )
    };
    Ok(members.iter().map(member_choice).collect())
}

/// Lists the resources of a kind that the caller may see, in one organization or in any.
pub async fn resources(
    context: &Context,
    kind: Kind,
    organization: Option<&OrganizationId>,
) -> Result<Vec<Choice>> {
    let folders = visible::folders(context, "").await?;
    let mut all = Vec::new();
    let mut next = Some(PageRequest {
        size: MAX_RESOURCES as u64,
        after: None,
    });
    // A page of large resources ends early, so it may take several to reach the limit.
    while let Some(request) = next.filter(|_| all.len() < MAX_RESOURCES) {
        let filter = resources::Filter {
            folders: folders.clone(),
            organization,
            ..Default::default()
        };
        let page = resources::list(context.db(), &[kind], filter, request).await?;
        next = page.next.map(|after| PageRequest {
            after: Some(after),
            ..request
        });
        all.extend(page.items);
    }
    let folder_ids = all.iter().map(|stored| &stored.resource.folder_id);
    let folder_names = overview::folder_names(context.db(), Some(folder_ids)).await?;
    let with_folder = |StoredResource { resource, .. }: &StoredResource| {
        let (id, label) = choice(resource.id.as_str(), resource.name.as_str());
        let folder = folder_names
            .get(resource.folder_id.as_str())
            .map_or("", String::as_str);
        (id, format!("{folder}: {label}"))
    };
    Ok(sorted_by_label(all.iter().map(with_folder)))
}

fn choice(id: &str, name: &str) -> Choice {
    let label = if name.is_empty() {
        id.to_owned()
    } else {
        format!("{name} ({id})")
    };
    (id.to_owned(), label)
}

fn sorted_by_label(choices: impl IntoIterator<Item = Choice>) -> Vec<Choice> {
    let mut choices: Vec<_> = choices.into_iter().collect();
    choices.sort_by(|(_, left), (_, right)| left.cmp(right));
    choices
}
