//! The numbers in a price list. They are read from text, so that nothing rounds them.

use std::{fmt, str::FromStr};

use rust_decimal::Decimal;

use crate::{Invalid, Reason, quoted, text::serde_as_text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price(pub Decimal);

/// From 0 to 100.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Percent(pub Decimal);

serde_as_text!(Price);
serde_as_text!(Percent);

impl FromStr for Price {
    type Err = Invalid;

    /// The limits on digits keep the result of every multiplication within the 28 digits of a
    /// `Decimal`.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let price = plain_number(text).filter(|price| *price < Decimal::from(1_000_000_000));
        price.map(Self).ok_or_else(|| {
            let advice = "Write one like 1850.35, with no sign, comma or exponent, and up to 9 digits on each side.";
            Invalid::new(Reason::InvalidValue, format!("{} is not a price. {advice}", quoted(text)))
        })
    }
}

impl FromStr for Percent {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let number = plain_number(text.trim_end_matches(['%', ' ']));
        number
            .filter(|it| *it <= Decimal::ONE_HUNDRED)
            .map(Self)
            .ok_or_else(|| {
                let advice = "Write one from 0 to 100, like 99.95, with no comma.";
                Invalid::new(
                    Reason::InvalidValue,
                    format!("{} is not a percentage. {advice}", quoted(text)),
                )
            })
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn plain_number(text: &str) -> Option<Decimal> {
    let is_plain = text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.');
    Decimal::from_str_exact(text)
        .ok()
        .filter(|number| is_plain && number.scale() <= 9)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_numbers_are_read() {
        for bad in ",.,-1,1e3,1_000,1.2.3,0.0000000001,1000000000"
            .split(',')
            .chain(["1,85", "1.850,00"])
        {
            assert!(bad.parse::<Price>().is_err(), "{bad}");
        }
        assert_eq!("99.9 %".parse::<Percent>().unwrap().to_string(), "99.9");
        assert!("100.1".parse::<Percent>().is_err());
    }
}
