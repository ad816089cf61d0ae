//! Reads the query of a list of resources: its folder, its filter and its page.

use trunkline_domain::{Reason, Refusal, id::FolderId, listed, quoted, resource::Kind};
use trunkline_entities::{db::page::PageRequest, resources};
use trunkline_wire::query::Listing;

use crate::{
    Context, Result,
    paging::{ANY_LABEL, Filter},
    visible,
};

const POP: &str = "pointOfPresenceId";
const TRUNK: &str = "trunkConnectionId";

pub(crate) struct ResourceQuery {
    pub terms: Filter,
    pub page: PageRequest,
    /// The folders to list, or `None` for all of them.
    folders: Option<Vec<FolderId>>,
}

impl ResourceQuery {
    /// Refuses a term that this kind of resource has no value for.
    pub async fn read(context: &Context, kind: Kind, params: &Listing) -> Result<Self> {
        let own_fields: &[&str] = match kind {
            Kind::Trunk | Kind::Ticket => &[POP],
            Kind::PrivateConnection | Kind::PublicConnection => &[POP, TRUNK],
            Kind::RoutingInstance | Kind::Network | Kind::Subnet | Kind::Maintenance => &[],
        };
        let fields = [&["id", "name", "status", ANY_LABEL][..], own_fields].concat();
        let (terms, page) = Filter::with_page(&params.filter, &fields, &params.paging)?;
        if let Some(pop) = terms.text(POP) {
            require_known_pop(context, pop).await?;
        }
        Ok(Self {
            terms,
            page,
            folders: visible::folders(context, &params.folder_id).await?,
        })
    }

    /// Returns the filter for all terms except `name` and `status`, which mean something else for a
    /// ticket than for the other kinds.
    pub fn shared_filter(&self) -> resources::Filter<'_> {
        let ids = self.terms.text("id");
        resources::Filter {
            folders: self.folders.clone(),
            ids: ids.map(|ids| ids.split(',').map(str::trim).collect()),
            pop: self.terms.text(POP),
            trunk: self.terms.text(TRUNK),
            labels: self.terms.labels(),
            ..Default::default()
        }
    }
}

/// Refuses a mistyped PoP, whose empty list would read as if nothing were there.
async fn require_known_pop(context: &Context, id: &str) -> Result<()> {
    let inventory = context.require_inventory().await?;
    let known = || inventory.points_of_presence.iter().map(|pop| &pop.id);
    if known().any(|pop| pop.as_str() == id) {
        return Ok(());
    }
    let description = format!(
        "{POP}: {} is not a point of presence. Use one of: {}.",
        quoted(id),
        listed(known())
    );
    Err(Refusal::field("filter", Reason::UnknownReference, description).into())
}
