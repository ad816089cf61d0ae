//! Parses the values and lists of an entry, and records a fault for each one that is wrong.

use trunkline_domain::{Invalid, Reason, config::MAX_PREFIXES, net::Prefix, quoted};
use trunkline_wire::yaml::tidy;

use super::resolver::{Entry, Resolver};

impl Resolver<'_> {
    /// Returns `None` if the value is absent or faulty.
    pub(super) fn parse_value<T>(
        &mut self,
        entry: &Entry,
        key: &str,
        text: &Option<String>,
        parse: impl Fn(&str) -> Result<T, Invalid>,
    ) -> Option<T> {
        let parsed = parse(&tidy(text.as_ref()?));
        self.faults.check(&entry.field(key), parsed)
    }

    /// Parses a list of at most `max_len` distinct values. The result leaves out the faulty ones.
    pub(super) fn parse_list<T: PartialEq>(
        &mut self,
        entry: &Entry,
        key: &str,
        texts: &[String],
        max_len: usize,
        parse: impl Fn(&str) -> Result<T, Invalid>,
    ) -> Vec<T> {
        if texts.len() > max_len {
            self.faults.add(
                entry.field(key),
                Reason::TooLarge,
                format!("There are {}. Use at most {max_len}.", texts.len()),
            );
        }
        let mut values = Vec::new();
        for (index, text) in texts.iter().enumerate().take(max_len) {
            let field = format!("{}[{index}]", entry.field(key));
            match self.faults.check(&field, parse(&tidy(text))) {
                Some(value) if values.contains(&value) => self.faults.add(
                    field,
                    Reason::Duplicate,
                    format!("{} is listed already. List it once.", quoted(text)),
                ),
                value => values.extend(value),
            }
        }
        values
    }

    pub(super) fn parse_prefixes(
        &mut self,
        entry: &Entry,
        key: &str,
        texts: &[String],
        parse: fn(&str) -> Result<Prefix, Invalid>,
    ) -> Vec<Prefix> {
        self.parse_list(entry, key, texts, MAX_PREFIXES as usize, parse)
    }
}
