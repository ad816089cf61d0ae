//! Builds an API request from a command's arguments, and sends it.

use std::io::Read;

use anyhow::{Context, ensure};
use clap::ArgMatches;
use serde_json::{Value, json};
use trunkline_client::{Client, Method};
use trunkline_wire::text::decode;

use super::{
    names::NameResolver,
    verb::{Flag, IDEMPOTENCY_KEY_FLAG, Input, Verb},
};

pub struct Request {
    method: Method,
    pub path: String,
    query: Vec<(&'static str, String)>,
    body: Value,
    /// The contents of a file, which are sent in place of `body`.
    file: Option<Vec<u8>>,
    /// Without it, the client makes up a key for this one run.
    idempotency_key: Option<String>,
}

impl Request {
    pub async fn build(
        verb: &Verb,
        matches: &ArgMatches,
        names: &NameResolver<'_>,
    ) -> anyhow::Result<Self> {
        // Only a verb that places an order has this flag.
        let idempotency_key = matches.try_get_one::<String>(IDEMPOTENCY_KEY_FLAG);
        let mut request = Self {
            method: verb.method.clone(),
            path: verb.path.clone(),
            query: Vec::new(),
            body: json!({}),
            file: None,
            idempotency_key: idempotency_key.ok().flatten().cloned(),
        };
        for argument in verb.arguments() {
            let name_or_id = matches
                .get_one::<String>(&format!("<{argument}>"))
                .context("an argument is missing")?;
            let id = names.resolve(argument, name_or_id).await?;
            // Text that is not an id could make the path lead to another route.
            id.parse::<trunkline_domain::id::ResourceId>()
                .with_context(|| argument.to_uppercase())?;
            request.path = request.path.replace(&format!("{{{argument}}}"), &id);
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
                    .apply_flag(flag, text, names)
                    .await
                    .with_context(|| format!("--{}", flag.name))?;
            }
        }
        (verb.adjust_body)(&mut request.body);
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
            .any(|(parameter, value)| *parameter == name && value == "true")
    }

    /// Sets a query parameter, in place of any value that it has.
    pub fn set(&mut self, name: &'static str, value: impl ToString) {
        self.query.retain(|(parameter, _)| *parameter != name);
        self.query.push((name, value.to_string()));
    }

