//! Points in time: the clock, and dates that people type.

use chrono::{Datelike, SubsecRound};

use crate::{Invalid, Reason, quoted};

pub type Time = chrono::DateTime<chrono::Utc>;

/// Parses an RFC 3339 time, whose seconds may be left out. It must have a zone and a year of four
/// digits.
pub fn parse_time(text: &str) -> Result<Time, Invalid> {
    let completed = with_seconds(text.trim());
    let has_plain_year = completed.as_bytes().get(4) == Some(&b'-');
    let time = completed.parse().ok().filter(|_| has_plain_year);
    time.ok_or_else(|| {
        Invalid::new(
            Reason::InvalidValue,
            "Give a time with its zone, such as 2099-01-01T01:00:00Z.",
        )
    })
}

/// Parses a time as `parse_time` does, or a date, and refuses one in the future. Text that names no
/// time zone is read as UTC.
pub fn parse_past_time(text: &str) -> Result<Time, Invalid> {
    let normalized = with_seconds(&text.trim().to_uppercase().replace('/', "-"));
    // The suffixes complete a time that has no zone, and a date that has no time.
    let time = ["", "Z", "T00:00:00Z"]
        .iter()
        .find_map(|suffix| format!("{normalized}{suffix}").parse::<Time>().ok());
    // A year before 1970 most likely comes from a date in another order, such as day-month-year.
    let description = match time.filter(|time| (1970..).contains(&time.year())) {
        Some(time) if time <= now() => return Ok(time.trunc_subsecs(6)),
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

/// Drops the fraction of a second, because billing counts whole seconds.
pub fn truncate_to_second(time: Time) -> Time {
    time.trunc_subsecs(0)
}

/// The current time, truncated to the microseconds that Postgres stores.
pub fn now() -> Time {
    chrono::Utc::now().trunc_subsecs(6)
}

/// Adds `:00` to a time of day that ends with its minutes, because chrono requires the seconds.
fn with_seconds(text: &str) -> String {
    let Some((before_minutes, rest)) = text.split_once(':') else {
        return text.to_owned();
    };
    match rest.split_at_checked(2) {
        Some((minutes, zone)) if !zone.starts_with([':', '.']) => {
            format!("{before_minutes}:{minutes}:00{zone}")
        }
        _ => text.to_owned(),
    }
}
