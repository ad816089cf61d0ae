//! Helpers for wording messages: quoting input, listing items and suggesting a spelling.

use std::fmt::Display;

/// A user's text inside a message: quoted, escaped and cut short.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 70;
    let head: String = text.chars().take(LONGEST).collect();
    format!("{head:?}{}", if head.len() < text.len() { "…" } else { "" })
}

/// "a, b, c", cut short when there are many.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 20;
    let mut items = items.into_iter();
    let shown: Vec<_> = items
        .by_ref()
        .take(MOST)
        .map(|item| item.to_string())
        .collect();
    match (shown.is_empty(), items.count()) {
        (true, _) => "none".to_owned(),
        (false, 0) => shown.join(", "),
        (false, more) => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The known name that a mistyped one most likely means.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| {
        name.chars()
            .take(100)
            .filter(|c| *c != '_')
            .collect::<String>()
            .to_lowercase()
    };
    let typed = plain(typed);
    let likeness = |name: &str| strsim::jaro_winkler(&typed, &plain(name));
    known
        .into_iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
