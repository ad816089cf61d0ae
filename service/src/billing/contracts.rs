//! Reads and stores organizations' contracts.

use trunkline_domain::{
    access::Permission,
    billing::{Contract, Month},
    id::OrganizationId,
};
use trunkline_entities::{
    accounts::audit::{self, Event},
    billing::{contracts, prices},
};
use trunkline_wire::{billing::*, resource::Empty};

use super::{
    prices::{require_known_references, require_open_month},
    read_month,
    statements::billed_organization,
};
use crate::{
    Context, Result,
    document::Document,
    etag::{self, Tagged},
    request::or_not_found,
};

/// Returns the contract that applies in a month, which needs `View` on the organization.
pub async fn get(context: &Context, id: &str, month: &str) -> Result<Tagged<ContractInForce>> {
    let organization = billed_organization(context, id).await?;
    let in_force = contracts::in_force(context.db(), &organization, read_month(month)?).await?;
    let etag = etag::of(context, &in_force)?;
    let (since, contract) = in_force.unzip();
    let since = since.map(|month| month.to_string()).unwrap_or_default();
    Ok(Tagged {
        message: ContractInForce { since, contract },
        etag,
    })
}

/// Stores the contract that applies from a month on, which needs `Administer` on the installation. The file
/// must have been parsed with `Contract::check`.
pub async fn put(
    context: &Context,
    params: &PriceEditQuery,
    id: &str,
    month: &str,
    file: Document<Contract>,
) -> Result<ContractInForce> {
    context.require(Permission::Administer)?;
    let organization = billed_organization(context, id).await?;
    let month = read_month(month)?;
    require_known_references(context, &file, Contract::check_references).await?;
    let mut contract = file.content;
    // Otherwise a later list in another currency would change what these prices mean.
    if contract.currency.is_none() && contract.terms.has_prices() {
        contract.currency = prices::in_force(context.db(), month)
            .await?
            .map(|(_, list)| list.currency);
    }
    replace(context, params, &organization, month, Some(&contract)).await?;
    Ok(ContractInForce {
        since: month.to_string(),
        contract: Some(contract),
    })
}

/// Removes the contract that was stored for a month, which needs `Administer` on the installation.
pub async fn delete(
    context: &Context,
    params: &PriceEditQuery,
    id: &str,
    month: &str,
) -> Result<Empty> {
    context.require(Permission::Administer)?;
    let organization = billed_organization(context, id).await?;
    let removed = replace(context, params, &organization, read_month(month)?, None).await?;
    or_not_found("contract", month, removed)?;
    Ok(Empty {})
}

async fn replace(
    context: &Context,
    params: &PriceEditQuery,
    organization: &OrganizationId,
    month: Month,
    contract: Option<&Contract>,
) -> Result<Option<Contract>> {
    let tx = context.store().begin().await?;
    prices::lock(&tx).await?;
    etag::require_unchanged(
        context,
        "contract",
        &contracts::in_force(&tx, organization, month).await?,
    )?;
    let before = contracts::tariff(&tx, organization, month).await?.contract;
    let old = contracts::replace(&tx, organization, month, contract).await?;
    let changes_amounts = before != contracts::tariff(&tx, organization, month).await?.contract;
    let reprices = changes_amounts && require_open_month(&tx, params, month).await?;
    if old.as_ref() != contract {
        let action = if reprices {
            "contract.Reprice"
        } else {
            "contract.Update"
        };
        let event = Event {
            target: month.to_string(),
            ..Event::on_organization(action, organization)
        };
        audit::record(
            &tx,
            &context.caller.subject,
            event.changing(old.as_ref(), contract)?,
        )
        .await?;
    }
    tx.commit().await?;
    Ok(old)
}
