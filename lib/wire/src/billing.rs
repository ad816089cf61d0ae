//! The messages for activations, usage and statements. Money and hours are decimal text, so that
//! nothing rounds them.

use trunkline_domain::{
    Time,
    billing::availability::Cause,
    billing::{Contract, LineKind, PriceList, Unit, UsageRecord},
};

use crate::{
    Int64,
    message::messages,
    query::{Paging, lists},
};

messages! {
    /// Nothing is billed before `activatedAt`, which is absent until the trunk is activated.
    Activation {
        /// Until then: when the trunk is activated for its age, even if it stays unused. Absent while no monapp runs.
        due_at: Option<Time>,
        activated_at: Option<Time>,
        /// BGP_ESTABLISHED, TRAFFIC, AGE or IMPORTED.
        reason: String,
        /// The connection whose session or traffic was the first.
        connection_id: String,
    }

    PricesInForce {
        /// The month that the list was stored for.
        since: String,
        price_list: Option<PriceList>,
    }

    ContractInForce {
        /// The month that the contract was stored for.
        since: String,
        contract: Option<Contract>,
    }

    /// What a resource would cost as the order leaves it, at this month's prices.
    Estimate {
        currency: String,
        /// For a whole month like this one, without egress. Absent while any SKU has no price.
        per_month: String,
        /// The set-up fees, if the resource's billing has not begun.
        once: String,
        prices: Vec<EstimatedPrice>,
        unpriced_skus: Vec<String>,
        /// From the contract, for a trunk.
        minimum_term_months: Option<Int64>,
    }

    EstimatedPrice {
        sku: String,
        quantity: Option<Int64>,
        price: String,
        #[schemars(extend("enum" = Unit::ALL))]
        per: String,
    }

    OutageListing {
        /// An RFC 3339 time. The default is 31 days before `to`.
        from: String,
        /// The default is now.
        to: String,
        #[serde(flatten)]
        paging: Paging,
    }

    Outage {
        start_time: Option<Time>,
        /// Absent while it lasts. An outage also ends when the state becomes unknown.
        end_time: Option<Time>,
        #[schemars(extend("enum" = Cause::ALL))]
        cause: String,
    }

    /// A routing instance's month, as far as it has passed.
    MonthlyAvailability {
        /// In percent of the time that is neither unknown nor excused. Absent if there is no such time.
        availability: String,
        /// The outages that count against the target.
        down_seconds: Option<Int64>,
        /// The other outages, such as announced maintenance.
        excused_seconds: Option<Int64>,
        /// The time in which its state was not known, or in which it had never been up.
        unknown_seconds: Option<Int64>,
        /// The level of resiliency that it had longest.
        level: String,
        /// That level's, in percent. Absent if the prices promise none.
        target: String,
        /// The credit that it has earned, in percent.
        credit_percent: String,
    }

    PriceEditQuery {
        /// Goes ahead although the amounts of a month that is complete change.
        reprice: bool,
    }

    Statement {
        /// In a folder's statement.
        folder_id: String,
        /// In an organization's statement.
        organization_id: String,
        /// The `displayName` of the organization, if it has one.
        issued_to: String,
        /// The partner that pays in the organization's place.
        billed_to: String,
        /// In the list of all statements.
        organization_name: String,
        month: String,
        /// Set once every hour of the month is metered.
        complete: bool,
        /// Absent when there is no price list.
        currency: String,
        lines: Vec<StatementLine>,
        /// The sum of the lines' amounts. Absent while any line has none.
        total: String,
        /// Used, but not in the price list.
        unpriced_skus: Vec<String>,
    }

    StatementLine {
        /// In an organization's statement, the folder that the resource was in. It may have been deleted since.
        folder_id: String,
        folder_name: String,
        resource_id: String,
        name: String,
        description: String,
        sku: String,
        /// A LAG of two ports uses two each hour.
        unit_hours: String,
        price_per_hour: String,
        /// Absent on a line that is priced by the hour, or has no price. The next three are too.
        #[schemars(extend("enum" = LineKind::ALL))]
        kind: String,
        /// How many of `unit`. A credit has its percentage here.
        quantity: String,
        #[schemars(extend("enum" = Unit::ALL))]
        unit: String,
        unit_price: String,
        /// Present if the price is that PoP's own.
        point_of_presence_id: String,
        amount: String,
    }
}

lists! {
    UsageRecordList { records: UsageRecord }
    StatementList { statements: Statement }
    OutageList { outages: Outage }
}
