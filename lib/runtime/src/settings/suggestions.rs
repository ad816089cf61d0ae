//! Decides which known command, flag or setting may be suggested for a mistyped one.

use clap::error::{ContextKind, ContextValue};

/// Whether `typed` is `known` with a slip or two, or one of the two is a part of the other.
pub fn resembles(typed: &str, known: &str) -> bool {
    let typed = typed.trim_start_matches('-').to_lowercase();
    let known = known.trim_start_matches('-').to_lowercase();
    let shorter_length = typed.len().min(known.len());
    let allowed_slips = (shorter_length / 3).min(2);
    let is_part = known.starts_with(&typed)
        || typed.starts_with(&known)
        || known.split('-').any(|word| word == typed)
        || typed.split('-').any(|word| word == known);
    strsim::osa_distance(&typed, &known) <= allowed_slips || shorter_length >= 3 && is_part
}

/// Removes the suggestions that only share some letters with what was typed. clap would offer
/// `move` and `resume` to someone who typed `remove`.
pub fn without_unrelated(mut error: clap::Error) -> clap::Error {
    let contexts = [
        (
            ContextKind::InvalidSubcommand,
            ContextKind::SuggestedSubcommand,
        ),
        (ContextKind::InvalidArg, ContextKind::SuggestedArg),
        (ContextKind::InvalidValue, ContextKind::SuggestedValue),
    ];
    for (mistake, suggestion) in contexts {
        let Some(typed) = error.get(mistake).map(ToString::to_string) else {
            continue;
        };
        let mut names = match error.remove(suggestion) {
            Some(ContextValue::String(name)) => vec![name],
            Some(ContextValue::Strings(names)) => names,
            _ => continue,
        };
        names.retain(|name| resembles(&typed, name));
        if !names.is_empty() {
            error.insert(suggestion, ContextValue::Strings(names));
        }
    }
    error
}
