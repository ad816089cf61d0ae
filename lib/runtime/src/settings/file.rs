//! Reads the settings file. An error gives a line number and a setting's name, and never quotes the
//! line, which may hold a secret.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Arg, Command};
use toml::{Spanned, Value};

use super::{
    flags::{FlagFromFile, file_flag_name, is_secret, long_name, settings_of},
    secret::read_secret,
    suggestions::resembles,
};

#[derive(Default)]
pub struct SettingsFile {
    /// The folder that the file's relative paths start from.
    folder: PathBuf,
    entries: BTreeMap<String, Entry>,
}

struct Entry {
    value: Value,
    /// The file and the line, such as `server.toml:3`.
    place: String,
}

impl SettingsFile {
    /// The file may hold the settings of any of the program's commands, so that `serve` and
    /// `migrate` can share one file.
    pub fn read(path: &Path, program: &Command) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("--settings: cannot read {}", path.display()))?;
        let place_at = |offset| {
            let line_ends = text.bytes().take(offset).filter(|byte| *byte == b'\n');
            format!("{}:{}", path.display(), 1 + line_ends.count())
        };
        let table: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
            let place = place_at(error.span().map_or(0, |span| span.start));
            let message = error.message();
            // Only these two of the parser's messages quote a value.
            let message = if message.starts_with("invalid type") || message.contains("integer `") {
                "the value is unusable"
            } else {
                message
            };
            anyhow!("{place}: {message}. Write each setting once, as name = \"value\".")
        })?;

        let known_names = all_names(program);
        let mut entries = BTreeMap::new();
        for (key, value) in table {
            let name = key.get_ref().replace('_', "-");
            let place = place_at(key.span().start);
            ensure!(
                !value.is_table(),
                "{place}: the file has no sections. Put each setting at its top level."
            );
            ensure!(
                known_names.contains(name.as_str()),
                "{place}: {} has no setting {name:?}. {}",
                program.get_name(),
                advice_for_unknown(&name, &known_names)
            );
            ensure!(
                !entries.contains_key(&name),
                "{place}: `{name}` is set twice. Drop one."
            );
            entries.insert(name, Entry { value, place });
        }
        Ok(Self {
            folder: path.parent().unwrap_or(path).to_owned(),
            entries,
        })
    }

    /// Returns the flags that say what the file says about a setting: one flag for each value.
    pub fn flags_for(&self, setting: &Arg) -> anyhow::Result<Vec<FlagFromFile>> {
        let name = long_name(setting);
        let file_flag = file_flag_name(setting);
        let value_entry = self.entries.get(name);
        let file_entry = self.entries.get(&file_flag).filter(|_| is_secret(setting));
        let (entry, values) = match (value_entry, file_entry) {
            (None, None) => return Ok(Vec::new()),
            (Some(entry), Some(_)) => bail!(
                "{}: `{name}` and `{file_flag}` are both set. Drop one.",
                entry.place
            ),
            (Some(entry), None) => {
                let values = self.flag_values(setting, &entry.value);
                (entry, values.context(name.to_owned()))
            }
            (None, Some(entry)) => {
                let path = entry.value.as_str().context("write a path in quotes");
                let secret = path.and_then(|path| read_secret(&self.folder.join(path)));
                let values = secret.map(|secret| vec![Some(secret)]);
                (entry, values.context(file_flag))
            }
        };
        let values = values.context(entry.place.clone())?;
        let flag = |value| FlagFromFile {
            name: name.to_owned(),
            value,
            origin: entry.place.clone(),
        };
        Ok(values.into_iter().map(flag).collect())
    }

    /// Returns one item for each flag to add. A switch that is on is a single `None`.
    fn flag_values(&self, setting: &Arg, value: &Value) -> anyhow::Result<Vec<Option<OsString>>> {
        if !setting.get_action().takes_values() {
            let is_on = value
                .as_bool()
                .context("write true or false, with no quotes")?;
            return Ok(Vec::from_iter(is_on.then_some(None)));
        }
        let is_path = setting
            .get_value_names()
            .is_some_and(|names| names[0] == "FILE" || names[0] == "DIR");
        let flag_value = |value: &Value| match value {
            Value::String(text) if text.is_empty() => {
                bail!("it is empty; give a value, or drop the line")
            }
            Value::String(text) if is_path => Ok(Some(self.folder.join(text).into())),
            Value::String(text) => Ok(Some(text.into())),
            // A secret must be in quotes, since a number loses its leading zeros and underscores.
            Value::Integer(number) if !is_path && !is_secret(setting) => {
                Ok(Some(number.to_string().into()))
            }
            _ => bail!("write one value, in quotes"),
        };
        match value {
            Value::Array(items) if setting.get_value_delimiter().is_some() => {
                items.iter().map(flag_value).collect()
            }
            value => Ok(vec![flag_value(value)?]),
        }
    }
}

/// The names of the settings of a command and of all its subcommands.
fn all_names(command: &Command) -> BTreeSet<&str> {
    settings_of(command)
        .map(long_name)
        .chain(command.get_subcommands().flat_map(all_names))
        .collect()
}

/// Suggests the most similar known name. The writer may have used the variable's name.
fn advice_for_unknown(name: &str, known_names: &BTreeSet<&str>) -> String {
    let name = name.to_lowercase();
    let name = name.trim_start_matches("trunkline-");
    let similarity = |known: &str| strsim::jaro_winkler(name, known);
    let nearest = known_names
        .iter()
        .filter(|known| resembles(name, known))
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    nearest.map_or("--help lists them.".to_owned(), |known| {
        format!("Is `{known}` meant?")
    })
}
