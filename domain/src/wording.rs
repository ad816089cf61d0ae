//! Helpers for wording messages: quoting input, listing items and suggesting a spelling.

use std::fmt::Display;

/// Prepares a user's text for a message: quotes it, escapes it, and truncates it if it is long.
pub fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 70;
    let shown: String = text.chars().take(MAX_CHARS).collect();
    format!(
        "{shown:?}{}",
        if shown.len() < text.len() { "…" } else { "" }
    )
}

/// Joins the items as "a, b, c", and only counts those past the twentieth. No items give "none".
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const MAX_ITEMS: usize = 20;
    let mut items = items.into_iter();
    let shown: Vec<_> = items
        .by_ref()
        .take(MAX_ITEMS)
        .map(|item| item.to_string())
        .collect();
    if shown.is_empty() {
        return "none".to_owned();
    }
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Returns the known name that was probably meant by a mistyped one, or `None` if no known name
/// resembles it.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = normalize(typed);
    let similarity = |name: &str| strsim::jaro_winkler(&typed, &normalize(name));
    known
        .into_iter()
        .filter(|name| resembles(last_part(&typed), last_part(&normalize(name))))
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}

fn normalize(name: &str) -> String {
    let kept = name.chars().take(100).filter(|c| !matches!(c, '_' | '-'));
    kept.flat_map(char::to_lowercase).collect()
}

/// Drops a name's folder or family, as in `production/office` and `port.10GBASE-LR`. Unrelated
/// names share those, so they must not count as likeness.
fn last_part(name: &str) -> &str {
    name.rsplit(['/', '.']).next().unwrap_or(name)
}

/// Whether `typed` is `known` with a slip or two, is its start or its end, is an abbreviation of
/// it, or goes on after it.
fn resembles(typed: &str, known: &str) -> bool {
    let shorter_length = typed.len().min(known.len());
    let allowed_slips = (shorter_length / 3).min(2);
    let is_part = known.starts_with(typed) || known.ends_with(typed) || typed.starts_with(known);
    strsim::osa_distance(typed, known) <= allowed_slips
        || shorter_length >= 3 && (is_part || abbreviates(typed, known))
}

/// Whether `typed` has the first letter of `known`, and at least half of all its letters in order.
fn abbreviates(typed: &str, known: &str) -> bool {
    let mut known_letters = known.chars();
    typed.chars().next() == known.chars().next()
        && 2 * typed.len() >= known.len()
        && typed
            .chars()
            .all(|letter| known_letters.any(|known_letter| known_letter == letter))
}
