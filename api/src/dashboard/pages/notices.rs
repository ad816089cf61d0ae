//! Links each notice to the page that tells more.

use serde::Serialize;
use trunkline_service::overview::attention::{About, Notice};

#[derive(Serialize)]
pub struct LinkedNotice<'a> {
    #[serde(flatten)]
    notice: &'a Notice,
    link: String,
}

pub fn with_links(notices: &[Notice]) -> Vec<LinkedNotice<'_>> {
    notices
        .iter()
        .map(|notice| LinkedNotice {
            notice,
            link: page_of(&notice.about),
        })
        .collect()
}

fn page_of(about: &About) -> String {
    match about {
        About::Workers => "/ui/workers".to_owned(),
        About::Clusters => "/ui/clusters".to_owned(),
        About::Cluster(id) => format!("/ui/clusters/{id}"),
        About::DevicesOf(cluster) => format!("/ui/clusters/{cluster}#devices"),
        About::Resource(id) => format!("/ui/resources/{id}"),
        About::PendingTickets => "/ui/resources?kind=ticket&status=pending".to_owned(),
    }
}
