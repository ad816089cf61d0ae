//! Recognizes keys and values that were typed loosely, or pasted from a formatted document.

use trunkline_domain::shape::Shape;

/// The characters that word processors and chat programs put in place of a hyphen.
const DASHES: [char; 6] = ['‐', '‑', '‒', '–', '—', '−'];

/// Removes invisible characters and outer spaces from a value, and makes its dashes and spaces
/// plain. Do not use this on free text, where such characters may be meant.
pub fn tidy(value: &str) -> String {
    value
        .replace(['\u{200b}', '\u{feff}', '\u{ad}'], "")
        .trim()
        .replace(DASHES, "-")
        .replace(char::is_whitespace, " ")
}

/// Whether the text starts like a list item, but with a typographic dash for its hyphen.
pub fn starts_with_pasted_bullet(text: &str) -> bool {
    text.trim_start()
        .strip_prefix(DASHES)
        .is_some_and(|rest| rest.starts_with(' '))
}

/// Returns a key of `parent` in its proper spelling, and the shape of the key's value. A field's
/// name may be written in any letter case and with any punctuation.
pub fn canonical_key<'a>(parent: &'a Shape, key: &str) -> (String, &'a Shape) {
    let fields = match parent {
        Shape::Map(value_shape) => return (tidy(key), value_shape),
        Shape::Object(fields) => &fields[..],
        _ => &[],
    };
    let exact = fields.iter().find(|field| field.name == key);
    let similar = || {
        fields
            .iter()
            .find(|field| letters_and_digits(&field.name) == letters_and_digits(key))
    };
    if let Some(field) = exact.or_else(similar) {
        return (field.name.clone(), &field.shape);
    }
    // If the writer left out the colon or the space after it, the value is part of the key. That
    // value may be a secret, so it is cut off before a fault can quote the key.
    let shortened = key
        .split_once([':', '=', ' '])
        .map_or(key.to_owned(), |(start, _)| format!("{start}…"));
    (shortened, &Shape::Any)
}

fn letters_and_digits(name: &str) -> String {
    name.chars()
        .filter(|character| character.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}
