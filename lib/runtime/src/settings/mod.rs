//! Reads the command line, and fills it up from files. A setting is any flag that has a variable. A flag wins over the
//! variable, and that over the settings file. A secret may be in a file of its own at each of these three levels.

mod file;
#[cfg(test)]
mod tests;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use clap::{
    Arg, ArgMatches, Command,
    error::{ContextKind, ErrorKind},
    parser::ValueSource,
    value_parser,
};
use file::SettingsFile;

const SETTINGS: &str = "settings";

/// A flag that a file gives, and where.
struct Filled {
    name: String,
    /// `None` for a switch.
    value: Option<OsString>,
    place: String,
}

/// Adds `--settings`, and `--NAME-file` beside each secret.
pub fn with_file_flags(command: Command) -> Command {
    let settings = (Arg::new(SETTINGS)
        .long(SETTINGS)
        .env("TRUNKLINE_SETTINGS")
        .global(true))
    .value_name("FILE")
    .value_parser(value_parser!(PathBuf))
    .help("A TOML file of settings, named as their flags are. Flags and variables win over it");
    with_secret_files(command).arg(settings.help_heading("Settings"))
}

/// For a command `with_file_flags`. It ends the process on a fault, as clap does.
pub fn matches(command: Command) -> ArgMatches {
    try_matches(command, std::env::args_os().collect()).unwrap_or_else(|error| error.exit())
}

fn try_matches(command: Command, mut words: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    let Ok(given) = command
        .clone()
        .ignore_errors(true)
        .try_get_matches_from(&words)
    else {
        return command.try_get_matches_from(words);
    };
    let refuse = |message: String| clap::Error::raw(ErrorKind::InvalidValue, message + "\n");
    let filled = fill(&command, &given).map_err(|error| refuse(format!("{error:#}")))?;
    // These words are never on the process's own command line, where others could read them.
    let end = words
        .iter()
        .position(|word| word == "--")
        .unwrap_or(words.len());
    words.splice(end..end, filled.iter().map(Filled::word));
    command.try_get_matches_from(words).map_err(|error| {
        let flag = error
            .get(ContextKind::InvalidArg)
            .map(ToString::to_string)
            .unwrap_or_default();
        let name = flag
            .trim_start_matches('-')
            .split(' ')
            .next()
            .unwrap_or_default();
        let Some(source) = filled.iter().find(|filled| filled.name == name) else {
            return error;
        };
        let text = error.to_string();
        let fault = text
            .trim_start_matches("error: ")
            .split("\n\n")
            .next()
            .unwrap_or_default();
        refuse(format!("{}: {fault}", source.place))
    })
}

fn with_secret_files(command: Command) -> Command {
    let beside = |secret: &Arg| {
        let mut variable = secret.get_env().unwrap_or_default().to_owned();
        variable.push("_FILE");
        (Arg::new(file_twin(secret))
            .long(file_twin(secret))
            .env(variable)
            .global(secret.is_global_set()))
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help_heading("Settings")
        .help(format!("Reads --{} from a file", name(secret)))
    };
    let twins: Vec<_> = command
        .get_arguments()
        .filter(|arg| is_secret(arg))
        .map(beside)
        .collect();
    command.args(twins).mut_subcommands(with_secret_files)
}

/// What the files add to the flags and variables that the chosen subcommand was given.
fn fill(program: &Command, mut given: &ArgMatches) -> anyhow::Result<Vec<Filled>> {
    let mut command = program;
    let mut settings = Vec::from_iter(settings_of(program));
    while let Some((name, inner)) = given.subcommand() {
        command = command
            .find_subcommand(name)
            .context("there is no such command")?;
        given = inner;
        settings.retain(|arg| arg.is_global_set());
        settings.extend(settings_of(command));
    }
    let path = |id: &str| given.try_get_one::<PathBuf>(id).ok().flatten();
    let file = path(SETTINGS)
        .map(|path| SettingsFile::read(path, program))
        .transpose()?
        .unwrap_or_default();
    let source = |id: &str| {
        given
            .value_source(id)
            .filter(|source| *source != ValueSource::DefaultValue)
    };

    let mut filled = Vec::new();
    for setting in settings
        .iter()
        .filter(|arg| !settings.iter().any(|other| is_twin(arg, other)))
    {
        let name = name(setting);
        let twin = file_twin(setting);
        let direct = source(setting.get_id().as_str());
        let by_file = is_secret(setting).then(|| source(&twin)).flatten();
        if direct.is_none() && by_file.is_none() {
            filled.extend(file.flags(setting)?);
        } else if direct == by_file {
            bail!("--{name} and --{twin} are both set, as flags or as variables; drop one");
        } else if let Some(path) = path(&twin).filter(|_| by_file > direct) {
            let value = secret_in(path).with_context(|| format!("--{twin}"))?;
            filled.push(Filled {
                name: name.to_owned(),
                value: Some(value),
                place: format!("--{twin}"),
            });
        }
    }
    Ok(filled)
}

fn secret_in(path: &Path) -> anyhow::Result<OsString> {
    // What names no file may be the secret itself.
    let text = std::fs::read_to_string(path).context("cannot read the file that it names")?;
    let secret = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n']);
    ensure!(!secret.trim().is_empty(), "{} is empty", path.display());
    ensure!(
        !secret.contains(['\r', '\n', '\0']),
        "{} must hold the secret alone, on one line",
        path.display()
    );
    Ok(secret.into())
}

fn settings_of(command: &Command) -> impl Iterator<Item = &Arg> {
    command
        .get_arguments()
        .filter(|arg| arg.get_env().is_some() && arg.get_id() != SETTINGS)
}

fn is_secret(arg: &Arg) -> bool {
    arg.is_hide_env_values_set()
}

fn is_twin(arg: &Arg, of: &Arg) -> bool {
    is_secret(of) && name(arg) == file_twin(of)
}

fn name(arg: &Arg) -> &str {
    arg.get_long().unwrap_or_default()
}

fn file_twin(secret: &Arg) -> String {
    format!("{}-file", name(secret))
}

impl Filled {
    fn word(&self) -> OsString {
        let mut word = OsString::from(format!("--{}", self.name));
        word.extend(
            self.value
                .iter()
                .flat_map(|value| ["=".as_ref(), value.as_os_str()]),
        );
        word
    }
}
