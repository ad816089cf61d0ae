//! The dashboard: in Chromium as people use it, and over plain HTTP for its guards.

mod access;
mod chromium;
mod forms;
mod pages;

use reqwest::{RequestBuilder, Response};
use trunkline_tests::TestCloud;

const MARKUP: &str = "<img src=x onerror=\"document.title='owned'\"><script>document.title='owned'</script> & {{ 7*7 }}";

/// Someone who is signed in, without a browser.
pub struct Visitor {
    site: String,
    cookie: String,
    csrf: String,
}

#[derive(Debug)]
pub struct Shown {
    status: u16,
    location: String,
    pub html: String,
}

impl Visitor {
    pub async fn new(cloud: &TestCloud, token: &str) -> Self {
        let nobody = Self::nobody(cloud);
        let reply = nobody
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
        let visitor = Self { cookie, ..nobody };
        Self {
            csrf: visitor.get("/ui").await.input("csrf"),
            ..visitor
        }
    }

    fn nobody(cloud: &TestCloud) -> Self {
        Self {
            site: cloud.server.url.clone(),
            cookie: String::new(),
            csrf: String::new(),
        }
    }

    pub async fn get(&self, path: &str) -> Shown {
        Shown::of(self.request("GET", path).send().await.unwrap()).await
    }

    async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Shown {
        Shown::of(
            self.posting(path, &[fields, &[("csrf", &self.csrf)]].concat())
                .send()
                .await
                .unwrap(),
        )
        .await
    }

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

impl Shown {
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

    /// The value of the first input with this name.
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

    /// The content without its tags, on one line.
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

    #[track_caller]
    fn says(&self, texts: &[&str]) {
        let all = self.text();
        texts
            .iter()
            .for_each(|text| assert!(all.contains(text), "{text:?} is not in: {all}"));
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
