//! The pages that list customers, and show one's folders, quotas, roles and tokens.

use serde_json::json;
use trunkline_service::{Result, accounts::organizations, overview::customers};
use trunkline_wire::{admin::OrganizationListing, query::Paging};

use crate::dashboard::{forms, page::Page, visit::Visit};

pub async fn list(visit: &Visit) -> Result<Page> {
    let paging = Paging {
        page_size: 100,
        page_token: visit.query.get("after").to_owned(),
    };
    let listing = OrganizationListing {
        paging,
        ..OrganizationListing::default()
    };
    let page = organizations::list(visit, &listing).await?;
    let next_page_token = Some(page.next_page_token).filter(|token| !token.is_empty());
    let context = json!({
        "organizations": page.organizations,
        "next": visit.query.next_page_link(next_page_token),
    });
    Ok(Page::new("customers.html", context))
}

pub async fn show(visit: &Visit, id: &str) -> Result<Page> {
    let context = json!({
        "customer": customers::get(visit, id).await?,
        "quota_fields": forms::QUOTAS,
    });
    Ok(Page::new("customer.html", context))
}
