//! Holds the fields of a query or of a posted form.

use poem::{Request, http::Uri};
use trunkline_service::Result;
use trunkline_wire::query::Paging;

use crate::http;

#[derive(Clone, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    /// Parses URL-encoded fields. It turns CRLF into LF, because a browser sends each line break as
    /// CRLF, and replaces NUL, which Postgres refuses.
    pub fn parse(encoded: &[u8]) -> Self {
        let pairs: Vec<(String, String)> =
            serde_urlencoded::from_bytes(encoded).unwrap_or_default();
        let clean = |(name, text): (_, String)| {
            (name, text.replace("\r\n", "\n").replace('\0', "\u{fffd}"))
        };
        Self(pairs.into_iter().map(clean).collect())
    }

    pub fn of_query(uri: &Uri) -> Self {
        Self::parse(uri.query().unwrap_or_default().as_bytes())
    }

    pub async fn posted(request: &mut Request) -> Result<Self> {
        let body = http::read_body(request.take_body(), http::MAX_BODY_BYTES).await;
        Ok(Self::parse(&body.map_err(|error| error.0)?))
    }

    /// Returns a field's first value, or an empty string if it was not sent.
    pub fn get(&self, name: &str) -> &str {
        self.0
            .iter()
            .find(|(key, _)| key == name)
            .map_or("", |(_, text)| text)
    }

    /// Returns what was typed into a filter, trimmed, or `None` if that is blank.
    pub fn term(&self, name: &str) -> Option<&str> {
        Some(self.get(name).trim()).filter(|text| !text.is_empty())
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        self.0
            .iter()
            .filter(|(key, _)| key == name)
            .map(|(_, text)| text.as_str())
            .collect()
    }

    /// Replaces a field's values with this one.
    pub fn set(&mut self, name: &str, text: impl Into<String>) {
        self.remove(name);
        self.0.push((name.to_owned(), text.into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| key != name);
    }

    /// Returns the fields in the form that `parse` reads.
    pub fn encode(&self) -> String {
        query(&self.0)
    }

    /// Returns the position after which a list continues.
    pub fn after(&self) -> Option<i64> {
        self.get("after").parse().ok()
    }

    /// Returns the same query for the page that begins after this position, or `None` if there is
    /// no next page.
    pub fn next_page_link(&self, after: Option<impl ToString>) -> Option<String> {
        let after = ("after".to_owned(), after?.to_string());
        let pairs: Vec<_> = self
            .0
            .iter()
            .filter(|(name, _)| name != "after")
            .chain([&after])
            .collect();
        Some(format!("?{}", query(&pairs)))
    }

    /// Returns the page of one of the API's lists that this query asks for.
    pub fn paging(&self) -> Paging {
        Paging {
            page_size: 100,
            page_token: self.get("after").to_owned(),
        }
    }

    /// Does what `next_page_link` does, for the token in one of the API's replies.
    pub fn link_to_page(&self, token: &str) -> Option<String> {
        self.next_page_link(Some(token).filter(|token| !token.is_empty()))
    }

    pub fn to_json(&self) -> serde_json::Value {
        self.0.iter().cloned().collect()
    }
}

pub fn query(pairs: &[impl serde::Serialize]) -> String {
    serde_urlencoded::to_string(pairs).unwrap_or_default()
}
