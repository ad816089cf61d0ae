//! Where trunks can be had. Any caller may read this.

use poem_openapi::{OpenApi, param::Path};
use trunkline_wire::{
    cic::{Partner, PartnerList, PointOfPresence, PointOfPresenceList},
    query::{CatalogListing, List},
};

use crate::{
    Tag,
    http::{Call, Filter, Json, Reply, Result, found, page_of, reply_list},
};

pub struct Catalog;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Trunks")]
impl Catalog {
    /// List the points of presence
    #[oai(
        path = "/pointOfPresences",
        method = "get",
        operation_id = "listPointOfPresences"
    )]
    async fn list_pops(&self, call: Call<CatalogListing>) -> Reply<PointOfPresenceList> {
        list::<PointOfPresenceList>(&call.params, pops(&call).await?, |pop| &pop.name)
    }

    /// Get a point of presence
    #[oai(
        path = "/pointOfPresences/:id",
        method = "get",
        operation_id = "getPointOfPresence"
    )]
    async fn get_pop(&self, call: Call, id: Path<String>) -> Reply<PointOfPresence> {
        found(
            "point of presence",
            &id,
            pops(&call).await?.into_iter().find(|pop| pop.id == *id),
        )
        .map(Json)
    }

    /// List the partners
    #[oai(path = "/partners", method = "get", operation_id = "listPartners")]
    async fn list_partners(&self, call: Call<CatalogListing>) -> Reply<PartnerList> {
        list::<PartnerList>(&call.params, partners(&call).await?, |partner| {
            &partner.name
        })
    }

    /// Get a partner
    #[oai(path = "/partners/:id", method = "get", operation_id = "getPartner")]
    async fn get_partner(&self, call: Call, id: Path<String>) -> Reply<Partner> {
        found(
            "partner",
            &id,
            partners(&call)
                .await?
                .into_iter()
                .find(|partner| partner.id == *id),
        )
        .map(Json)
    }
}

fn list<L: List>(
    params: &CatalogListing,
    items: Vec<L::Item>,
    name: fn(&L::Item) -> &String,
) -> Reply<L> {
    let (filter, page) = Filter::with_page(&params.filter, &["name"], &params.paging)?;
    let items = items.into_iter().filter(|item| {
        filter
            .text("name")
            .is_none_or(|wanted| name(item) == wanted)
    });
    Ok(reply_list(page_of(items, page), |item| item))
}

async fn pops<Params>(call: &Call<Params>) -> Result<Vec<PointOfPresence>> {
    let inventory = call.store().inventory(call.db()).await?;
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

async fn partners<Params>(call: &Call<Params>) -> Result<Vec<Partner>> {
    let Some(inventory) = call.store().inventory(call.db()).await? else {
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
