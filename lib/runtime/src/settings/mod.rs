//! Parses the command line, and completes it from files.
//!
//! A setting is any flag that has an environment variable. The flag wins over the variable, and the
//! variable wins over the settings file. At each of these three levels, a secret may be given as
//! the path of a file that holds it.

mod file;
mod flags;
mod secret;
mod suggestions;
#[cfg(test)]
mod tests;

use std::{ffi::OsString, path::PathBuf};

use anyhow::{Context, bail};
use clap::{
    Arg, ArgMatches, Command,
    error::{ContextKind, ErrorKind},
    parser::ValueSource,
    value_parser,
};
use file::SettingsFile;
use flags::{
    FlagFromFile, SETTINGS_FLAG, file_flag_name, is_file_flag_of, is_secret, long_name, settings_of,
};
use secret::read_secret;

/// Adds `--settings` to a command, and `--NAME-file` beside each of its secrets.
pub fn with_file_flags(command: Command) -> Command {
    let settings = Arg::new(SETTINGS_FLAG)
        .long(SETTINGS_FLAG)
        .env("TRUNKLINE_SETTINGS")
        .global(true)
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("A TOML file of settings, named as their flags are. Flags and variables win over it");
    with_secret_files(command).arg(settings.help_heading("Settings"))
}

/// Parses the process's arguments for a command that `with_file_flags` returned. Like clap, this
/// ends the process on an error.
pub fn matches(command: Command) -> ArgMatches {
    matches_or_error(command).unwrap_or_else(|error| error.exit())
}

/// Does what `matches` does, for a program that reports the error itself.
pub fn matches_or_error(command: Command) -> Result<ArgMatches, clap::Error> {
    try_matches(command, std::env::args_os().collect()).map_err(suggestions::without_unrelated)
}

/// Parses twice: leniently to learn which files are named, and then with those files' values.
fn try_matches(command: Command, mut arguments: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    let lenient = command.clone().ignore_errors(true);
    let Ok(given) = lenient.try_get_matches_from(&arguments) else {
        return command.try_get_matches_from(arguments);
    };
    let added =
        flags_from_files(&command, &given).map_err(|error| invalid_value(format!("{error:#}")))?;
    // The added flags are never on the process's real command line, where others could read them.
    let end_of_flags = arguments
        .iter()
        .position(|argument| argument == "--")
        .unwrap_or(arguments.len());
    arguments.splice(
        end_of_flags..end_of_flags,
        added.iter().map(FlagFromFile::to_argument),
    );
    command
        .try_get_matches_from(arguments)
        .map_err(|error| with_origin(error, &added))
}

/// If clap's error is about a flag that came from a file, makes the error name that file.
fn with_origin(error: clap::Error, added: &[FlagFromFile]) -> clap::Error {
    let usage = error
        .get(ContextKind::InvalidArg)
        .map(ToString::to_string)
        .unwrap_or_default();
    let name = usage
        .trim_start_matches('-')
        .split(' ')
        .next()
        .unwrap_or_default();
    let Some(flag) = added.iter().find(|flag| flag.name == name) else {
        return error;
    };
    let message = error.to_string();
    let first_paragraph = message
        .trim_start_matches("error: ")
        .split("\n\n")
        .next()
        .unwrap_or_default();
    invalid_value(format!("{}: {first_paragraph}", flag.origin))
}

fn invalid_value(message: String) -> clap::Error {
    clap::Error::raw(ErrorKind::InvalidValue, message + "\n")
}

fn with_secret_files(command: Command) -> Command {
    let file_flag = |secret: &Arg| {
        let mut variable = secret.get_env().unwrap_or_default().to_owned();
        variable.push("_FILE");
        Arg::new(file_flag_name(secret))
            .long(file_flag_name(secret))
            .env(variable)
            .global(secret.is_global_set())
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help_heading("Settings")
            .help(format!("Reads --{} from a file", long_name(secret)))
    };
    let file_flags: Vec<_> = command
        .get_arguments()
        .filter(|arg| is_secret(arg))
        .map(file_flag)
        .collect();
    command.args(file_flags).mut_subcommands(with_secret_files)
}

/// Returns what the files add to the flags and variables that the chosen subcommand was given.
fn flags_from_files(
    program: &Command,
    mut given: &ArgMatches,
) -> anyhow::Result<Vec<FlagFromFile>> {
    let mut command = program;
    let mut settings = Vec::from_iter(settings_of(program));
    while let Some((name, subcommand_matches)) = given.subcommand() {
        command = command
            .find_subcommand(name)
            .context("there is no such command")?;
        given = subcommand_matches;
        settings.retain(|arg| arg.is_global_set());
        settings.extend(settings_of(command));
    }
    let path_in = |id: &str| given.try_get_one::<PathBuf>(id).ok().flatten();
    let settings_file = path_in(SETTINGS_FLAG)
        .map(|path| SettingsFile::read(path, program))
        .transpose()?
        .unwrap_or_default();
    // clap orders the sources by precedence, so a flag compares greater than a variable.
    let source_of = |id: &str| {
        given
            .value_source(id)
            .filter(|source| *source != ValueSource::DefaultValue)
    };
    let is_file_flag = |arg: &Arg| settings.iter().any(|secret| is_file_flag_of(arg, secret));

    let mut added = Vec::new();
    for setting in settings.iter().filter(|arg| !is_file_flag(arg)) {
        let name = long_name(setting);
        let file_flag = file_flag_name(setting);
        let value_source = source_of(setting.get_id().as_str());
        let file_source = is_secret(setting).then(|| source_of(&file_flag)).flatten();
        if value_source.is_none() && file_source.is_none() {
            added.extend(settings_file.flags_for(setting)?);
        } else if value_source == file_source {
            bail!("--{name} and --{file_flag} are both set, as flags or as variables; drop one");
        } else if let Some(path) = path_in(&file_flag).filter(|_| file_source > value_source) {
            let secret = read_secret(path).with_context(|| format!("--{file_flag}"))?;
            added.push(FlagFromFile {
                name: name.to_owned(),
                value: Some(secret),
                origin: format!("--{file_flag}"),
            });
        }
    }
    Ok(added)
}
