//! Describes what needs a person's attention, and finds it among a tenant's links and tickets.

use serde::Serialize;
use trunkline_domain::{
    Time, access::Permission, id::FolderId, link_status::LinkStatus, listed, resource::Resource,
};
use trunkline_entities::reports::overview;

use super::links;
use crate::{Context, Result};

/// How many links get a notice of their own.
const MAX_LINK_NOTICES: usize = 10;

/// Where a person can learn more about a notice.
pub enum NoticeSubject {
    Workers,
    Clusters,
    Cluster(String),
    DevicesOf(String),
    Resource(String),
    Resources,
    PendingTickets,
}

#[derive(Serialize)]
pub struct Notice {
    /// True if orders or traffic have stopped.
    pub(super) grave: bool,
    title: &'static str,
    text: String,
    #[serde(skip)]
    pub about: NoticeSubject,
    since: Option<Time>,
}

impl Notice {
    pub(super) fn warning(
        title: &'static str,
        text: impl Into<String>,
        about: NoticeSubject,
    ) -> Self {
        Self {
            grave: false,
            title,
            text: text.into(),
            about,
            since: None,
        }
    }

    pub(super) fn grave(
        title: &'static str,
        text: impl Into<String>,
        about: NoticeSubject,
    ) -> Self {
        Self {
            grave: true,
            ..Self::warning(title, text, about)
        }
    }

    pub(super) fn since(self, since: Option<Time>) -> Self {
        Self { since, ..self }
    }
}

/// Returns the notices about a tenant's links that are not up, and tells support how many tickets
/// wait. `folders` is `None` for staff, who get no notices about links.
pub(super) async fn of_tenants(
    context: &Context,
    folders: Option<&[FolderId]>,
) -> Result<Vec<Notice>> {
    let mut notices = Vec::new();
    match folders {
        Some([]) => {
            let text = "This token may see no folder, so the dashboard knows nothing of any link. \
                        Ask your admin for a role.";
            notices.push(Notice::warning("No access", text, NoticeSubject::Resources));
        }
        Some(folders) => notices.extend(of_links(context, folders).await?),
        None => {}
    }
    if context.caller.may_somewhere(Permission::Provision)
        && let (count @ 1.., since) = overview::pending_tickets(context.db(), folders).await?
    {
        let tickets_wait = if count == 1 {
            "ticket waits"
        } else {
            "tickets wait"
        };
        let text = format!("{count} {tickets_wait} for an answer.");
        notices.push(Notice::warning("Tickets", text, NoticeSubject::PendingTickets).since(since));
    }
    Ok(notices)
}

async fn of_links(context: &Context, folders: &[FolderId]) -> Result<Vec<Notice>> {
    let not_up = links::not_up(context, folders).await?;
    let (unread, known): (Vec<_>, Vec<_>) = not_up
        .links
        .iter()
        .partition(|(_, status)| *status == LinkStatus::NoReading);
    let mut notices: Vec<_> = known
        .into_iter()
        .filter_map(|(link, status)| of_link(link, *status))
        .collect();
    notices.sort_by_key(|notice| !notice.grave);
    let is_cut = not_up.is_cut || notices.len() > MAX_LINK_NOTICES;
    notices.truncate(MAX_LINK_NOTICES);
    if !unread.is_empty() {
        let names = listed(unread.iter().map(|(link, _)| label(link)));
        let text = format!("There is no recent reading of {names}. Tell support if this lasts.");
        notices.push(Notice::warning(
            "State unknown",
            text,
            NoticeSubject::Resources,
        ));
    }
    if is_cut {
        let text = "This list is cut short. Resources shows the state of every link.";
        notices.push(Notice::warning(
            "More links",
            text,
            NoticeSubject::Resources,
        ));
    }
    Ok(notices)
}

fn of_link(link: &Resource, status: LinkStatus) -> Option<Notice> {
    let name = label(link);
    let about = NoticeSubject::Resource(link.id.to_string());
    Some(match status {
        LinkStatus::Up | LinkStatus::NoReading => return None,
        LinkStatus::Down => {
            Notice::grave("Link down", format!("{name} carries no traffic."), about)
        }
        LinkStatus::Suspended => {
            let text =
                format!("{name} carries no traffic, because staff have suspended the trunk.");
            Notice::grave("Suspended", text, about)
        }
        LinkStatus::FailoverTest => {
            let text = format!("A failover test has shut the BGP session of {name}.");
            Notice::warning("Failover test", text, about)
        }
        LinkStatus::DeviceOutOfService => {
            let text = format!("A device that carries {name} is out of service.");
            Notice::warning("Device out of service", text, about)
        }
    })
}

fn label(resource: &Resource) -> &str {
    match resource.name.as_str() {
        "" => resource.id.as_str(),
        name => name,
    }
}
