//! Builds a JSON tree from YAML, guided by the shape that the document is expected to have.

use std::fmt;

use serde::{
    Deserialize,
    de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use trunkline_domain::shape::Shape;

use super::spelling::{canonical_key, starts_with_pasted_bullet, tidy};

/// To YAML, a list whose bullets are pasted dashes is valid text, or a valid mapping. Read as such,
/// an item could pass for a field of the list's parent, so the visitor refuses it.
const PASTED_BULLET: &str = "a list item must start with a hyphen";

/// Reads one value, which is expected to have this shape.
pub struct Expected<'a>(pub &'a Shape);

impl<'de> DeserializeSeed<'de> for Expected<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Value, D::Error> {
        if !matches!(
            self.0,
            Shape::Text | Shape::Parsed(_) | Shape::Integer | Shape::Asn
        ) {
            return yaml.deserialize_any(self);
        }
        let Some(text) = Option::<String>::deserialize(yaml)? else {
            return Ok(Value::Null);
        };
        Ok(match self.0 {
            Shape::Parsed(parse) if parse(&text).is_err() && parse(&tidy(&text)).is_ok() => {
                tidy(&text).into()
            }
            // The number is parsed from its text, because YAML may take 0100 for octal.
            Shape::Integer => tidy(&text)
                .parse::<serde_json::Number>()
                .map_or_else(|_| tidy(&text).into(), Value::from),
            _ => text.into(),
        })
    }
}

impl<'de> Visitor<'de> for Expected<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            if starts_with_pasted_bullet(&key) {
                return Err(A::Error::custom(PASTED_BULLET));
            }
            let (key, shape) = canonical_key(self.0, &key);
            if entries.contains_key(&key) && !matches!(shape, Shape::Any) {
                return Err(A::Error::custom(format!(
                    "{key:?} is given twice, in two spellings"
                )));
            }
            entries.insert(key, map.next_value_seed(Expected(shape))?);
        }
        Ok(entries.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let shape = match self.0 {
            Shape::List(inner) => inner,
            Shape::VlanRanges => &Shape::Text,
            _ => &Shape::Any,
        };
        std::iter::from_fn(|| seq.next_element_seed(Expected(shape)).transpose()).collect()
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        if matches!(self.0, Shape::List(_)) && starts_with_pasted_bullet(text) {
            return Err(E::custom(PASTED_BULLET));
        }
        let quoted_scalar = match self.0 {
            Shape::VlanRanges => Some(tidy(text).into()),
            Shape::Number | Shape::Flag => text.trim().to_lowercase().parse().ok(),
            _ => None,
        };
        Ok(quoted_scalar.unwrap_or_else(|| text.into()))
    }
}
