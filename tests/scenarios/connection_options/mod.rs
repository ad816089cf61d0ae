//! Makes it impossible to forget a place when a connection gets a new field.
//!
//! Every field of the create request needs a row in `examples.rs`. The test then follows that
//! row's example through the API, the config file, the edge routers, the command line and the
//! dashboard, and lists all the places that lack it.

mod examples;
mod field;
mod installation;
mod schema;

use futures::future::join_all;
use serde_json::Value;
use trunkline_tests::run_to_end;

use crate::dashboard::Visitor;
use field::{Field, Kind, Place, request};
use installation::{CISCO, Edge, Installation, JUNIPER, LINUX};

/// The flags of `create` that need no row: they set no field, or are other ways to set the key.
const OTHER_FLAGS: [&str; 6] = [
    "async",
    "when-busy",
    "dry-run",
    "idempotency-key",
    "ask-key",
    "no-key",
];
/// The flags that start like this fill `pinned`. No reply shows that field, so `cli/pinning.rs`
/// tests them instead.
const PINNING_FLAGS: &str = "pin-";

#[tokio::test(flavor = "multi_thread")]
async fn every_field_of_a_private_connection_is_in_every_place() {
    check(Kind::Private).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn every_field_of_a_public_connection_is_in_every_place() {
    check(Kind::Public).await;
}

async fn check(kind: Kind) {
    let site = Installation::start(kind, LINUX).await;
    let document = site.cloud.admin.get("/openapi.json").await.unwrap();
    schema::assert_every_field_has_a_row(&document, kind, &site.all_fields());

    // The plain connection has only the required fields. It shows what is there without the
    // examples, so that no check passes by coincidence.
    let plain = site.create(&request(&site.fields, |_| false)).await;
    let plain_reply = site.get(&plain).await;
    let plain_page = site.page(&plain).await;
    site.delete(&plain).await;
    for field in &site.fields {
        assert!(
            !field.is_in(&plain_reply),
            "The example of {} is its default. Choose another value.",
            field.path
        );
    }

    let full = site.create(&request(&site.fields, |_| true)).await;
    let mut gaps = reply_gaps(&site, &site.get(&full).await);
    gaps.extend(page_gaps(&site, &plain_page, &site.page(&full).await));
    gaps.extend(export_gaps(&site, &site.edge_text(&full)).await);
    site.delete(&full).await;

    gaps.extend(flag_gaps(&site).await);
    gaps.extend(form_gaps(&site).await);
    let edges = [LINUX, JUNIPER, CISCO].map(|edge| edge_gaps(kind, edge));
    gaps.extend(join_all(edges).await.concat());
    assert!(gaps.is_empty(), "{}", gaps.join("\n"));
}

fn reply_gaps(site: &Installation, reply: &Value) -> Vec<String> {
    let fields = site.fields.iter();
    fields
        .filter_map(|field| field.gap(Place::Reply, field.is_in(reply)))
        .collect()
}

fn page_gaps(site: &Installation, plain_page: &str, full_page: &str) -> Vec<String> {
    let gap = |field: &Field| {
        let text = &field.page_text;
        assert!(
            !plain_page.contains(text),
            "Every connection's page has {text:?}. Give {} another example, or use `on_page`.",
            field.path
        );
        field.gap(Place::Page, full_page.contains(text))
    };
    site.fields.iter().filter_map(gap).collect()
}

/// Exports the installation, whose one connection has every example, and applies the file to a new
/// installation. `edge_text` is what the first installation's edge router has.
async fn export_gaps(site: &Installation, edge_text: &str) -> Vec<String> {
    let copy = site.export_and_apply().await;
    let connection = copy.only_connection().await;
    let reply = copy.get(&connection).await;
    let edge_is_same = copy.edge_text(&connection) == edge_text;
    let gap = |field: &Field| {
        let survived = if field.belongs_in(Place::Reply) {
            field.is_in(&reply)
        } else {
            edge_is_same
        };
        field.gap(Place::Export, survived)
    };
    copy.fields.iter().filter_map(gap).collect()
}

/// Creates a connection with the built command, giving it every row's flag.
async fn flag_gaps(site: &Installation) -> Vec<String> {
    let noun = site.kind.noun();
    let definition = trunkline::command::definition();
    let verbs = definition.find_subcommand(noun).unwrap();
    let create = verbs.find_subcommand("create").unwrap();
    let own_flags = || create.get_arguments().filter_map(clap::Arg::get_long);
    let shared_flags = || verbs.get_arguments().filter_map(clap::Arg::get_long);

    let checkout = site.checkout();
    checkout.write(examples::KEY_FILE, examples::KEY);
    let mut command = checkout.command(&format!("trunkline {noun} create"));
    for field in &site.fields {
        if let Some(flag) = field.flag
            && own_flags().chain(shared_flags()).any(|name| name == flag)
        {
            command.arg(format!("--{flag}={}", field.flag_value));
        }
    }
    let (code, output) = run_to_end(command).await;
    assert_eq!(code, 0, "{output}");
    let reply = site.get(&site.only_connection().await).await;

    let fields = site.fields.iter();
    let mut gaps: Vec<_> = fields
        .filter_map(|field| field.gap(Place::Flag, field.is_in(&reply)))
        .collect();
    // This also proves that a field whose row denies having a flag really has none.
    let needs_row = |flag: &&str| !OTHER_FLAGS.contains(flag) && !flag.starts_with(PINNING_FLAGS);
    for flag in own_flags().filter(needs_row) {
        if !site
            .all_fields()
            .iter()
            .any(|field| field.flag == Some(flag))
        {
            gaps.push(format!(
                "No row names --{flag}. Add `.flag({flag:?})` to its field's row."
            ));
        }
    }
    gaps
}

async fn form_gaps(site: &Installation) -> Vec<String> {
    let visitor = Visitor::new(&site.cloud, &site.cloud.accounts.tokens.admin).await;
    let form = visitor
        .get(&format!("/ui/forms/{}", site.kind.noun()))
        .await;
    let gap = |field: &Field| {
        let name = field.form_field;
        // The second pattern finds the inputs for the parts of an object.
        let patterns = [format!(" name=\"{name}\""), format!(" name=\"{name}.")];
        let has_input = patterns.iter().any(|pattern| form.html.contains(pattern));
        field.gap(Place::Form, has_input)
    };
    site.fields.iter().filter_map(gap).collect()
}

/// Adds each example in turn to the plain connection, and compares the edge router's text.
async fn edge_gaps(kind: Kind, edge: Edge) -> Vec<String> {
    let site = Installation::start(kind, edge).await;
    let text_for = async |body: Value| {
        let connection = site.create(&body).await;
        let text = site.edge_text(&connection);
        site.delete(&connection).await;
        text
    };
    let plain_text = text_for(request(&site.fields, |_| false)).await;

    let mut gaps = Vec::new();
    for field in &site.fields {
        let is_set = |other: &Field| other.path == field.path || field.needs.contains(&other.path);
        let text = text_for(request(&site.fields, is_set)).await;
        let has_changed = if field.needs.is_empty() {
            text != plain_text
        } else if field.edge_texts.is_empty() {
            let is_needed = |other: &Field| field.needs.contains(&other.path);
            text != text_for(request(&site.fields, is_needed)).await
        } else {
            // The fields that go along change the text too, so a difference alone proves nothing.
            let is_new =
                |spelling: &String| text.contains(spelling) && !plain_text.contains(spelling);
            field.edge_texts.iter().any(is_new)
        };
        let gap = field.gap(Place::Edge, has_changed);
        gaps.extend(gap.map(|gap| format!("On {}: {gap}", edge.model)));
    }
    gaps
}
