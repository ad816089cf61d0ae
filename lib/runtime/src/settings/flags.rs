//! Says which of clap's flags are settings and which are secrets, and builds flags for the values
//! that files give.

use std::ffi::OsString;

use clap::{Arg, Command};

/// The id and the name of the flag that names the settings file.
pub const SETTINGS_FLAG: &str = "settings";

/// A flag that is added to the command line, because a file gives its value.
pub struct FlagFromFile {
    pub name: String,
    /// The value is `None` for a switch.
    pub value: Option<OsString>,
    /// Names the value's origin in errors, such as `server.toml:3` or `--token-file`.
    pub origin: String,
}

impl FlagFromFile {
    /// Returns `--name=value`, or `--name` for a switch.
    pub fn to_argument(&self) -> OsString {
        let mut argument = OsString::from(format!("--{}", self.name));
        if let Some(value) = &self.value {
            argument.push("=");
            argument.push(value);
        }
        argument
    }
}

/// The command's own settings, without those of its subcommands.
pub fn settings_of(command: &Command) -> impl Iterator<Item = &Arg> {
    command
        .get_arguments()
        .filter(|arg| arg.get_env().is_some() && arg.get_id() != SETTINGS_FLAG)
}

/// A setting is a secret if `--help` hides the value of its variable.
pub fn is_secret(arg: &Arg) -> bool {
    arg.is_hide_env_values_set()
}

pub fn long_name(arg: &Arg) -> &str {
    arg.get_long().unwrap_or_default()
}

/// The name of the flag that reads this secret from a file, such as `token-file`.
pub fn file_flag_name(secret: &Arg) -> String {
    format!("{}-file", long_name(secret))
}

pub fn is_file_flag_of(arg: &Arg, secret: &Arg) -> bool {
    is_secret(secret) && long_name(arg) == file_flag_name(secret)
}
