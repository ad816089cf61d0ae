//! The pages that list customers, show one's account, and offboard one.

use poem::http::Method;
use serde_json::json;
use trunkline_service::{Result, accounts::organizations, overview::customers};
use trunkline_wire::admin::OrganizationListing;

use crate::dashboard::{
    forms,
    page::Page,
    params::Params,
    visit::{Guards, Visit},
};

pub async fn list(visit: &Visit) -> Result<Page> {
    let listing = OrganizationListing {
        paging: visit.query.paging(),
        ..OrganizationListing::default()
    };
    let page = organizations::list(visit, &listing).await?;
    let context = json!({
        "organizations": page.organizations,
        "next": visit.query.link_to_page(&page.next_page_token),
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

/// Shows what an offboarding would delete. With a posted form, it starts the offboarding.
pub async fn offboard(visit: &Visit, id: &str, form: Option<&Params>) -> Result<Page> {
    if let Some(deleted) = customers::find_deleted(visit, id).await? {
        return Ok(Page::new(
            "offboarding.html",
            json!({"customer": deleted, "offboarding": {"done": true}}),
        ));
    }
    let customer = organizations::get(visit, id).await?.message;
    let is_plan = form.is_none();
    let address = format!(
        "/admin/v1/organizations/{}:offboard?validateOnly={is_plan}&timeout=10s",
        customer.id
    );
    let body = json!({"includeProtected": form.is_some_and(|form| form.term("includeProtected").is_some())});
    let reply = visit
        .send(Method::POST, &address, &body, Guards::default())
        .await?;
    let is_under_way = !is_plan || customer.offboarding_since.is_some();
    let context = json!({"customer": customer, "is_under_way": is_under_way, "offboarding": reply});
    Ok(Page::new("offboarding.html", context))
}
