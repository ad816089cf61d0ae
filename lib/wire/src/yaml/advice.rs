//! Says why a document did not parse, in the writer's terms and not in the parser's.

use super::{MAX_VALUES, Place, lines, spelling::starts_with_pasted_bullet};

pub fn describe(error: &serde_saphyr::Error, text: &str, place: Place) -> String {
    // An error within an alias keeps only the text of its cause.
    let details = error.to_string();
    if details.contains("budget breached") || details.contains("limit exceeded") {
        return format!(
            "The document is over a limit: {MAX_VALUES} keys and values, which is about 50,000 connections, \
             and 64 levels. Its aliases may not make it many times larger. Split it, or write less with aliases."
        );
    }
    let line = lines(text).nth(place.line.saturating_sub(1));
    if let Some(field) = line.and_then(field_with_bare_brackets) {
        return format!(
            "Line {}: `{field}` has square brackets, which YAML reads as a list here. Put the value in \
             quotes, as in \"port[1-24]\".",
            place.line
        );
    }
    let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    format!(
        "This cannot be read as YAML or JSON: {cause}. {}",
        how_to_mend(text)
    )
}

/// Returns the name of the line's first field whose value has a bracket within an unquoted word. The
/// value itself may be a secret.
fn field_with_bare_brackets(line: &str) -> Option<&str> {
    let mut field = None;
    for unquoted in line.split(['"', '\'']).step_by(2) {
        for word in unquoted.split([' ', ',', '{']) {
            let word = word.trim_start_matches('[');
            let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
            field = word.strip_suffix(':').filter(is_name).or(field);
            if word.contains('[') {
                return field;
            }
        }
    }
    None
}

/// A pasted character looks right to the writer, and may trip the parser only on a later line, so the
/// advice names the character's own line.
fn how_to_mend(text: &str) -> String {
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
