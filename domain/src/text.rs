//! Macros that define values which are stored and sent as text, and one that writes config lines.

/// Implements serde's traits and `JsonSchema` for a type that has `FromStr` and `Display`. The
/// schema's `format` is the type's name, by which `shape` finds its parser.
macro_rules! serde_as_text {
    ($type:ident) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "format": stringify!($type)})
            }
        }
    };
}

/// Defines a string type whose values have all passed `$check`.
macro_rules! checked_text {
    ($(#[$doc:meta])* $type:ident, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(String);

        impl $type {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $check(text).map(|()| Self(text.to_owned()))
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        $crate::text::serde_as_text!($type);
    };
}

/// Defines an enum whose variants are stored under the given names. Parsing ignores case, and
/// `$what` names the type in errors.
macro_rules! named_enum {
    ($(#[$doc:meta])* $type:ident, $what:literal { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $type {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let variant = Self::ALL.iter().find(|value| $crate::text::is_same_name(value.as_str(), text));
                variant.copied().ok_or_else(|| $crate::Invalid::not_one_of(text, $what, Self::ALL))
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        $crate::text::serde_as_text!($type);
    };
}

/// Compares a constant's name with what was typed. Letter case does not count, and `-` equals `_`,
/// so that `ios-xe` is `IOS_XE` in the API, in files and on the command line alike.
pub(crate) fn is_same_name(name: &str, typed: &str) -> bool {
    let plain = |byte: u8| match byte {
        b'-' => b'_',
        _ => byte.to_ascii_uppercase(),
    };
    name.bytes().map(plain).eq(typed.bytes().map(plain))
}

/// Adds lines to a router's config. Writing to a `String` cannot fail.
#[macro_export]
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        use std::fmt::Write;
        let _ = writeln!($out, $($format)*);
    }};
}

pub(crate) use {checked_text, named_enum, serde_as_text};
