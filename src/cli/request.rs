//! Turns a command's arguments into a request.

use std::io::Read;

use anyhow::{Context, ensure};
use clap::ArgMatches;
use serde_json::{Value, json};
use trunkline_client::{Client, Method};

use super::{
    names::Names,
    verb::{Flag, Input, Verb},
};

pub struct Request {
    method: Method,
    pub path: String,
    query: Vec<(&'static str, String)>,
    body: Value,
    file: Option<Vec<u8>>,
}

impl Request {
    pub async fn build(
        verb: &Verb,
        matches: &ArgMatches,
        names: &Names<'_>,
    ) -> anyhow::Result<Self> {
        let mut request = Self {
            method: verb.method.clone(),
            path: verb.path.clone(),
            query: Vec::new(),
            body: json!({}),
            file: None,
        };
        for word in verb.arguments() {
            let id = names
                .resolve(
                    word,
                    matches
                        .get_one::<String>(&format!("<{word}>"))
                        .context("an argument is missing")?,
                )
                .await?;
            // Anything else could lead to another route.
            id.parse::<trunkline_domain::id::ResourceId>()
                .with_context(|| word.to_uppercase())?;
            request.path = request.path.replace(&format!("{{{word}}}"), &id);
        }
        if let Some((target, needed)) = verb.folder
            && let Some(folder) = names.folder(needed).await?
        {
            request.put(target, folder.into());
        }
        for flag in &verb.flags {
            let mut texts: Vec<_> = matches
                .get_many::<String>(flag.name)
                .into_iter()
                .flatten()
                .cloned()
                .collect();
            if matches!(flag.input, Input::Argument) {
                texts = vec![texts.join(" ")];
            }
            for text in &texts {
                request
                    .take(flag, text, names)
                    .await
                    .with_context(|| format!("--{}", flag.name))?;
            }
        }
        (verb.tidy)(&mut request.body);
        ensure!(
            verb.method != Method::PATCH || request.body != json!({}),
            "give something to change; --help lists it all"
        );
        Ok(request)
    }

    /// Whether a query parameter is `true`.
    pub fn is_set(&self, name: &str) -> bool {
        self.query
            .iter()
            .any(|(other, value)| *other == name && value == "true")
    }

    pub fn set(&mut self, name: &'static str, value: bool) {
        self.query.retain(|(other, _)| *other != name);
        self.query.push((name, value.to_string()));
    }

    pub fn on<'a>(&self, api: &'a Client) -> trunkline_client::Request<'a> {
        let request = self.query.iter().fold(
            api.request(self.method.clone(), &self.path),
            |request, (name, value)| request.query(name, value),
        );
        request.bytes(
            self.file
                .clone()
                .unwrap_or_else(|| self.body.to_string().into_bytes()),
        )
    }

    pub async fn send(&self, api: &Client, validate_only: bool) -> trunkline_client::Result<Value> {
        if validate_only {
            self.on(api).query("validateOnly", true)
        } else {
            self.on(api)
        }
        .send()
        .await
    }

    /// A list's reply has one array, whatever its name.
    pub async fn all_pages(
        &self,
        api: &Client,
        limit: Option<usize>,
    ) -> trunkline_client::Result<Vec<Value>> {
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let mut rows = Vec::new();
        let mut page: serde_json::Map<_, _> = self.on(api).send().await?;
        loop {
            rows.extend(page.values().filter_map(Value::as_array).flatten().cloned());
            let token = page.get("nextPageToken").and_then(Value::as_str);
            if rows.len() > limit || rows.len() == limit && token.is_some() {
                eprintln!("Only the first {limit} are shown. Raise --limit for more.");
            }
            match token.filter(|_| rows.len() < limit) {
                Some(token) => {
                    page = self
                        .on(api)
                        .query("pageSize", 1000)
                        .query("pageToken", token)
                        .send()
                        .await?
                }
                None => return Ok(rows.into_iter().take(limit).collect()),
            }
        }
    }

    async fn take(&mut self, flag: &Flag, text: &str, names: &Names<'_>) -> anyhow::Result<()> {
        match flag.input {
            Input::Text | Input::Argument | Input::Blank => self.put(flag.target, text.into()),
            Input::Switch => self.put(flag.target, (text == "true").into()),
            Input::Reference(kind) => {
                self.put(flag.target, names.resolve(kind, text).await?.into())
            }
            Input::Parsed(parse) => self.put(flag.target, parse(text)?),
            Input::Labels if text.is_empty() => self.put(flag.target, json!({})),
            Input::Labels => {
                let (key, value) = text.split_once('=').context("write it like team=network")?;
                slot(&mut self.body, flag.target)[key] = value.into();
            }
            Input::Filter | Input::FilterSwitch => {
                let term = format!("{}=\"{text}\"", flag.target);
                match self.query.iter_mut().find(|(name, _)| *name == "filter") {
                    Some((_, terms)) => *terms += &format!(" AND {term}"),
                    None => self.query.push(("filter", term)),
                }
            }
            Input::SecretFile => {
                self.put(flag.target, key(&String::from_utf8_lossy(&read(text)?))?)
            }
            Input::SecretPrompt => {
                let typed = rpassword::prompt_password("BGP key: ")
                    .context("no key was typed; without a terminal, use --key-file")?;
                self.put(flag.target, key(&typed)?);
            }
            Input::Body => self.file = Some(read(text)?),
        }
        Ok(())
    }

    fn put(&mut self, target: &'static str, value: Value) {
        match target.strip_prefix('?') {
            Some(name) => self.query.push((
                name.trim_end_matches("[]"),
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned),
            )),
            // An empty value for a list empties it.
            None if value == "" && target.contains("[]") => {
                *slot(&mut self.body, target.split("[]").next().unwrap_or(target)) = json!([])
            }
            None => *slot(&mut self.body, target) = value,
        }
    }
}

/// The place that a target names, made if need be.
fn slot<'a>(body: &'a mut Value, target: &str) -> &'a mut Value {
    target.split('.').fold(body, |parent, part| {
        let Some((name, index)) = part.split_once('[') else {
            return &mut parent[part];
        };
        let mut items = parent[name].take().as_array().cloned().unwrap_or_default();
        if index == "]" || items.is_empty() {
            items.push(Value::Null);
        }
        let last = items.len() - 1;
        parent[name] = items.into();
        &mut parent[name][last]
    })
}

/// An empty one would remove the key, which a failed `cat` must not do.
fn key(text: &str) -> anyhow::Result<Value> {
    let key = text.trim_start_matches('\u{feff}').trim();
    ensure!(
        !key.is_empty(),
        "the key is empty; to have none, use --no-key"
    );
    Ok(key.into())
}

fn read(file: &str) -> anyhow::Result<Vec<u8>> {
    if file != "-" {
        return std::fs::read(file).with_context(|| format!("cannot read {file}"));
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}
