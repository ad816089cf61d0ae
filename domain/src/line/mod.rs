//! What a tenant can order: transceivers, capacities, and the types of public service.

mod capacity;
mod service;
mod transceiver;

pub use capacity::{Capacity, Speed};
pub use service::ServiceType;
pub use transceiver::Transceiver;

/// Replaces the API's names for capacities and transceivers in a message with the short names that
/// flags and menus use.
pub fn shorten_api_names(message: &str) -> String {
    let shorten = |piece: &str| {
        let name = piece.trim_matches(|c: char| !c.is_ascii_alphanumeric());
        let capacity = name.parse().map(Capacity::short);
        match capacity.or_else(|_| Transceiver::from_api_name(name).map(|it| it.to_string())) {
            Ok(short) => piece.replace(name, &short),
            Err(_) => piece.to_owned(),
        }
    };
    message.split_inclusive(' ').map(shorten).collect()
}

/// Returns the API's name for a value that is given by its short name, such as `10G`. `sibling` is
/// the API's name for another value of the same kind.
pub(crate) fn api_name_of(short_name: &str, sibling: &str) -> Option<String> {
    if sibling.parse::<Capacity>().is_ok() {
        Some(Capacity::from_short(short_name).ok()?.to_string())
    } else if Transceiver::from_api_name(sibling).is_ok() {
        short_name.parse().map(Transceiver::api_name).ok()
    } else {
        Some(ServiceType::from_short(short_name).ok()?.to_string())
    }
}

/// Converts an amount such as `2.5` of a unit to Mbit/s. Returns `None` unless that is a whole number.
fn to_mbps(amount: &str, unit_mbps: u32) -> Option<u32> {
    let is_plain = amount.starts_with(|c: char| c.is_ascii_digit()) && amount.len() <= 9;
    let amount = rust_decimal::Decimal::from_str_exact(amount).ok();
    let mbps = amount.filter(|_| is_plain)? * rust_decimal::Decimal::from(unit_mbps);
    u32::try_from(mbps).ok().filter(|_| mbps.is_integer())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transceiver_has_the_speed_that_its_name_begins_with() {
        for (typed, name, mbps) in [
            ("1000BASE-LX", "1000BASE-LX", 1000),
            ("2.5gbase_t", "2.5GBASE-T", 2500),
            ("100G-CWDM4", "100G-CWDM4", 100_000),
            ("400GBASE-LR4", "400GBASE-LR4", 400_000),
            ("1.6TBASE-DR8", "1.6TBASE-DR8", 1_600_000),
        ] {
            let transceiver: Transceiver = typed.parse().unwrap();
            assert_eq!((transceiver.as_str(), transceiver.mbps()), (name, mbps));
            let api_name = transceiver.api_name();
            assert_eq!(Transceiver::from_api_name(&api_name), Ok(transceiver));
        }
        for bad in ["", "QSFP28", "10", "0GBASE-LR", "10GBASE LR", "9000G-X"] {
            assert!(bad.parse::<Transceiver>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_capacity_has_one_name_however_it_is_written() {
        for (typed, name, short) in [
            ("CAPACITY_1000_MBPS", "CAPACITY_1_GBPS", "1G"),
            ("2.5 Gbit/s", "CAPACITY_2500_MBPS", "2500M"),
            ("400g", "CAPACITY_400_GBPS", "400G"),
            ("7Mbps", "CAPACITY_7_MBPS", "7M"),
        ] {
            let capacity = Capacity::from_short(typed).unwrap();
            assert_eq!([capacity.to_string(), capacity.short()], [name, short]);
            assert_eq!(name.parse(), Ok(capacity));
        }
        for bad in ["", "10", "0M", "1.5M", "1,5G", "1.000G", "-1G", "5000G"] {
            assert!(Capacity::from_short(bad).is_err(), "{bad}");
        }
        assert_eq!(
            shorten_api_names("Use CAPACITY_25_GBPS, or TRANSCEIVER_TYPE_2.5GBASE_T."),
            "Use 25G, or 2.5GBASE-T."
        );
    }
}
