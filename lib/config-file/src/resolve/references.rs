//! Finds the entry, or the part of the inventory, that a name refers to. A name may be written in
//! another letter case, as long as only one candidate fits.

use std::str::FromStr;

use trunkline_domain::{Invalid, Reason, id::ResourceId, nearest, quoted, resource::Kind};
use trunkline_wire::yaml::tidy;

use super::resolver::{Entry, Resolver};
use crate::estate::noun;

impl Resolver<'_> {
    /// Returns the id of the entry that `text` names. If there is none, this records a fault.
    pub(super) fn reference(
        &mut self,
        entry: &Entry,
        key: &str,
        kind: Kind,
        text: &str,
    ) -> Option<ResourceId> {
        let full_name = self.full_name(entry, text);
        if let Some(id) = self.names.find(kind, &full_name) {
            return Some(id.clone());
        }
        let describe = || {
            let organization = &self.wanted.estate.folders[&entry.folder].organization;
            let (_, typed) = full_name.split_once('/').unwrap_or_default();
            let advice = match nearest(typed, self.names.in_organization(kind, organization)) {
                Some(candidate) => format!("Did you mean {candidate}?"),
                None => "Add it to this organization.".to_owned(),
            };
            format!(
                "There is no {} {}. {advice}",
                noun(kind),
                quoted(&full_name)
            )
        };
        self.faults
            .add_with(entry.field(key), Reason::UnknownReference, describe);
        None
    }

    /// Expands `NAME` or `FOLDER/NAME`, as written in `entry`, to `ORGANIZATION/FOLDER/NAME`.
    pub(super) fn full_name(&self, entry: &Entry, text: &str) -> String {
        let folder = &self.wanted.estate.folders[&entry.folder];
        let text = tidy(text);
        if text.contains('/') {
            format!("{}/{text}", folder.organization)
        } else {
            format!("{folder}/{text}")
        }
    }
}

/// Parses a name in the spelling that `known` has for it. A name that matches none, or several, is
/// parsed as it was written.
pub fn parse_in_known_case<'a, T: FromStr<Err = Invalid>>(
    text: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<T, Invalid> {
    let exact = known.clone().find(|name| *name == text);
    exact
        .or_else(|| only_item(known.filter(|name| name.eq_ignore_ascii_case(text))))
        .unwrap_or(text)
        .parse()
}

/// Returns `None` unless there is exactly one item.
fn only_item<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
