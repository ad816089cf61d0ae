//! Parses the month that a billing request names.

use trunkline_domain::{Faults, billing::Month};

use crate::Result;

/// Parses a month, such as 2026-03.
pub fn read_month(text: &str) -> Result<Month> {
    let mut faults = Faults::default();
    let month = faults.parse("month", text);
    Ok(faults.finish(month)?)
}
