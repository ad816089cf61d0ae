//! Reads a list request's page token and filter, and builds the reply's page.

use std::collections::BTreeMap;

use trunkline_domain::{Faults, Reason, Refusal, label::Labels, listed, quoted, shape::camel_case};
use trunkline_entities::db::page::{Page, PageRequest};
use trunkline_wire::query::{List, OptionalPaging, PageOf, Paging};

use crate::Result;

/// Among the fields that may be filtered on, this one stands for a term for each label.
pub const ANY_LABEL: &str = "labels.KEY";
const LABEL_PREFIX: &str = "labels.";

/// The terms of a `filter` parameter.
pub struct Filter(BTreeMap<String, String>);

pub fn page_request(paging: &Paging) -> Result<PageRequest> {
    let mut faults = Faults::default();
    let page = read_page(paging, &mut faults);
    Ok(faults.finish(Some(page))?)
}

/// Reads the paging of a list that comes whole unless the request has a `pageSize`.
pub fn optional_page_request(paging: &OptionalPaging) -> Result<PageRequest> {
    let mut request = page_request(&Paging {
        page_size: paging.page_size,
        page_token: paging.page_token.clone(),
    })?;
    if paging.page_size == 0 {
        request.size = PageRequest::ALL.size;
    }
    Ok(request)
}

fn read_page(paging: &Paging, faults: &mut Faults) -> PageRequest {
    if !(0..=1000).contains(&paging.page_size) {
        faults.add(
            "pageSize",
            Reason::OutOfRange,
            format!("{} is out of range. Use 1 to 1000.", paging.page_size),
        );
    }
    let after = paging
        .page_token
        .strip_prefix('p')
        .and_then(|seq| i64::from_str_radix(seq, 16).ok());
    if after.is_none() && !paging.page_token.is_empty() {
        let description = "This is not a page token. Use the nextPageToken of the page before.";
        faults.add("pageToken", Reason::InvalidValue, description);
    }
    PageRequest {
        size: if paging.page_size == 0 {
            100
        } else {
            paging.page_size.unsigned_abs()
        },
        after,
    }
}

/// Cuts the requested page out of a list that is in memory.
pub fn page_of<T>(items: impl Iterator<Item = T>, request: PageRequest) -> Page<T> {
    let start = request.after.unwrap_or(0).max(0);
    let mut items = items.skip(start as usize);
    let page: Vec<_> = items.by_ref().take(request.size as usize).collect();
    let next = items.next().map(|_| start + page.len() as i64);
    Page::new(page, next)
}

/// Converts a page to a list message, with the token of the next page.
pub fn list_of<T, L: List>(page: Page<T>, show: impl FnMut(T) -> L::Item) -> L {
    let next_page_token = next_page_token(&page);
    L::new(page.items.into_iter().map(show).collect(), next_page_token)
}

/// Cuts a reply that was computed whole down to the requested page. `list` picks the reply's list,
/// whose order must be the same for each request. The reply's other fields are on every page.
pub fn cut_to_page<Reply, Item>(
    mut reply: Reply,
    list: fn(&mut Reply) -> &mut Vec<Item>,
    paging: &OptionalPaging,
) -> Result<PageOf<Reply>> {
    let request = optional_page_request(paging)?;
    let page = page_of(std::mem::take(list(&mut reply)).into_iter(), request);
    let next_page_token = next_page_token(&page);
    *list(&mut reply) = page.items;
    Ok(PageOf {
        reply,
        next_page_token,
    })
}

fn next_page_token<T>(page: &Page<T>) -> String {
    page.next.map(|seq| format!("p{seq:x}")).unwrap_or_default()
}

impl Filter {
    /// Parses a filter and the paging parameters together, so that one reply has the faults of
    /// both. `fields` names the fields that may be filtered on.
    pub fn with_page(text: &str, fields: &[&str], paging: &Paging) -> Result<(Self, PageRequest)> {
        let mut terms = BTreeMap::new();
        let mut faults = Faults::default();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let term = next_term(rest).filter(|term| {
                let field = if term.field.starts_with(LABEL_PREFIX) {
                    ANY_LABEL
                } else {
                    &term.field
                };
                fields.contains(&field) && !terms.contains_key(&term.field)
            });
            let Some(term) = term else {
                let advice = format!(
                    "Write field=\"value\", joined by AND, with each of these at most once: {}.",
                    listed(fields)
                );
                faults.add(
                    "filter",
                    Reason::InvalidValue,
                    format!("{} is not understood. {advice}", quoted(rest)),
                );
                break;
            };
            terms.insert(term.field, term.value.to_owned());
            rest = term.rest;
        }
        let page = read_page(paging, &mut faults);
        Ok(faults.finish(Some((Self(terms), page)))?)
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.0.get(field).map(String::as_str)
    }

    /// Returns the labels that the terms ask for.
    pub fn labels(&self) -> Labels {
        let label = |(field, value): (&String, &String)| {
            Some((field.strip_prefix(LABEL_PREFIX)?.to_owned(), value.clone()))
        };
        self.0.iter().filter_map(label).collect()
    }

    /// Parses a term's value. Returns `None` if the filter has no term for this field.
    pub fn value<T: std::str::FromStr<Err: std::fmt::Display>>(
        &self,
        field: &str,
    ) -> Result<Option<T>> {
        let refuse = |error| {
            Refusal::field("filter", Reason::InvalidValue, format!("{field}: {error}")).into()
        };
        self.text(field).map(str::parse).transpose().map_err(refuse)
    }
}

struct Term<'a> {
    field: String,
    value: &'a str,
    /// The text of the terms that follow.
    rest: &'a str,
}

/// Parses the first term of a filter. Returns `None` if that term is malformed.
fn next_term(text: &str) -> Option<Term<'_>> {
    let (field, rest) = text.split_once('=')?;
    let rest = rest.trim_start();
    let (value, rest) = match rest.chars().next()? {
        quote @ ('"' | '\'') => rest[1..].split_once(quote)?,
        _ => rest.split_once(' ').unwrap_or((rest, "")),
    };
    let rest = match rest.trim_start() {
        "" => "",
        more => more
            .strip_prefix("AND ")
            .or(more.strip_prefix("and "))?
            .trim_start(),
    };
    // A label's key keeps its underscores, because it is the tenant's text and not a field's name.
    let field = match field.trim() {
        label if label.starts_with(LABEL_PREFIX) => label.to_owned(),
        field => camel_case(field),
    };
    Some(Term { field, value, rest })
}
