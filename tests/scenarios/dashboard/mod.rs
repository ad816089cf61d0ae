//! Tests the dashboard. Chromium covers what people do with it, and plain HTTP covers its guards,
//! forms and texts.

mod access;
mod chromium;
mod customers;
mod deploys;
mod forms;
mod layout;
mod link_states;
mod lost_work;
mod money;
mod pages;
mod repairs;
mod searches;
mod self_service;

use reqwest::{RequestBuilder, Response};
use trunkline_tests::{TestCloud, until};

/// Text that would run as a script, or as a template, if a page did not escape it.
const MARKUP: &str = "<img src=x onerror=\"document.title='owned'\"><script>document.title='owned'</script> & {{ 7*7 }}";

/// Someone who uses the dashboard over plain HTTP, without a browser.
pub struct Visitor {
    site: String,
    cookie: String,
    csrf: String,
}

#[derive(Debug)]
pub struct Page {
    status: u16,
    location: String,
    pub html: String,
}

impl Visitor {
    pub async fn new(cloud: &TestCloud, token: &str) -> Self {
        let anonymous = Self::anonymous(cloud);
        let reply = anonymous
            .posting("/ui/sign-in", &[("token", token)])
            .send()
            .await
            .unwrap();
        let cookie = reply.headers()["Set-Cookie"]
            .to_str()
            .unwrap()
            .split(';')
            .next()
            .unwrap()
            .to_owned();
        let visitor = Self {
            cookie,
            ..anonymous
        };
        Self {
            csrf: visitor.get("/ui").await.input("csrf"),
            ..visitor
        }
    }

    fn anonymous(cloud: &TestCloud) -> Self {
        Self {
            site: cloud.server.url.clone(),
            cookie: String::new(),
            csrf: String::new(),
        }
    }

    pub async fn get(&self, path: &str) -> Page {
        Page::of(self.request("GET", path).send().await.unwrap()).await
    }

    /// Waits until the page's text contains `text`, and returns the page.
    async fn once_it_says(&self, path: &str, text: &str) -> Page {
        let page = async || Some(self.get(path).await).filter(|page| page.text().contains(text));
        until(&format!("{path} says {text:?}"), page).await
    }

    /// Posts a form, together with the session's CSRF token.
    async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Page {
        Page::of(
            self.posting(path, &[fields, &[("csrf", &self.csrf)]].concat())
                .send()
                .await
                .unwrap(),
        )
        .await
    }

    /// Prepares the post of a form with only these fields, and so without a CSRF token.
    fn posting(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let encoded = reqwest::Url::parse_with_params("http://form", fields).unwrap();
        self.request("POST", path)
            .body(encoded.query().unwrap_or_default().to_owned())
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        trunkline_tests::http()
            .request(method.parse().unwrap(), format!("{}{path}", self.site))
            .header("Cookie", &self.cookie)
    }
}

impl Page {
    async fn of(reply: Response) -> Self {
        let location = reply
            .headers()
            .get("Location")
            .map_or("", |location| location.to_str().unwrap())
            .to_owned();
        Self {
            status: reply.status().as_u16(),
            location,
            html: reply.text().await.unwrap(),
        }
    }

    /// Returns the value of the first input with this name.
    fn input(&self, name: &str) -> String {
        let (_, rest) = self
            .html
            .split_once(&format!("name=\"{name}\""))
            .unwrap_or_else(|| panic!("no {name} in {self:?}"));
        unescaped(
            rest.split_once("value=\"")
                .unwrap()
                .1
                .split('"')
                .next()
                .unwrap(),
        )
    }

    fn links(&self) -> impl Iterator<Item = String> {
        self.html
            .split(" href=\"")
            .skip(1)
            .map(|rest| unescaped(rest.split('"').next().unwrap()))
    }

    /// Returns the page's main content on one line, without its tags.
    pub fn text(&self) -> String {
        let pieces = self
            .html
            .split_once("<main")
            .unwrap()
            .1
            .split('<')
            .map(|piece| piece.split_once('>').map_or("", |(_, text)| text));
        unescaped(
            &pieces
                .flat_map(str::split_whitespace)
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    /// Asserts that the page's text contains none of these texts.
    #[track_caller]
    fn never_says(&self, texts: &[&str]) {
        let page_text = self.text();
        for text in texts {
            assert!(!page_text.contains(text), "{text:?} is in: {page_text}");
        }
    }

    /// Asserts that the page's text contains each of these texts.
    #[track_caller]
    fn says(&self, texts: &[&str]) {
        let page_text = self.text();
        texts
            .iter()
            .for_each(|text| assert!(page_text.contains(text), "{text:?} is not in: {page_text}"));
    }
}

fn unescaped(html: &str) -> String {
    let entities = [
        ("&#x2f;", "/"),
        ("&#x27;", "'"),
        ("&quot;", "\""),
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&amp;", "&"),
    ];
    entities
        .iter()
        .fold(html.to_owned(), |text, (entity, plain)| {
            text.replace(entity, plain)
        })
}
