//! `trunkline <resource> <verb>`. It knows only the HTTP API, and `catalog` lists its commands as data.

mod apply;
mod catalog;
mod connect;
mod export;
mod names;
mod output;
pub mod progress;
mod removals;
mod reports;
mod request;
mod scenes;
mod verb;

use std::time::Duration;

use anyhow::Context;
pub use apply::Apply;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use connect::Connection;
pub use export::Export;
use output::Format;
use request::Request;
pub use scenes::Demo;
use serde_json::Value;
use trunkline_client::{Client, Error};
use trunkline_wire::operation::{Operation, Status};
use verb::{Answer, Verb};

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct Globals {
    #[command(flatten)]
    connection: Connection,
    /// Where to create and list, and where names are looked up: an id, a name or ORGANIZATION/NAME
    #[arg(long, env = "TRUNKLINE_FOLDER", global = true)]
    folder: Option<String>,
    #[arg(
        long,
        short,
        env = "TRUNKLINE_OUTPUT",
        global = true,
        value_enum,
        default_value = "table"
    )]
    output: Format,
}

/// One for each kind of resource.
pub fn commands() -> impl Iterator<Item = Command> {
    catalog::nouns().into_iter().map(|noun| {
        let verbs = noun
            .verbs
            .iter()
            .map(|verb| verb.command().args(switches(verb)));
        Globals::augment_args(Command::new(noun.name))
            .subcommands(verbs)
            .about(noun.about)
            .arg_required_else_help(true)
            .subcommand_required(true)
    })
}

/// The method and path of every command.
pub fn routes() -> Vec<String> {
    let verbs = catalog::nouns().into_iter().flat_map(|noun| noun.verbs);
    verbs
        .map(|verb| format!("{} {}", verb.method, verb.path))
        .collect()
}

pub async fn run(noun: &str, matches: &ArgMatches) -> anyhow::Result<()> {
    let (name, matches) = matches.subcommand().context("give a verb")?;
    let mut verbs = catalog::nouns()
        .into_iter()
        .filter(|other| other.name == noun)
        .flat_map(|noun| noun.verbs);
    let verb = verbs
        .find(|verb| verb.name == name)
        .context("there is no such verb")?;
    let outcome = carry_out(&verb, Globals::from_arg_matches(matches)?, matches).await;
    outcome.map_err(|error| match error.downcast() {
        Ok(Error::Refused(status)) => anyhow::Error::msg(explain(&verb, &status)),
        Ok(other) => other.into(),
        Err(other) => other,
    })
}

async fn carry_out(verb: &Verb, globals: Globals, matches: &ArgMatches) -> anyhow::Result<()> {
    let api = globals.connection.open()?;
    let format = globals.output;
    let mut request = Request::build(
        verb,
        matches,
        &names::Names::new(&api, globals.folder.as_deref()).await?,
    )
    .await?;
    let is_set = |switch| {
        matches
            .try_get_one::<bool>(switch)
            .is_ok_and(|value| value == Some(&true))
    };
    if verb.asks_before_removing {
        removals::confirm(&api, &mut request, is_set("dry-run")).await?;
    }
    let limit = matches.try_get_one("limit").ok().flatten().copied();
    match verb.answer {
        Answer::Told(tell) if format == Format::Table => {
            output::raw(tell(&request.send(&api, false).await?).as_bytes())
        }
        Answer::Object | Answer::Told(_) => {
            let answer = request.send(&api, is_set("dry-run")).await?;
            if verb.rehearsable && answer == serde_json::json!({}) {
                eprintln!("It is like this already, so nothing changes.");
            }
            output::object(&answer, format)
        }
        Answer::Operations => {
            let mut rows = request.all_pages(&api, limit).await?;
            if format == Format::Table {
                reports::explain_operations(&api, &mut rows).await?;
            }
            output::list(&rows, reports::OPERATIONS, format)
        }
        Answer::List(columns) => {
            output::list(&request.all_pages(&api, limit).await?, columns, format)
        }
        Answer::Document => output::object(&request.send(&api, false).await?, Format::Json),
        Answer::Text => output::raw(&request.on(&api).bytes_back().await?),
        Answer::Operation if is_set("dry-run") => {
            output::rehearsal(&request.send(&api, true).await?, format)
        }
        Answer::Operation if is_set("async") => {
            output::object(&request.send(&api, false).await?, format)
        }
        Answer::Operation => output::object(&finish(&api, &request, verb).await?, format),
    }
}

/// Returns the resource as the operation leaves it.
async fn finish(api: &Client, request: &Request, verb: &Verb) -> anyhow::Result<Value> {
    let operation: Operation = request.on(api).send().await?;
    eprintln!("{}: operation {}", operation.description, operation.id);
    // It goes on without this command, so a server's restart is worth waiting out.
    let api = api.with_timeouts(Duration::from_secs(20), Duration::from_secs(60));
    let mut operation = progress::follow(&api, operation, |line| {
        eprintln!("{}", output::plain(&line))
    })
    .await?;
    let wanted = |status: &Status| {
        verb.name == "cancel" && status.reason() == Some(trunkline_domain::Reason::Cancelled)
    };
    if let Some(status) = operation.error.take().filter(|status| !wanted(status)) {
        return Err(Error::Refused(status).into());
    }
    operation.response.remove("@type");
    // Some verbs' operations end with no resource in them.
    match request
        .path
        .split_once(':')
        .filter(|(target, _)| operation.response.is_empty() && !target.starts_with("/operations"))
    {
        Some((resource, _)) => Ok(api.get(resource).await?),
        None => Ok(operation.response.into()),
    }
}

fn switches(verb: &Verb) -> Vec<Arg> {
    let switch = |name, help| {
        Arg::new(name)
            .long(name)
            .help(help)
            .action(ArgAction::SetTrue)
    };
    let mut switches = Vec::new();
    if verb.rehearsable {
        switches.push(switch(
            "dry-run",
            "Checks everything and shows what would happen, but changes nothing",
        ));
    }
    if matches!(verb.answer, Answer::Operation) && verb.name != "wait" {
        switches.push(switch(
            "async",
            "Prints the operation at once, and does not wait for it",
        ));
    }
    if matches!(verb.answer, Answer::List(_) | Answer::Operations) {
        let limit = Arg::new("limit")
            .long("limit")
            .value_name("COUNT")
            .value_parser(clap::value_parser!(usize));
        switches.push(
            limit
                .default_value("1000")
                .help("The most rows to show; 0 is no limit"),
        );
    }
    switches
}

/// Names each faulty field by its flag, if it has one.
fn explain(verb: &Verb, status: &Status) -> String {
    let reason = status
        .reason()
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    let faults = status.faults();
    if faults.is_empty() {
        return format!("{}{reason}", output::plain(&status.message));
    }
    let line = |fault: &trunkline_domain::Fault| {
        format!(
            "\n  {}",
            output::plain(&format!(
                "{}: {}",
                verb.flag_for(&fault.field),
                in_flags(&fault.description)
            ))
        )
    };
    format!(
        "the request was refused{reason}{}",
        faults.iter().map(line).collect::<String>()
    )
}

fn in_flags(advice: &str) -> String {
    let own_words = [
        ("/cic/v1/pointOfPresences", "`trunkline pop list`"),
        ("/cic/v1/partners", "`trunkline partner list`"),
        (
            "exactly one of singlePortDirectJoint, lagDirectJoint and partnerJointInfo",
            "either --transceiver or --partner",
        ),
    ];
    own_words.iter().fold(
        trunkline_domain::line::in_short(advice),
        |text, (api, own)| text.replace(api, own),
    )
}
