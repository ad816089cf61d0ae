//! Defines what the dashboard's handlers return, and turns it into an HTTP response.

use poem::{IntoResponse, Response, http::StatusCode};
use serde_json::{Value, json};
use trunkline_domain::Refusal;
use trunkline_service::{Error, Result};

use super::{
    templates::{self, Frame},
    visit::Visit,
};
use crate::http::status_of;

/// A template, and the values that it shows.
pub struct Page {
    template: &'static str,
    pub context: Value,
    status: StatusCode,
}

/// What a request to the dashboard results in.
pub enum Answer {
    Page(Page),
    Redirect(String),
    Other(Response),
}

impl Page {
    pub fn new(template: &'static str, context: Value) -> Self {
        Self {
            template,
            context,
            status: StatusCode::OK,
        }
    }

    /// Returns the page that shows an error.
    pub fn problem(error: Error) -> Self {
        let refusal = error.into_refusal();
        Self::new(
            "problem.html",
            json!({"message": refusal.message, "reason": refusal.reason}),
        )
        .refused(&refusal)
    }

    /// Gives the page the HTTP status of a refusal.
    pub fn refused(self, refusal: &Refusal) -> Self {
        Self {
            status: status_of(refusal),
            ..self
        }
    }

    /// Renders only the part of the page that a live update replaces.
    pub fn render_content(&self, visit: &Visit) -> Result<String> {
        templates::render(
            self.template,
            &self.context,
            Some(visit),
            Frame::ContentOnly,
        )
    }

    /// Renders the whole page. There is no visit if nobody is signed in.
    pub fn respond(self, visit: Option<&Visit>) -> Result<Response> {
        let html = templates::render(self.template, &self.context, visit, Frame::WholePage)?;
        Ok(poem::web::Html(html)
            .with_status(self.status)
            .into_response())
    }
}

impl From<Page> for Answer {
    fn from(page: Page) -> Self {
        Self::Page(page)
    }
}

pub fn redirect(location: &str) -> Response {
    StatusCode::SEE_OTHER
        .with_header("Location", location)
        .into_response()
}
