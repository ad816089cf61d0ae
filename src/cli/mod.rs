//! The command-line client, which knows only the HTTP API.
//!
//! Most commands have the form `trunkline <resource> <verb>`. `catalog` lists those as data, in the
//! types of `verb`. This file turns the catalog into clap's commands, `request` turns the arguments
//! into an HTTP request, and `execute` sends it and prints the reply. `failure` reports what went
//! wrong. The commands `apply`, `export` and `demo` have a file each.

mod apply;
mod catalog;
mod connect;
mod demo;
mod display_names;
mod evacuation;
mod execute;
mod export;
mod failure;
mod inventory_edit;
mod lists;
mod names;
mod offboarding;
mod output;
pub mod progress;
mod refusal;
mod removals;
mod reports;
mod request;
mod verb;

use anyhow::Context;
pub use apply::Apply;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use connect::ApiOptions;
pub use demo::Demo;
pub use export::Export;
pub use failure::{Failure, report_usage_error};
use names::NameResolver;
use output::OutputOption;
use refusal::Wording;
use request::Request;
use trunkline_client::Client;

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct GlobalOptions {
    #[command(flatten)]
    api: ApiOptions,
    /// Where to create and list, and where names are looked up: an id, a name or ORGANIZATION/NAME
    #[arg(long, env = "TRUNKLINE_FOLDER", global = true)]
    folder: Option<String>,
    #[command(flatten)]
    output: OutputOption,
}

/// Returns a command for each noun of the catalog, with its verbs as subcommands.
pub fn commands() -> impl Iterator<Item = Command> {
    catalog::nouns().into_iter().map(|noun| {
        let verbs = noun
            .verbs
            .iter()
            .map(|verb| verb.command().args(execute::flags(verb)));
        GlobalOptions::augment_args(Command::new(noun.name))
            .subcommands(verbs)
            .about(noun.about)
            .arg_required_else_help(true)
            .subcommand_required(true)
    })
}

/// Returns the route of every verb, such as `GET /operations`.
pub fn routes() -> Vec<String> {
    let verbs = catalog::nouns().into_iter().flat_map(|noun| noun.verbs);
    verbs
        .map(|verb| format!("{} {}", verb.method, verb.path))
        .collect()
}

/// Runs one `trunkline <resource> <verb>`. `matches` are the arguments that follow the noun.
pub async fn run(noun_name: &str, matches: &ArgMatches) -> anyhow::Result<()> {
    let (verb_name, matches) = matches.subcommand().context("give a verb")?;
    let catalog = catalog::nouns();
    let noun = catalog.iter().find(|noun| noun.name == noun_name);
    let noun = noun.context("there is no such command")?;
    let verb = noun.verbs.iter().find(|verb| verb.name == verb_name);
    let verb = verb.context("there is no such verb")?;
    let options = GlobalOptions::from_arg_matches(matches)?;
    let format = options.output.format;
    let wording = Wording {
        catalog: &catalog,
        noun,
        verb,
    };
    let command = async |api: &Client| {
        let names = NameResolver::new(api, options.folder.as_deref(), verb.reads_history).await?;
        let request = Request::build(verb, matches, &names).await?;
        execute::run(api, verb, request, matches, format).await
    };
    options.api.run(format, Some(&wording), command).await
}
