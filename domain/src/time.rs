//! Points in time: the clock, and dates that people type.

use crate::{Invalid, Reason, quoted};

pub type Time = chrono::DateTime<chrono::Utc>;

/// Parses an RFC 3339 time or a date, in UTC unless it says otherwise, that has passed.
pub fn past_time(text: &str) -> Result<Time, Invalid> {
    let plain = text.trim().to_uppercase().replace('/', "-");
    let time = ["", "Z", "T00:00:00Z"]
        .iter()
        .find_map(|rest| format!("{plain}{rest}").parse::<Time>().ok());
    // A short year is a date in another order.
    let description = match time.filter(|time| (1970..).contains(&chrono::Datelike::year(time))) {
        Some(time) if time <= now() => return Ok(chrono::SubsecRound::trunc_subsecs(time, 6)),
        Some(_) => format!(
            "{} is in the future. Give a time that has passed.",
            quoted(text)
        ),
        None => format!(
            "{} is not a date. Write one like 2021-03-31 or 2021-03-31T09:30:00Z.",
            quoted(text)
        ),
    };
    Err(Invalid::new(Reason::InvalidValue, description))
}

/// Billing counts whole seconds.
pub fn to_the_second(time: Time) -> Time {
    chrono::SubsecRound::trunc_subsecs(time, 0)
}

/// The present, to the microsecond that Postgres keeps.
pub fn now() -> Time {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 6)
}
