//! Names a resource that a page links to.

use serde::Serialize;
use trunkline_domain::{id::ResourceId, resource::Resource};

#[derive(Clone, Serialize)]
pub struct NamedResource {
    pub id: ResourceId,
    pub name: String,
}

impl From<&Resource> for NamedResource {
    fn from(resource: &Resource) -> Self {
        Self {
            id: resource.id.clone(),
            name: resource.name.to_string(),
        }
    }
}
