//! Reads YAML, and so JSON, the way people save it. The expected shape decides what a scalar is, so that a name such
//! as `no` or `007` stays text.

mod places;

use std::fmt;

pub use places::{Place, Places};
use serde::{
    Deserialize,
    de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use trunkline_domain::{Reason, Refusal, shape::Shape};

/// What documents and chat programs turn a hyphen into.
const DASHES: [char; 6] = ['‐', '‑', '‒', '–', '—', '−'];

/// Why a document has no tree.
pub struct Unreadable {
    pub place: Place,
    pub description: String,
}

/// The document as a tree, for `Shape::conform` to check, and whether it is known to be whole.
pub fn parse(bytes: &[u8], shape: &Shape) -> Result<(Value, bool), Refusal> {
    let parsed = text(bytes).and_then(|text| Ok((tree(&text, shape)?, is_whole(&text))));
    parsed
        .map_err(|unreadable| Refusal::field("body", Reason::MalformedBody, unreadable.description))
}

/// Cut at the end of any line, YAML is still YAML. Only JSON's last brace, or a last line of `...`, shows the end.
pub fn is_whole(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !is_blank(line));
    let is_json = lines
        .next()
        .is_some_and(|line| line.trim_start().starts_with('{'));
    is_json
        || lines
            .next_back()
            .is_some_and(|line| line.starts_with("..."))
}

/// Decodes a document that is not empty. Its lines keep their numbers.
pub fn text(bytes: &[u8]) -> Result<String, Unreadable> {
    let refuse = |description: &str| Unreadable {
        place: Place::START,
        description: description.to_owned(),
    };
    let text = decode(bytes)
        .ok_or_else(|| refuse("This is not UTF-8 or UTF-16 text. Save the file as UTF-8."))?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if text.lines().all(is_blank) {
        return Err(refuse("The document is empty. Give the whole of it."));
    }
    // In a block of free text, a dash that starts a line is the writer's own.
    if text.lines().any(|line| {
        line.trim_end()
            .trim_end_matches(['-', '+'])
            .ends_with(['|', '>'])
    }) {
        return Ok(text);
    }
    let mend_bullet = |line: &str| match line.trim_start().strip_prefix(DASHES) {
        Some(rest) if rest.starts_with(' ') => line.replacen(DASHES, "-", 1),
        _ => line.to_owned(),
    };
    Ok(text.split_inclusive('\n').map(mend_bullet).collect())
}

pub fn tree(text: &str, shape: &Shape) -> Result<Value, Unreadable> {
    // Thousands of connections may share one anchor. What stops a bomb is the limit on what aliases expand to.
    let budget = serde_saphyr::budget! {
        max_nodes: 1_000_000, max_events: 2_000_000, max_merge_keys: 50_000, enforce_alias_anchor_ratio: false,
    };
    // A snippet could quote a secret.
    let mut options = serde_saphyr::options! { with_snippet: false, budget: budget };
    options.alias_limits.max_total_replayed_events = (20_000 + text.len()).min(250_000);
    let tree = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        Expected(shape).deserialize(yaml)
    });
    tree.map_err(|error| {
        // It looks like a space, and trips the parser only on a later line.
        let advice = match text.lines().position(|line| line.contains('\u{a0}')) {
            Some(index) => format!("Line {} has a no-break space; use a plain one.", index + 1),
            None => "Mend that line.".to_owned(),
        };
        let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let place = error.location().map(|at| Place {
            line: at.line() as usize,
            column: at.column() as usize,
        });
        let description = format!("This cannot be read as YAML or JSON: {cause}. {advice}");
        Unreadable {
            place: place.unwrap_or(Place::START),
            description,
        }
    })
}

/// Whether a line holds at most a comment.
pub fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim().starts_with('#')
}

/// A word without what pasting adds to it. Not for free text.
pub fn tidy(word: &str) -> String {
    word.replace(['\u{200b}', '\u{feff}', '\u{ad}'], "")
        .trim()
        .replace(DASHES, "-")
        .replace(char::is_whitespace, " ")
}

/// A key in its proper spelling, and the shape of its value.
fn entry<'a>(shape: &'a Shape, key: &str) -> (String, &'a Shape) {
    let letters = |name: &str| {
        name.chars()
            .filter(|c| c.is_alphanumeric())
            .flat_map(char::to_lowercase)
            .collect::<String>()
    };
    let fields = match shape {
        Shape::Map(inner) => return (tidy(key), inner),
        Shape::Object(fields) => &fields[..],
        _ => &[],
    };
    let exact = fields.iter().find(|field| field.name == key);
    match exact.or_else(|| {
        fields
            .iter()
            .find(|field| letters(&field.name) == letters(key))
    }) {
        Some(field) => (field.name.clone(), &field.shape),
        // With its colon or its space left out, a value becomes part of the key, and it may be a secret.
        None => (
            key.split_once([':', '=', ' '])
                .map_or(key.to_owned(), |(head, _)| format!("{head}…")),
            &Shape::Any,
        ),
    }
}

/// UTF-8 or UTF-16, with or without a BOM.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => {
            String::from_utf16(&pairs.iter().map(|pair| unit(*pair)).collect::<Vec<_>>()).ok()
        }
        _ => None,
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).ok()?,
    };
    Some(text.trim_start_matches('\u{feff}').to_owned())
}

struct Expected<'a>(&'a Shape);

impl<'de> DeserializeSeed<'de> for Expected<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Value, D::Error> {
        if !matches!(self.0, Shape::Text | Shape::Parsed(_) | Shape::Integer) {
            return yaml.deserialize_any(self);
        }
        let Some(text) = Option::<String>::deserialize(yaml)? else {
            return Ok(Value::Null);
        };
        Ok(match self.0 {
            Shape::Parsed(parse) if parse(&text).is_err() && parse(&tidy(&text)).is_ok() => {
                tidy(&text).into()
            }
            // To YAML, 0100 may be octal.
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
            let (key, shape) = entry(self.0, &key);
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
        let shape = if let Shape::List(inner) = self.0 {
            inner
        } else {
            &Shape::Any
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

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        let quoted_scalar = match self.0 {
            Shape::Number | Shape::Flag => text.trim().to_lowercase().parse().ok(),
            _ => None,
        };
        Ok(quoted_scalar.unwrap_or_else(|| text.into()))
    }
}
