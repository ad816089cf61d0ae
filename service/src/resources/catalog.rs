//! Lists the points of presence and the partners where trunks can be ordered. Any caller may read
//! them.

use trunkline_wire::{
    cic::{Partner, PartnerList, PointOfPresence, PointOfPresenceList},
    query::{CatalogListing, List},
};

use crate::{
    Context, Result,
    paging::{Filter, list_of, page_of},
    request::or_not_found,
};

pub async fn list_pops(context: &Context, params: &CatalogListing) -> Result<PointOfPresenceList> {
    filter_and_page::<PointOfPresenceList>(params, pops(context).await?, |pop| &pop.name)
}

pub async fn get_pop(context: &Context, id: &str) -> Result<PointOfPresence> {
    let pop = pops(context).await?.into_iter().find(|pop| pop.id == id);
    or_not_found("point of presence", id, pop)
}

pub async fn list_partners(context: &Context, params: &CatalogListing) -> Result<PartnerList> {
    filter_and_page::<PartnerList>(params, partners(context).await?, |partner| &partner.name)
}

pub async fn get_partner(context: &Context, id: &str) -> Result<Partner> {
    let partners = partners(context).await?;
    let partner = partners.into_iter().find(|partner| partner.id == id);
    or_not_found("partner", id, partner)
}

fn filter_and_page<L: List>(
    params: &CatalogListing,
    items: Vec<L::Item>,
    name: fn(&L::Item) -> &String,
) -> Result<L> {
    let (filter, page) = Filter::with_page(&params.filter, &["name"], &params.paging)?;
    let items = items.into_iter().filter(|item| {
        filter
            .text("name")
            .is_none_or(|wanted| name(item) == wanted)
    });
    Ok(list_of(page_of(items, page), |item| item))
}

async fn pops(context: &Context) -> Result<Vec<PointOfPresence>> {
    let inventory = context.inventory().await?;
    let pops = inventory
        .iter()
        .flat_map(|inventory| &inventory.points_of_presence)
        .map(|pop| PointOfPresence {
            id: pop.id.to_string(),
            name: pop.name.to_string(),
            location_address: pop.address.to_string(),
            closed: pop.closed,
        });
    Ok(pops.collect())
}

async fn partners(context: &Context) -> Result<Vec<Partner>> {
    let Some(inventory) = context.inventory().await? else {
        return Ok(Vec::new());
    };
    let partners = inventory.partners.iter().map(|partner| Partner {
        id: partner.id.to_string(),
        name: partner.name.to_string(),
        url: partner.url.to_string(),
        pop_ids: inventory
            .pops_of(partner)
            .into_iter()
            .map(ToString::to_string)
            .collect(),
        status: if partner.joints.is_empty() {
            "DOWN"
        } else {
            "UP"
        }
        .to_owned(),
    });
    Ok(partners.collect())
}
