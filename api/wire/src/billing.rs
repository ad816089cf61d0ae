//! Activations, usage and statements. Money and hours are decimal text, so that nothing rounds them.

use trunkline_domain::{
    Time,
    billing::{PriceList, UsageRecord},
};

use crate::message::{lists, messages};

messages! {
    /// Empty until the trunk is activated. Nothing is billed before that.
    Activation {
        activated_at: Option<Time>,
        /// BGP_ESTABLISHED, AGE or IMPORTED.
        reason: String,
        /// The connection whose session was the first.
        connection_id: String,
    }

    PricesInForce {
        /// The month that the list was stored for.
        since: String,
        price_list: Option<PriceList>,
    }

    Statement {
        folder_id: String,
        month: String,
        /// Set once every hour of the month is metered.
        complete: bool,
        /// Absent when there is no price list.
        currency: String,
        lines: Vec<StatementLine>,
        /// The sum of the lines' amounts.
        total: String,
        /// Used, but not in the price list, and so not in the total.
        unpriced_skus: Vec<String>,
    }

    StatementLine {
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
