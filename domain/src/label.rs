//! The names, descriptions and labels that people put on resources. None of them reaches a device.

use std::collections::BTreeMap;

use crate::{Faults, Invalid, Reason, quoted, text::checked_text};

checked_text!(
    /// A resource's name. It is either empty, or unique among the folder's resources of that kind.
    #[derive(Default)]
    Name,
    check_name
);
checked_text!(
    #[derive(Default)]
    Description,
    check_description
);

impl Name {
    /// Reads a field in which the empty text means that there is no name.
    pub fn optional(field: &str, text: &str, faults: &mut Faults) -> Option<Self> {
        let name: Self = faults.parse(field, text)?;
        (!name.as_str().is_empty()).then_some(name)
    }
}

impl Description {
    /// Parses a text that a letter prints. A line break in it could pass for a line of the letter.
    pub fn one_line(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if text.contains(|c: char| c.is_control() || ['\u{2028}', '\u{2029}'].contains(&c)) {
            let advice = "This has a line break or a control character. Write it on one line.";
            return Err(Invalid::new(Reason::InvalidValue, advice));
        }
        text.parse()
    }
}

pub type Labels = BTreeMap<String, String>;

pub fn check_labels(field: &str, labels: &Labels, faults: &mut Faults) {
    if labels.len() > 64 {
        faults.add(
            field,
            Reason::TooLarge,
            format!("There are {} labels. Use at most 64.", labels.len()),
        );
    }
    let is_allowed = |text: &str| {
        text.len() <= 63
            && text
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_./@".contains(c))
    };
    let alphabet = "up to 63 lower-case letters, digits and any of \"-_./@\"";
    for (key, value) in labels {
        let field = format!("{field}[{}]", quoted(key));
        if !is_allowed(key) || !key.starts_with(|c: char| c.is_ascii_lowercase()) {
            faults.add(
                field,
                Reason::InvalidValue,
                format!("As the key, use {alphabet}, with a letter first."),
            );
        } else if !is_allowed(value) {
            faults.add(
                field,
                Reason::InvalidValue,
                format!("{} is not a label value. Use {alphabet}.", quoted(value)),
            );
        }
    }
}

fn check_name(text: &str) -> Result<(), Invalid> {
    let is_valid = text.len() <= 63
        && text.chars().next().is_none_or(|c| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if is_valid {
        return Ok(());
    }
    let advice =
        "Start with a letter, go on with letters, digits, - and _, and stop at 63 characters.";
    Err(Invalid::new(
        Reason::InvalidValue,
        format!("{} is not a name. {advice}", quoted(text)),
    ))
}

fn check_description(text: &str) -> Result<(), Invalid> {
    match text.chars().count() {
        ..=256 => Ok(()),
        length => Err(Invalid::new(
            Reason::TooLarge,
            format!("This has {length} characters. Use at most 256."),
        )),
    }
}
