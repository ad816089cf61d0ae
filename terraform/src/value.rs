//! A value in Terraform's configuration, plan or state, and its encoding as MessagePack.

use std::{collections::BTreeMap, ops::Index};

use anyhow::{Context, bail};

/// This is JSON with one more case, `Unknown`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    /// A value that is known only after the apply.
    Unknown,
    Flag(bool),
    Number(serde_json::Number),
    Text(String),
    List(Vec<Value>),
    /// An object or a map.
    Object(BTreeMap<String, Value>),
}

impl Value {
    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    /// Whether no part of the value is unknown.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Unknown => false,
            Self::List(items) => items.iter().all(Self::is_known),
            Self::Object(entries) => entries.values().all(Self::is_known),
            _ => true,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Returns the text, which is empty for a value of any other kind.
    pub fn text(&self) -> &str {
        self.as_text().unwrap_or_default()
    }

    /// Returns the items, of which a value that is no list has none.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// Returns the part at a path such as `ipv4_peering.peer_ip`.
    pub fn at(&self, path: &str) -> &Self {
        path.split('.').fold(self, |value, name| &value[name])
    }

    /// Replaces the part at a path. It does nothing if the object that holds the part is missing.
    pub fn set(&mut self, path: &str, value: impl Into<Self>) {
        let Self::Object(entries) = self else { return };
        match path.split_once('.') {
            None => drop(entries.insert(path.to_owned(), value.into())),
            Some((name, rest)) => {
                if let Some(part) = entries.get_mut(name) {
                    part.set(rest, value);
                }
            }
        }
    }

    pub fn decode(mut bytes: &[u8]) -> anyhow::Result<Self> {
        Self::from_message_pack(rmpv::decode::read_value(&mut bytes)?)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &self.to_message_pack())
            .expect("writing to memory cannot fail");
        bytes
    }

    fn from_message_pack(value: rmpv::Value) -> anyhow::Result<Self> {
        use rmpv::Value as Packed;
        let text = |value: &Packed| value.as_str().map(str::to_owned).context("expected text");
        Ok(match value {
            Packed::Nil => Self::Null,
            // Terraform uses extensions for nothing but unknown values.
            Packed::Ext(..) => Self::Unknown,
            Packed::Boolean(flag) => Self::Flag(flag),
            Packed::Integer(_) | Packed::F32(_) | Packed::F64(_) => {
                let whole = value.as_i64().map(serde_json::Number::from);
                let number = whole.or_else(|| serde_json::Number::from_f64(value.as_f64()?));
                Self::Number(number.context("a number is infinite")?)
            }
            Packed::String(_) => Self::Text(text(&value)?),
            Packed::Array(items) => {
                let items = items.into_iter().map(Self::from_message_pack);
                Self::List(items.collect::<anyhow::Result<_>>()?)
            }
            Packed::Map(entries) => {
                let entry = |(key, value)| Ok((text(&key)?, Self::from_message_pack(value)?));
                Self::Object(
                    entries
                        .into_iter()
                        .map(entry)
                        .collect::<anyhow::Result<_>>()?,
                )
            }
            Packed::Binary(_) => bail!("no attribute holds bytes"),
        })
    }

    fn to_message_pack(&self) -> rmpv::Value {
        use rmpv::Value as Packed;
        match self {
            Self::Null => Packed::Nil,
            Self::Unknown => Packed::Ext(0, vec![0]),
            Self::Flag(flag) => Packed::from(*flag),
            Self::Number(number) => match number.as_i64() {
                Some(whole) => Packed::from(whole),
                None => Packed::from(number.as_f64().unwrap_or_default()),
            },
            Self::Text(text) => Packed::from(text.as_str()),
            Self::List(items) => Packed::Array(items.iter().map(Self::to_message_pack).collect()),
            Self::Object(entries) => {
                let entry = |(key, value): (&String, &Self)| {
                    (Packed::from(key.as_str()), value.to_message_pack())
                };
                Packed::Map(entries.iter().map(entry).collect())
            }
        }
    }
}

/// A missing attribute is null, and every attribute of an unknown object is unknown.
impl Index<&str> for Value {
    type Output = Self;

    fn index(&self, name: &str) -> &Self {
        match self {
            Self::Object(entries) => entries.get(name).unwrap_or(&Self::Null),
            Self::Unknown => &Self::Unknown,
            _ => &Self::Null,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}
