//! Indexes a document's entries by name. A file can have tens of thousands of references, so none
//! of them may search all the entries.

use std::collections::BTreeMap;

use trunkline_domain::{id::ResourceId, resource::Kind};

/// The ids of the names that differ only in their letter case.
type Spellings = BTreeMap<String, ResourceId>;

/// The entries' ids, by kind and by `ORGANIZATION/FOLDER/NAME` in lower case.
#[derive(Default)]
pub struct Names(BTreeMap<(Kind, String), Spellings>);

impl Names {
    pub fn insert(&mut self, kind: Kind, full_name: String, id: ResourceId) {
        let key = (kind, full_name.to_ascii_lowercase());
        self.0.entry(key).or_default().insert(full_name, id);
    }

    /// Returns the entry of exactly this name, or else the only one that has it in another case.
    pub fn find(&self, kind: Kind, full_name: &str) -> Option<&ResourceId> {
        let spellings = self.0.get(&(kind, full_name.to_ascii_lowercase()))?;
        if spellings.len() == 1 {
            return spellings.values().next();
        }
        spellings.get(full_name)
    }

    /// Returns the `FOLDER/NAME` of each of an organization's entries of one kind.
    pub fn in_organization(&self, kind: Kind, organization: &str) -> Vec<&str> {
        let prefix = format!("{organization}/");
        let lower_prefix = prefix.to_ascii_lowercase();
        self.0
            .range((kind, lower_prefix.clone())..)
            .take_while(|((other_kind, name), _)| {
                *other_kind == kind && name.starts_with(&lower_prefix)
            })
            .flat_map(|(_, spellings)| spellings.keys())
            .filter_map(|full_name| full_name.strip_prefix(&prefix))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::estate::placeholder_id;

    fn trunks(full_names: &[&str]) -> Names {
        let mut names = Names::default();
        for (number, full_name) in full_names.iter().enumerate() {
            names.insert(Kind::Trunk, full_name.to_string(), placeholder_id(number));
        }
        names
    }

    #[test]
    fn another_letter_case_is_found_only_if_one_name_fits() {
        let names = trunks(&["a/b/only", "a/b/twin", "a/b/Twin"]);
        let find = |full_name| names.find(Kind::Trunk, full_name).cloned();
        assert_eq!(find("a/b/ONLY"), Some(placeholder_id(0)));
        assert_eq!(find("a/b/twin"), Some(placeholder_id(1)));
        assert_eq!(find("a/b/Twin"), Some(placeholder_id(2)));
        assert_eq!(find("a/b/TWIN"), None);
        assert_eq!(names.find(Kind::Network, "a/b/only"), None);
    }

    #[test]
    fn an_organization_lists_none_of_its_neighbours_names() {
        let mut names = trunks(&["a/x/1", "b/x/2", "b/y/3", "B/x/4", "b-2/x/5", "bb/x/6"]);
        names.insert(Kind::Network, "b/x/7".to_owned(), placeholder_id(7));
        assert_eq!(names.in_organization(Kind::Trunk, "b"), ["x/2", "y/3"]);
        assert_eq!(names.in_organization(Kind::Network, "b"), ["x/7"]);
    }
}
