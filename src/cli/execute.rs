//! Sends a verb's request, waits for its operation if it starts one, and prints the reply.

use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches};
use serde_json::{Value, json};
use trunkline_client::{Client, Error};
use trunkline_domain::Reason;
use trunkline_wire::operation::Operation;

use super::{
    evacuation,
    failure::Failure,
    inventory_edit, lists, offboarding,
    output::{self, Format},
    progress, removals, reports,
    request::Request,
    verb::{IDEMPOTENCY_KEY_FLAG, Reply, Verb},
};

/// How long a request may take that waits its turn, or that places many orders.
const PATIENT_TIMEOUT: Duration = Duration::from_secs(300);
const DRY_RUN_NOTE: &str = "This is what would happen. Nothing was changed.";

/// Returns those flags, such as `--dry-run` and `--limit`, that apply to the
/// verb. They say how the request is sent, whereas the verb's own flags say what is in it.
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
    if verb.places_order() {
        let key = Arg::new(IDEMPOTENCY_KEY_FLAG)
            .long(IDEMPOTENCY_KEY_FLAG)
            .value_name("KEY")
            .value_parser(idempotency_key)
            .help(
                "Makes it safe to run this command again: a repeat gets the first run's operation",
            );
        flags.push(key);
    }
    if matches!(verb.reply, Reply::Evacuation | Reply::Offboarding) {
        flags.push(switch("yes", "Carries the plan out without asking"));
    }
    if verb.places_order() || matches!(verb.reply, Reply::Evacuation) {
        let when_busy = Arg::new("when-busy")
            .long("when-busy")
            .value_name("CHOICE")
            .value_parser(["refuse", "wait"])
            .help("With wait, it waits up to a minute for an operation that holds a resource");
        flags.push(when_busy);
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
    let when_busy = matches.try_get_one::<String>("when-busy").ok().flatten();
    let patient_api = api.with_timeouts(PATIENT_TIMEOUT, Duration::ZERO);
    let is_long_poll = matches!(matches.try_get_one::<String>("wait"), Ok(Some(_)));
    let is_slow = when_busy.is_some()
        || is_long_poll
        || matches!(verb.reply, Reply::Evacuation | Reply::Offboarding);
    let api = if is_slow { &patient_api } else { api };
    if let Some(choice) = when_busy {
        request.set("whenBusy", choice);
    }
    if verb.asks_before_removing {
        removals::confirm(api, &mut request, dry_run).await?;
    }
    match verb.reply {
        Reply::Formatted(to_text) if format == Format::Table => {
            let reply = request.send(api, false).await?;
            output::print(&to_text(&reply))
        }
        Reply::Rows(select, columns) if format == Format::Table => {
            let reply = request.send(api, false).await?;
            lists::print(api, &select(&reply), columns, format).await
        }
        Reply::Object | Reply::Formatted(_) | Reply::Rows(..) => {
            output::print_object(&request.send(api, false).await?, format)
        }
        Reply::InventoryEdit => {
            let edit = request.send(api, dry_run).await?;
            if edit == json!({}) {
                eprintln!("It is like this already, so nothing changes.");
            } else if dry_run {
                eprintln!("{DRY_RUN_NOTE}");
            }
            match format {
                Format::Json => output::print_object(&edit, format),
                Format::Table => {
                    output::print(&inventory_edit::describe(&serde_json::from_value(edit)?))
                }
            }
        }
        Reply::Evacuation => evacuation::run(api, &request, dry_run, is_set("yes"), format).await,
        Reply::Offboarding => offboarding::run(api, request, dry_run, is_set("yes"), format).await,
        Reply::OperationList => {
            let mut rows = request.all_pages(api, limit).await?;
            if format == Format::Table {
                reports::add_operation_columns(api, &mut rows).await?;
            }
            lists::print(api, &rows, reports::OPERATION_COLUMNS, format).await
        }
        Reply::List(columns) => {
            let rows = request.all_pages(api, limit).await?;
            lists::print(api, &rows, columns, format).await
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
            // A step that would fail, such as for want of a free port, is in the reply's `error`.
            if let Some(status) = serde_json::from_value(operation["error"].clone())? {
                return Err(Error::Refused(status).into());
            }
            eprintln!("{DRY_RUN_NOTE}");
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
            let resource = send_and_wait(api, &request, verb, format).await?;
            output::print_object(&resource, format)
        }
    }
}

/// Sends the request, and shows its operation's progress until the operation ends. Returns the
/// resource as the operation leaves it.
async fn send_and_wait(
    api: &Client,
    request: &Request,
    verb: &Verb,
    format: Format,
) -> anyhow::Result<Value> {
    let operation: Operation = request.prepare(api).send().await?;
    let id = operation.id.clone();
    format.print_progress(&format!("{}: operation {id}", operation.description));
    // The operation survives a server's restart, so the command waits such a restart out.
    let api = api.with_timeouts(Duration::from_secs(20), Duration::from_secs(60));
    let print_line = |line: String| format.print_progress(&line);
    let mut operation = progress::follow(&api, operation, print_line)
        .await
        .map_err(|error| Failure::while_following(&id, error))?;
    if let Some(status) = operation.error.take() {
        let cancelled_as_asked =
            verb.name == "cancel" && status.reason() == Some(Reason::Cancelled);
        if !cancelled_as_asked {
            return Err(Failure::of_operation(&id, status).into());
        }
    }
    operation.response.remove("@type");
    // Some verbs' operations end with an empty response. Their paths have the form `resource:verb`,
    // so the resource can be read from the first part.
    if operation.response.is_empty()
        && let Some((resource_path, _)) = request.path.split_once(':')
        && !resource_path.starts_with("/operations")
    {
        let resource = api.get(resource_path).await;
        return Ok(resource.map_err(|error| Failure::while_following(&id, error))?);
    }
    Ok(operation.response.into())
}

/// Checks the key here, because one with other characters could not be sent in a header at all.
fn idempotency_key(text: &str) -> Result<String, &'static str> {
    let is_printable = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_printable && (1..=255).contains(&text.trim().len()) {
        Ok(text.trim().to_owned())
    } else {
        Err("use 1 to 255 printable ASCII characters, such as a UUID")
    }
}
