//! Lists what can be ordered, and where. Any caller may read it.

use trunkline_domain::line::Capacity;
use trunkline_wire::{
    Int64,
    cic::*,
    query::{CatalogListing, List, Paging},
};

use crate::{
    Context, Result,
    clusters::capacity,
    paging::{Filter, list_of, page_of, page_request},
    request::{or_not_found, parse_id},
};

pub async fn list_pops(context: &Context, params: &CatalogListing) -> Result<PointOfPresenceList> {
    filter_and_page::<PointOfPresenceList>(params, pops(context).await?, |pop| &pop.name)
}

pub async fn get_pop(context: &Context, id: &str) -> Result<PointOfPresence> {
    let pop = pops(context).await?.into_iter().find(|pop| pop.id == id);
    or_not_found("point of presence", id, pop)
}

pub async fn offerings(context: &Context, id: &str) -> Result<Offerings> {
    const NOUN: &str = "point of presence";
    let inventory = or_not_found(NOUN, id, context.inventory().await?)?;
    let pop = or_not_found(NOUN, id, inventory.pop(&parse_id(NOUN, id)?))?;
    let offerings = inventory.offerings(pop);
    let Some(largest) = offerings.largest_capacity().filter(|_| !pop.closed) else {
        return Ok(Offerings::default());
    };
    let counts = capacity::ports(context.db(), &inventory, std::slice::from_ref(pop)).await?;
    let ports = offerings
        .ports
        .iter()
        .map(|(transceiver, count)| PortOffering {
            transceiver_type: transceiver.api_name(),
            max_lag_size: Int64(*count as i64),
            sold_out: counts
                .iter()
                .any(|it| it.transceiver == transceiver.as_str() && it.free == 0),
        });
    let partners = offerings
        .partners
        .iter()
        .map(|(partner, speed)| PartnerOffering {
            partner_id: partner.id.to_string(),
            max_capacity: speed.to_string(),
        });
    let capacities = Capacity::usual().into_iter().filter(|it| *it <= largest);
    Ok(Offerings {
        ports: ports.collect(),
        partners: partners.collect(),
        capacities: capacities.map(|it| it.to_string()).collect(),
        max_capacity: largest.to_string(),
    })
}

pub async fn list_services(context: &Context, params: &Paging) -> Result<ServiceList> {
    let inventory = context.inventory().await?;
    let services = inventory.iter().flat_map(|inventory| &inventory.services);
    Ok(list_of(
        page_of(services, page_request(params)?),
        |service| Service {
            service_type: service.service_type.to_string(),
            prefixes: service.prefixes.iter().map(ToString::to_string).collect(),
        },
    ))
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
