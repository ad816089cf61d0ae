//! Reads a YAML or JSON document into a tree. The expected shape decides the type of each scalar,
//! so that a name such as `no` or `007` stays text.

mod places;
mod spelling;
#[cfg(test)]
mod tests;
mod visitor;

pub use places::{Place, Places};
use serde::de::DeserializeSeed;
use serde_json::Value;
use spelling::starts_with_pasted_bullet;
pub use spelling::tidy;
use trunkline_domain::{Reason, Refusal, shape::Shape};
use visitor::Expected;

/// Says why a document could not be parsed, and where.
#[derive(Debug)]
pub struct ParseError {
    pub place: Place,
    pub description: String,
}

/// Parses a request's body. Returns the tree, for `Shape::conform` to check, and whether the
/// document is known to be complete.
pub fn parse(bytes: &[u8], shape: &Shape) -> Result<(Value, bool), Refusal> {
    let refuse =
        |error: ParseError| Refusal::field("body", Reason::MalformedBody, error.description);
    let text = decode_document(bytes).map_err(refuse)?;
    let tree = parse_tree(&text, shape).map_err(refuse)?;
    Ok((tree, is_complete(&text)))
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
        max_nodes: 1_000_000,
        max_events: 2_000_000,
        max_merge_keys: 50_000,
        enforce_alias_anchor_ratio: false,
    };
    // A snippet of the document in an error could quote a secret.
    let mut options = serde_saphyr::options! { with_snippet: false, budget: budget };
    options.alias_limits.max_total_replayed_events = (20_000 + text.len()).min(250_000);
    let tree = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        Expected(shape).deserialize(yaml)
    });
    tree.map_err(|error| {
        let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let advice = advice(text);
        let place = error.location().map(|location| Place {
            line: location.line() as usize,
            column: location.column() as usize,
        });
        ParseError {
            place: place.unwrap_or(Place::START),
            description: format!("This cannot be read as YAML or JSON: {cause}. {advice}"),
        }
    })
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

/// Says how to mend a document that did not parse. A pasted character looks right to the writer,
/// and may trip the parser only on a later line, so the advice names the character's own line.
fn advice(text: &str) -> String {
    if let Some(index) = lines(text).position(|line| line.contains('\u{a0}')) {
        format!("Line {} has a no-break space; use a plain one.", index + 1)
    } else if let Some(index) = lines(text).position(starts_with_pasted_bullet) {
        format!(
            "Line {} starts with a typographic dash; use a plain hyphen (-).",
            index + 1
        )
    } else {
        "Mend that line.".to_owned()
    }
}

/// Whether a line holds at most a comment.
fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim().starts_with('#')
}
