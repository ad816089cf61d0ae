//! Shows a link's outages, and a routing instance's availability. Each needs `View` on the resource.

use std::ops::Range;

use chrono::TimeDelta;
use trunkline_domain::{
    Faults, Reason, Time,
    billing::availability::{Availability, Period, joined},
    now, parse_time,
    resource::Kind,
};
use trunkline_entities::billing::{contracts, periods};
use trunkline_wire::{Int64, billing::*};

use super::{read_month, statements::text_or_empty};
use crate::{
    Context, Result,
    paging::{list_of, page_of, page_request},
    visible,
};

/// Lists the outages that overlap a time, oldest first.
pub async fn list_outages(
    context: &Context,
    kind: Kind,
    id: &str,
    params: &OutageListing,
) -> Result<OutageList> {
    let periods = timeline(context, kind, id, read_range(params)?).await?;
    let outages = periods.into_iter().filter_map(|period| {
        Some(Outage {
            cause: period.condition.cause?.to_string(),
            start_time: Some(period.time.start),
            end_time: Some(period.time.end).filter(|_| !period.lasts),
        })
    });
    Ok(list_of(
        page_of(outages, page_request(&params.paging)?),
        |outage| outage,
    ))
}

/// Returns the periods in which the resource was known to be up or down, oldest first.
pub async fn timeline(
    context: &Context,
    kind: Kind,
    id: &str,
    time: Range<Time>,
) -> Result<Vec<Period>> {
    let resource = visible::resource(context, kind, id).await?.resource;
    Ok(joined(
        periods::of_resource(context.db(), &resource.id, time).await?,
    ))
}

pub async fn of_month(context: &Context, id: &str, month: &str) -> Result<MonthlyAvailability> {
    let instance = visible::resource(context, Kind::RoutingInstance, id)
        .await?
        .resource;
    let month = read_month(month)?;
    let periods = periods::of_resource(context.db(), &instance.id, month.range()).await?;
    let tariff = contracts::tariff(context.db(), &instance.organization_id, month).await?;
    let availability = Availability::of(&periods, month.range(), now());
    let lifetime = now().min(month.end()) - instance.created_at.max(month.start());
    let seconds = |length: TimeDelta| Some(Int64(length.num_seconds().max(0)));
    let terms = availability
        .level
        .and_then(|level| tariff.service_level(level));
    // Cutting the figure off keeps a near miss from looking like the target.
    let percent = availability
        .percent(&tariff)
        .map(|it| it.trunc_with_scale(4).normalize());
    Ok(MonthlyAvailability {
        availability: text_or_empty(percent),
        down_seconds: seconds(availability.down(&tariff)),
        excused_seconds: seconds(availability.excused(&tariff)),
        unknown_seconds: seconds(lifetime - availability.measured()),
        level: text_or_empty(availability.level),
        target: text_or_empty(terms.map(|terms| terms.target)),
        credit_percent: text_or_empty(availability.credit(&tariff)),
    })
}

fn read_range(params: &OutageListing) -> Result<Range<Time>> {
    let mut faults = Faults::default();
    let mut read = |field, text: &str| {
        Some(text)
            .filter(|it| !it.is_empty())
            .and_then(|it| faults.check(field, parse_time(it)))
    };
    let to = read("to", &params.to).unwrap_or_else(now);
    let from = read("from", &params.from).unwrap_or(to - TimeDelta::days(31));
    if from > to {
        faults.add(
            "from",
            Reason::OutOfRange,
            "Give a time before `to`, which is now by default.",
        );
    }
    Ok(faults.finish(Some(from..to))?)
}
