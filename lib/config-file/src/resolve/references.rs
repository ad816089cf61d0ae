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
        if let Some(id) = self.find(kind, &full_name) {
            return Some(id);
        }
        let folder = &self.wanted.estate.folders[&entry.folder];
        let organization_prefix = format!("{}/", folder.organization);
        let candidates = self
            .ids
            .keys()
            .filter(|(entry_kind, _)| *entry_kind == kind)
            .filter_map(|(_, name)| name.strip_prefix(&organization_prefix));
        let advice = match nearest(&full_name[organization_prefix.len()..], candidates) {
            Some(candidate) => format!("Did you mean {candidate}?"),
            None => "Add it to this organization.".to_owned(),
        };
        self.faults.add(
            entry.field(key),
            Reason::UnknownReference,
            format!(
                "There is no {} {}. {advice}",
                noun(kind),
                quoted(&full_name)
            ),
        );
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

    pub(super) fn find(&self, kind: Kind, full_name: &str) -> Option<ResourceId> {
        if let Some(id) = self.ids.get(&(kind, full_name.to_owned())) {
            return Some(id.clone());
        }
        let in_any_case = self.ids.iter().filter(|((entry_kind, name), _)| {
            *entry_kind == kind && name.eq_ignore_ascii_case(full_name)
        });
        only_item(in_any_case).map(|(_, id)| id.clone())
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
