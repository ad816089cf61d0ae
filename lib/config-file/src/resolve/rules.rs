//! Checks the resolved resources by the domain's rules, and against each other.

use trunkline_domain::{
    Fault, Faults, Reason,
    id::ResourceId,
    paths,
    resource::{Change, Footprint, Resource, RuleContext},
};

use super::{
    field_names::{file_field, with_file_fields},
    resolver::Resolver,
};
use crate::clashes::clashes;

impl Resolver<'_> {
    pub(super) fn check_rules(&mut self) {
        let estate = &self.wanted.estate;
        let mut faults = Vec::new();
        for resource in estate.resources.values() {
            let id = &resource.id;
            faults.extend(
                self.faults_on_create(resource)
                    .map(|fault| (id.clone(), fault)),
            );
        }
        for (trunk, refusal) in paths::diversity_breaches(self.inventory, estate.resources.values())
        {
            for fault in refusal.faults {
                faults.push((trunk.id.clone(), fault));
            }
        }
        let clashes = clashes(estate.resources.values(), estate, self.inventory);
        for (id, fault) in faults {
            self.add_fault(&id, &fault.field, &fault.description);
        }
        for clash in clashes {
            self.add_fault(&clash.resource, &clash.field, &clash.description);
        }
    }

    /// Returns the faults for which the API would refuse to create the resource.
    fn faults_on_create(&self, resource: &Resource) -> impl Iterator<Item = Fault> {
        let resources = &self.wanted.estate.resources;
        let parents = Footprint::of(Some(resource)).parents.into_keys();
        let related = parents
            .filter_map(|parent| Some((parent.id.clone(), resources.get(&parent.id)?.clone())));
        let world = RuleContext {
            inventory: self.inventory,
            related: &related.collect(),
        };
        let change = Change::Create {
            after: Box::new(resource.clone()),
        };
        let mut faults = Faults::default();
        world.check(&change, &mut faults);

        // The API lets a connection keep prefixes that a new connection could not have, and refuses
        // any new such prefix by itself. So those faults are left to the API, if there is one.
        let connection = resource.spec.connection().filter(|_| self.context.has_api);
        let mut left_to_api = Vec::new();
        if let Some(connection) = connection {
            let prefixes = connection.tenants_public_prefixes().into_iter();
            let unownable = prefixes.map(|(_, prefix)| prefix.require_ownable());
            let routes = connection.static_routes().iter();
            let link_local = routes.map(|route| route.require_not_link_local());
            let refused = unownable.chain(link_local).filter_map(Result::err);
            left_to_api.extend(refused.map(|invalid| invalid.description));
        }
        faults
            .into_iter()
            .filter(move |fault| !left_to_api.contains(&fault.description))
    }

    /// Records a fault that is worded for the API, with the file's names for fields and resources.
    fn add_fault(&mut self, id: &ResourceId, api_field: &str, description: &str) {
        let field = format!("{}.{}", self.document_paths[id], file_field(api_field));
        let description = with_file_fields(self.wanted.estate.with_names(description));
        self.faults.add(field, Reason::InvalidValue, description);
    }
}