    /// Prepares the request for `api`, without sending it.
    pub fn prepare<'a>(&self, api: &'a Client) -> trunkline_client::Request<'a> {
        let mut request = self.query.iter().fold(
            api.request(self.method.clone(), &self.path),
            |request, (name, value)| request.query(name, value),
        );
        if let Some(key) = &self.idempotency_key {
            request = request.idempotency_key(key);
        }
        request.bytes(
            self.file
                .clone()
                .unwrap_or_else(|| self.body.to_string().into_bytes()),
        )
    }

    pub async fn send(&self, api: &Client, validate_only: bool) -> trunkline_client::Result<Value> {
        let mut request = self.prepare(api);
        if validate_only {
            request = request.query("validateOnly", true);
        }
        request.send().await
    }

    /// Returns a list's rows from all its pages, up to `limit`. A limit of 0 means no limit.
    pub async fn all_pages(
        &self,
        api: &Client,
        limit: Option<usize>,
    ) -> trunkline_client::Result<Vec<Value>> {
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let mut rows = Vec::new();
        let mut page: serde_json::Map<_, _> = self.prepare(api).send().await?;
        if page.contains_key("truncated") {
            eprintln!("There are more matches than these. Search for something narrower.");
        }
        loop {
            // A list's reply has one array, whose name depends on the route.
            rows.extend(page.values().filter_map(Value::as_array).flatten().cloned());
            let token = page.get("nextPageToken").and_then(Value::as_str);
            if rows.len() > limit || rows.len() == limit && token.is_some() {
                eprintln!("Only the first {limit} are shown. Raise --limit for more.");
            }
            match token.filter(|_| rows.len() < limit) {
                Some(token) => {
                    page = self
                        .prepare(api)
                        .query("pageSize", 1000)
                        .query("pageToken", token)
                        .send()
                        .await?
                }
                None => return Ok(rows.into_iter().take(limit).collect()),
            }
        }
    }

    /// Adds one value of a flag to the request.
    async fn apply_flag(
        &mut self,
        flag: &Flag,
        text: &str,
        names: &NameResolver<'_>,
    ) -> anyhow::Result<()> {
        match flag.input {
            Input::Text | Input::Argument | Input::Blank | Input::Sentences => {
                self.put(flag.target, text.into())
            }
            Input::Switch => self.put(flag.target, (text == "true").into()),
            Input::Reference(kind) => {
                self.put(flag.target, names.resolve(kind, text).await?.into())
            }
            Input::Parsed(parse) => self.put(flag.target, parse(text)?),
            Input::Labels if text.is_empty() => self.put(flag.target, json!({})),
            Input::Labels => {
                let (key, value) = split_label(text)?;
                slot(&mut self.body, flag.target)[key] = value.into();
            }
            Input::Filter | Input::FilterSwitch => self.add_filter_term(flag.target, text)?,
            Input::FilterReference(kind) => {
                self.add_filter_term(flag.target, &names.resolve(kind, text).await?)?
            }
            Input::FilterLabels => {
                let (key, value) = split_label(text)?;
                self.add_filter_term(&format!("{}.{key}", flag.target), value)?
            }
            Input::SecretFile => self.put(flag.target, bgp_key_in_file(text)?),
            Input::SecretPrompt => {
                let typed = rpassword::prompt_password("BGP key: ")
                    .context("no key was typed; without a terminal, use --key-file")?;
                self.put(flag.target, bgp_key(&typed)?);
            }
            Input::Body => self.file = Some(read_file_or_stdin(text)?),
        }
        Ok(())
    }

    fn add_filter_term(&mut self, field: &str, value: &str) -> anyhow::Result<()> {
        ensure!(
            !value.contains('"'),
            "nothing has a quotation mark there; leave it out"
        );
        let term = format!("{field}=\"{value}\"");
        match self.query.iter_mut().find(|(name, _)| *name == "filter") {
            Some((_, terms)) => *terms += &format!(" AND {term}"),
            None => self.query.push(("filter", term)),
        }
        Ok(())
    }

    /// Stores a value. A target that starts with `?` names a query parameter, and any other target
    /// names a field of the body.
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

/// Returns the field of `body` that a dotted target names, and creates the field if it is missing.
/// In a target, `name[]` appends an item to a list, and any other index means the list's last item.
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

fn split_label(text: &str) -> anyhow::Result<(&str, &str)> {
    text.split_once('=').context("write it like team=network")
}

fn bgp_key_in_file(file: &str) -> anyhow::Result<Value> {
    bgp_key(&decode(&read_file_or_stdin(file)?)?)
}

/// Refuses an empty key. The API would take it as an order to remove the key, and a failed `cat` in
/// a pipeline must not cause that.
fn bgp_key(text: &str) -> anyhow::Result<Value> {
    let key = text.trim_start_matches('\u{feff}').trim();
    ensure!(
        !key.is_empty(),
        "the key is empty; to have none, use --no-key"
    );
    Ok(key.into())
}

/// The name `-` stands for standard input.
fn read_file_or_stdin(file: &str) -> anyhow::Result<Vec<u8>> {
    if file != "-" {
        return std::fs::read(file).with_context(|| format!("cannot read {file}"));
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_key(bytes: &[u8]) -> anyhow::Result<Value> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        bgp_key_in_file(file.path().to_str().unwrap())
    }

    #[test]
    fn a_key_file_is_decoded_or_refused_with_the_fix() {
        assert_eq!(read_key(b"\xff\xfek\0e\0y\0\n\0").unwrap(), "key");
        for bytes in [&b"key\xe9"[..], b"k\0e\0y\0"] {
            let message = read_key(bytes).unwrap_err().to_string();
            assert!(message.ends_with("Save the file as UTF-8."), "{message}");
        }
    }
}
