//! Sends a verb's request, waits for its operation if it starts one, and prints the reply.

use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches};
use serde_json::{Value, json};
use trunkline_client::{Client, Error};
use trunkline_domain::Reason;
use trunkline_wire::operation::Operation;

use super::{
    output::{self, Format},
    progress, removals, reports,
    request::Request,
    verb::{Reply, Verb},
};

/// Returns those of `--dry-run`, `--async` and `--limit` that apply to the verb. They say how the
/// request is sent, whereas the verb's own flags say what is in it.
pub fn flags(verb: &Verb) -> Vec<Arg> {
    let switch = |name, help| {
        Arg::new(name)
            .long(name)
            .help(help)
            .action(ArgAction::SetTrue)
    };
    let mut flags = Vec::new();
    if verb.supports_dry_run {
        flags.push(switch(
            "dry-run",
            "Checks everything and shows what would happen, but changes nothing",
        ));
    }
    if matches!(verb.reply, Reply::Operation) && verb.name != "wait" {
        flags.push(switch(
            "async",
            "Prints the operation at once, and does not wait for it",
        ));
    }
    if matches!(verb.reply, Reply::List(_) | Reply::OperationList) {
        let limit = Arg::new("limit")
            .long("limit")
            .value_name("COUNT")
            .value_parser(clap::value_parser!(usize))
            .default_value("1000")
            .help("The most rows to show; 0 is no limit");
        flags.push(limit);
    }
    flags
}

pub async fn run(
    api: &Client,
    verb: &Verb,
    mut request: Request,
    matches: &ArgMatches,
    format: Format,
) -> anyhow::Result<()> {
    // Not every verb has these flags, and `get_one` would panic on one that it lacks.
    let is_set = |name| matches!(matches.try_get_one::<bool>(name), Ok(Some(true)));
    let dry_run = is_set("dry-run");
    let limit = matches.try_get_one("limit").ok().flatten().copied();
    if verb.asks_before_removing {
        removals::confirm(api, &mut request, dry_run).await?;
    }
    match verb.reply {
        Reply::Formatted(to_text) if format == Format::Table => {
            let reply = request.send(api, false).await?;
            output::print(&to_text(&reply))
        }
        Reply::Object | Reply::Formatted(_) => {
            let reply = request.send(api, dry_run).await?;
            if verb.supports_dry_run && reply == json!({}) {
                eprintln!("It is like this already, so nothing changes.");
            }
            output::print_object(&reply, format)
        }
        Reply::OperationList => {
            let mut rows = request.all_pages(api, limit).await?;
            if format == Format::Table {
                reports::add_operation_columns(api, &mut rows).await?;
            }
            output::print_list(&rows, reports::OPERATION_COLUMNS, format)
        }
        Reply::List(columns) => {
            let rows = request.all_pages(api, limit).await?;
            output::print_list(&rows, columns, format)
        }
        Reply::Document => {
            let document = request.send(api, false).await?;
            output::print_object(&document, Format::Json)
        }
        Reply::Text => {
            let bytes = request.prepare(api).send_for_bytes().await?;
            Ok(trunkline_runtime::print(&bytes)?)
        }
        Reply::Operation if dry_run => {
            let operation = request.send(api, true).await?;
            eprintln!("This is what would happen. Nothing was changed.");
            match format {
                Format::Json => output::print_object(&operation, format),
                Format::Table => output::print(&reports::dry_run(&operation)),
            }
        }
        Reply::Operation if is_set("async") => {
            let operation = request.send(api, false).await?;
            output::print_object(&operation, format)
        }
        Reply::Operation => {
            let resource = send_and_wait(api, &request, verb).await?;
            output::print_object(&resource, format)
        }
    }
}

/// Sends the request, and shows its operation's progress until the operation ends. Returns the
/// resource as the operation leaves it.
async fn send_and_wait(api: &Client, request: &Request, verb: &Verb) -> anyhow::Result<Value> {
    let operation: Operation = request.prepare(api).send().await?;
    eprintln!("{}: operation {}", operation.description, operation.id);
    // The operation survives a server's restart, so the command waits such a restart out.
    let api = api.with_timeouts(Duration::from_secs(20), Duration::from_secs(60));
    let print_line = |line: String| eprintln!("{}", output::escape(&line));
    let mut operation = progress::follow(&api, operation, print_line).await?;
    if let Some(status) = operation.error.take() {
        let cancelled_as_asked =
            verb.name == "cancel" && status.reason() == Some(Reason::Cancelled);
        if !cancelled_as_asked {
            return Err(Error::Refused(status).into());
        }
    }
    operation.response.remove("@type");
    // Some verbs' operations end with an empty response. Their paths have the form `resource:verb`,
    // so the resource can be read from the first part.
    if operation.response.is_empty()
        && let Some((resource_path, _)) = request.path.split_once(':')
        && !resource_path.starts_with("/operations")
    {
        return Ok(api.get(resource_path).await?);
    }
    Ok(operation.response.into())
}
