//! Activations, usage records, statements and prices.

pub mod statement;

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Permission, Target},
    billing::{Month, PriceList},
    id::{FolderId, ResourceId},
    resource::Kind,
};
use trunkline_entities::{
    Db,
    accounts::audit::{self, Event},
    billing::{
        activations, prices,
        records::{self, Payer},
        spans,
    },
};
use trunkline_wire::{billing::*, query::Paging, resource::Empty};

use crate::{
    Context, Result,
    paging::{list_of, page_request},
    request::{Document, found, parse_id},
    visible,
};

/// Get when and why a trunk began to be billed.
pub async fn activation(context: &Context, id: &str) -> Result<Activation> {
    activation_of(
        context.db(),
        &visible::resource(context, Kind::Trunk, id)
            .await?
            .resource
            .id,
    )
    .await
}

/// List a folder's usage records of a month, such as 2026-03.
pub async fn usage(
    context: &Context,
    params: &Paging,
    id: &str,
    month: &str,
) -> Result<UsageRecordList> {
    let folder = billed_folder(context, id).await?;
    let month = read_month(month)?;
    Ok(list_of(
        records::list(context.db(), &folder, month, page_request(params)?).await?,
        |record| record,
    ))
}

/// Get a folder's statement for a month, such as 2026-03.
pub async fn statement(context: &Context, id: &str, month: &str) -> Result<Statement> {
    let folder = Payer::Folder(billed_folder(context, id).await?);
    statement::of(context.store(), &folder, read_month(month)?).await
}

/// Get an organization's statement for a month, such as 2026-03.
///
/// It has all of the organization's folders, deleted ones too.
pub async fn organization_statement(context: &Context, id: &str, month: &str) -> Result<Statement> {
    let organization = billed_organization(context, id).await?;
    statement::of(context.store(), &organization, read_month(month)?).await
}

/// Get the prices that hold in a month.
pub async fn prices(context: &Context, month: &str) -> Result<PricesInForce> {
    let (since, price_list) = prices::in_force(context.db(), read_month(month)?)
        .await?
        .unzip();
    Ok(PricesInForce {
        since: since.map(|month| month.to_string()).unwrap_or_default(),
        price_list,
    })
}

/// Remove the prices that were stored for a month.
pub async fn delete_prices(context: &Context, params: &PriceEditing, month: &str) -> Result<Empty> {
    context.require(Permission::Administer)?;
    found(
        "price list",
        month,
        replace_prices(context, params, read_month(month)?, None).await?,
    )
    .map(|_| Empty {})
}

/// Stores the prices that hold from a month on.
pub async fn put_prices(
    context: &Context,
    params: &PriceEditing,
    month: &str,
    file: Document<PriceList>,
) -> Result<PricesInForce> {
    context.require(Permission::Administer)?;
    let month = read_month(month)?;
    replace_prices(context, params, month, Some(&file.content)).await?;
    Ok(PricesInForce {
        since: month.to_string(),
        price_list: Some(file.content),
    })
}

pub(crate) async fn activation_of(db: &impl Db, trunk: &ResourceId) -> Result<Activation> {
    Ok(activations::get(db, trunk)
        .await?
        .map_or_else(Activation::default, |activation| Activation {
            activated_at: Some(activation.at),
            reason: activation.reason.to_string(),
            connection_id: activation.connection.unwrap_or_default(),
        }))
}

/// Whoever may view an organization may still read the bill of a folder that it has deleted.
async fn billed_folder(context: &Context, id: &str) -> Result<FolderId> {
    match visible::folder(context, id).await {
        Err(missing) if missing.is_refusal() => {
            let folder = parse_id("folder", id)?;
            let organization = records::organization_of(context.db(), &folder).await?;
            let may_view = organization.is_some_and(|it| {
                context
                    .caller
                    .may(Permission::View, Target::Organization(&it))
            });
            if may_view { Ok(folder) } else { Err(missing) }
        }
        other => Ok(other?.id),
    }
}

/// Staff may still bill an organization that is gone.
async fn billed_organization(context: &Context, id: &str) -> Result<Payer> {
    let organization = parse_id("organization", id)?;
    let is_billed = context.require(Permission::View).is_ok()
        && records::any(context.db(), &organization).await?;
    if !is_billed {
        visible::organization(context, id).await?;
    }
    context
        .caller
        .require(Permission::View, Target::Organization(&organization))?;
    Ok(Payer::Organization(organization))
}

pub fn read_month(text: &str) -> Result<Month> {
    let mut faults = Faults::default();
    let month = faults.parse("month", text);
    Ok(faults.finish(month)?)
}

async fn replace_prices(
    context: &Context,
    params: &PriceEditing,
    month: Month,
    list: Option<&PriceList>,
) -> Result<Option<PriceList>> {
    let tx = context.store().begin().await?;
    prices::lock(&tx).await?;
    let held_before = prices::in_force(&tx, month).await?;
    let old = prices::replace(&tx, month, list).await?;
    let holds_now = prices::in_force(&tx, month).await?;
    // The later months that this touches have the same two lists, and are complete only if this one is.
    let changes_amounts = held_before.is_some_and(|(_, before)| {
        !holds_now.is_some_and(|(_, now)| now.keeps_amounts_of(&before))
    });
    let reprices = changes_amounts && spans::metered_until(&tx).await? >= month.end();
    if reprices && !params.reprice {
        let description = format!(
            "{month} is complete and priced, and this would change its statements. Store new prices for a month that \
             has not ended, or set this to change the past."
        );
        return Err(Refusal::field("reprice", Reason::MonthClosed, description).into());
    }
    if old.as_ref() != list {
        let event = Event::new(
            if reprices {
                "prices.Reprice"
            } else {
                "prices.Update"
            },
            month,
        );
        audit::record(
            &tx,
            &context.caller.subject,
            event.changing(old.as_ref(), list)?,
        )
        .await?;
    }
    tx.commit().await?;
    Ok(old)
}
