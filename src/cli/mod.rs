//! The command-line client, which knows only the HTTP API.
//!
//! Most commands have the form `trunkline <resource> <verb>`. `catalog` lists those as data, in the
//! types of `verb`. This file turns the catalog into clap's commands, `request` turns the arguments
//! into an HTTP request, and `execute` sends it and prints the reply. The commands `apply`,
//! `export` and `demo` have a file each.

mod apply;
mod catalog;
mod connect;
mod demo;
mod execute;
mod export;
mod names;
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
use names::NameResolver;
use output::Format;
use request::Request;
use trunkline_client::Error;
use verb::Verb;

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct GlobalOptions {
    #[command(flatten)]
    api: ApiOptions,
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
    let verb = catalog::nouns()
        .into_iter()
        .filter(|noun| noun.name == noun_name)
        .flat_map(|noun| noun.verbs)
        .find(|verb| verb.name == verb_name)
        .context("there is no such verb")?;
    let result = run_verb(&verb, matches).await;
    result.map_err(|error| match error.downcast() {
        Ok(Error::Refused(status)) => anyhow::Error::msg(refusal::explain(&verb, &status)),
        Ok(client_error) => client_error.into(),
        Err(error) => error,
    })
}

async fn run_verb(verb: &Verb, matches: &ArgMatches) -> anyhow::Result<()> {
    let options = GlobalOptions::from_arg_matches(matches)?;
    let api = options.api.client()?;
    let names = NameResolver::new(&api, options.folder.as_deref()).await?;
    let request = Request::build(verb, matches, &names).await?;
    execute::run(&api, verb, request, matches, options.output).await
}
