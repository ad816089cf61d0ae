//! The messages for activations, usage and statements. Money and hours are decimal text, so that
//! nothing rounds them.

use trunkline_domain::{
    Time,
    billing::{PriceList, UsageRecord},
};

use crate::{message::messages, query::lists};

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
        amount: String,
    }
}

lists! {
    UsageRecordList { records: UsageRecord }
}
