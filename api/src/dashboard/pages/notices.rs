//! Links each notice to the page that tells more.

use serde::Serialize;
use trunkline_service::overview::attention::{Notice, NoticeSubject};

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

fn page_of(about: &NoticeSubject) -> String {
    match about {
        NoticeSubject::Workers => "/ui/workers".to_owned(),
        NoticeSubject::Clusters => "/ui/clusters".to_owned(),
        NoticeSubject::Cluster(id) => format!("/ui/clusters/{id}"),
        NoticeSubject::DevicesOf(cluster) => format!("/ui/clusters/{cluster}#devices"),
        NoticeSubject::Resource(id) => format!("/ui/resources/{id}"),
        NoticeSubject::Resources => "/ui/resources".to_owned(),
        NoticeSubject::PendingTickets => "/ui/resources?kind=ticket&status=pending".to_owned(),
    }
}
