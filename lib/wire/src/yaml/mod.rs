//! Reads a YAML or JSON document into a tree. The expected shape decides the type of each scalar,
//! so that a name such as `no` or `007` stays text.

mod advice;
mod places;
mod spelling;
#[cfg(test)]
mod tests;
mod visitor;

pub use places::{Place, Places};
use serde::de::DeserializeSeed;
use serde_json::Value;
pub use spelling::tidy;
use trunkline_domain::shape::Shape;
use visitor::Expected;

/// The most keys and values in a document.
const MAX_VALUES: usize = 1_000_000;

/// Says why a document could not be parsed, and where.
#[derive(Debug)]
pub struct ParseError {
    pub place: Place,
    pub description: String,
}

/// Decodes a document, and refuses one that holds nothing but comments.
pub fn decode_document(bytes: &[u8]) -> Result<String, ParseError> {
    let refuse = |description: String| ParseError {
        place: Place::START,
        description,
    };
    let text = crate::text::decode(bytes).map_err(|error| refuse(error.to_string()))?;
    if lines(&text).all(is_blank) {
        return Err(refuse(
            "The document is empty. Give the whole of it.".to_owned(),
        ));
    }
    Ok(text)
}

/// Parses a decoded document. The tree is not yet checked against `shape`.
pub fn parse_tree(text: &str, shape: &Shape) -> Result<Value, ParseError> {
    // Thousands of connections may share one anchor, so the ratio of aliases to anchors is not
    // limited. The limit on what aliases expand to stops an alias bomb instead.
    let budget = serde_saphyr::budget! {
        max_nodes: MAX_VALUES,
        max_events: 2 * MAX_VALUES,
        max_merge_keys: MAX_VALUES,
        max_aliases: MAX_VALUES,
        max_anchors: MAX_VALUES,
        enforce_alias_anchor_ratio: false,
    };
    // A snippet of the document in an error could quote a secret.
    let mut options = serde_saphyr::options! { with_snippet: false, budget: budget };
    options.alias_limits.max_total_replayed_events = (20_000 + text.len()).min(MAX_VALUES);
    let tree = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        Expected(shape).deserialize(yaml)
    });
    tree.map_err(|error| {
        let place = error.location().map(|location| Place {
            line: location.line() as usize,
            column: location.column() as usize,
        });
        let place = place.unwrap_or(Place::START);
        ParseError {
            place,
            description: advice::describe(&error, text, place),
        }
    })
}

/// Writes a value as YAML for people to edit.
pub fn to_text(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("JSON has nothing that YAML lacks")
}

/// Whether a document that parsed is known not to be cut off.
///
/// YAML that is cut at the end of any line is still valid YAML. Only JSON's last brace, or a last
/// line of `...`, shows that the end is there.
pub fn is_complete(text: &str) -> bool {
    let mut content = lines(text).filter(|line| !is_blank(line));
    let is_json = content
        .next()
        .is_some_and(|line| line.trim_start().starts_with('{'));
    is_json
        || content
            .next_back()
            .is_some_and(|line| line.starts_with("..."))
}

/// The lines as YAML counts them. Unlike `str::lines`, YAML also ends a line at a lone CR.
pub fn lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let text = text.strip_suffix('\r').unwrap_or(text);
    text.lines().flat_map(|line| line.split('\r'))
}

/// Whether a line holds at most a comment.
fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim().starts_with('#')
}
