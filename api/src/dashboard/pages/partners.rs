//! The page that shows partners their joints, and shows both partners and tenants their offers.

use serde_json::json;
use trunkline_domain::access::{Permission, Role, Target};
use trunkline_service::{
    Result,
    overview::choices::{self, InventoryPart},
    partners::{joints, offers},
};
use trunkline_wire::{offers::OfferListing, query::Paging};

use crate::dashboard::{page::Page, visit::Visit};

/// The home page would have nothing for such a visitor.
pub fn is_only_a_partner(visit: &Visit) -> bool {
    let grants = &visit.caller().grants;
    !grants.is_empty() && grants.iter().all(|grant| grant.role == Role::Partner)
}

pub async fn show(visit: &Visit) -> Result<Page> {
    let all_joints = Paging {
        page_size: 1000,
        ..Paging::default()
    };
    let mut partners = Vec::new();
    for (id, label) in choices::from_inventory(visit, InventoryPart::Partners).await? {
        let sells = visit
            .caller()
            .may(Permission::Sell, Target::Partner(&id.parse()?));
        if sells || visit.may(Permission::Inspect) {
            let joints = joints::list(visit, &id, &all_joints).await?.joints;
            partners.push(json!({"id": id, "label": label, "sells": sells, "joints": joints}));
        }
    }
    let listing = OfferListing {
        paging: visit.query.paging(),
        ..Default::default()
    };
    let page = offers::list(visit, &listing).await?;
    let context = json!({
        "partners": partners,
        "offers": page.trunk_offers,
        "next": visit.query.link_to_page(&page.next_page_token),
    });
    Ok(Page::new("partners.html", context))
}
