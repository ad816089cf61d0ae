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

/// The known name that is most like a mistyped one, or `None` if `known` is empty.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let normalize = |name: &str| {
        name.chars()
            .take(100)
            .filter(|c| *c != '_')
            .collect::<String>()
            .to_lowercase()
    };
    let typed = normalize(typed);
    let similarity = |name: &str| strsim::jaro_winkler(&typed, &normalize(name));
    known
        .into_iter()
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}
