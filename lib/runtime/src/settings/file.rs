//! The settings file. Its faults give a line and a name, and never quote a line, which may hold a secret.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Arg, Command};
use toml::{Spanned, Value};

use super::{Filled, file_twin, is_secret, name, secret_in, settings_of};

#[derive(Default)]
pub struct SettingsFile {
    /// Where its relative paths start.
    folder: PathBuf,
    entries: BTreeMap<String, Entry>,
}

struct Entry {
    value: Value,
    /// Such as `server.toml:3`.
    place: String,
}

impl SettingsFile {
    /// It may hold the settings of any of the program's commands, so that `serve` and `migrate` can share it.
    pub fn read(path: &Path, program: &Command) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("--settings: cannot read {}", path.display()))?;
        let place = |offset| {
            format!(
                "{}:{}",
                path.display(),
                1 + text.bytes().take(offset).filter(|b| *b == b'\n').count()
            )
        };
        let table: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
            let place = place(error.span().map_or(0, |span| span.start));
            let fault = error.message();
            // Only these faults quote a value.
            let fault = if fault.starts_with("invalid type") || fault.contains("integer `") {
                "the value is unusable"
            } else {
                fault
            };
            anyhow!("{place}: {fault}. Write each setting once, as name = \"value\".")
        })?;

        let known = all_names(program);
        let mut entries = BTreeMap::new();
        for (key, value) in table {
            let name = key.get_ref().replace('_', "-");
            let place = place(key.span().start);
            ensure!(
                !value.is_table(),
                "{place}: the file has no sections. Put each setting at its top level."
            );
            if !known.contains(name.as_str()) {
                let wanted = name.to_lowercase();
                let likeness = |other: &str| {
                    strsim::jaro_winkler(wanted.trim_start_matches("trunkline-"), other)
                };
                let nearest = known
                    .iter()
                    .filter(|other| likeness(other) > 0.85)
                    .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
                let advice = nearest.map_or("--help lists them.".to_owned(), |other| {
                    format!("Is `{other}` meant?")
                });
                bail!(
                    "{place}: {} has no setting {name:?}. {advice}",
                    program.get_name()
                );
            }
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

    /// The flags that stand for what the file says of a setting.
    pub fn flags(&self, setting: &Arg) -> anyhow::Result<Vec<Filled>> {
        let name = name(setting);
        let twin = file_twin(setting);
        let (entry, values) = match (
            self.entries.get(name),
            self.entries.get(&twin).filter(|_| is_secret(setting)),
        ) {
            (None, None) => return Ok(Vec::new()),
            (Some(entry), Some(_)) => bail!(
                "{}: `{name}` and `{twin}` are both set. Drop one.",
                entry.place
            ),
            (Some(entry), None) => (
                entry,
                self.values(setting, &entry.value).context(name.to_owned()),
            ),
            (None, Some(entry)) => {
                let path = entry.value.as_str().context("write a path in quotes");
                let secret = path.and_then(|path| secret_in(&self.folder.join(path)));
                (entry, secret.map(|secret| vec![Some(secret)]).context(twin))
            }
        };
        let filled = |value| Filled {
            name: name.to_owned(),
            value,
            place: entry.place.clone(),
        };
        Ok(values
            .context(entry.place.clone())?
            .into_iter()
            .map(filled)
            .collect())
    }

    fn values(&self, setting: &Arg, value: &Value) -> anyhow::Result<Vec<Option<OsString>>> {
        if !setting.get_action().takes_values() {
            let is_on = value
                .as_bool()
                .context("write true or false, with no quotes")?;
            return Ok(Vec::from_iter(is_on.then_some(None)));
        }
        let is_path = setting
            .get_value_names()
            .is_some_and(|names| names[0] == "FILE" || names[0] == "DIR");
        let word = |value: &Value| match value {
            Value::String(text) if text.is_empty() => {
                bail!("it is empty; give a value, or drop the line")
            }
            Value::String(text) if is_path => Ok(Some(self.folder.join(text).into())),
            Value::String(text) => Ok(Some(text.into())),
            // A secret's leading zeros or underscores would be lost.
            Value::Integer(number) if !is_path && !is_secret(setting) => {
                Ok(Some(number.to_string().into()))
            }
            _ => bail!("write one value, in quotes"),
        };
        match value {
            Value::Array(items) if setting.get_value_delimiter().is_some() => {
                items.iter().map(word).collect()
            }
            value => Ok(vec![word(value)?]),
        }
    }
}

fn all_names(command: &Command) -> BTreeSet<&str> {
    settings_of(command)
        .map(name)
        .chain(command.get_subcommands().flat_map(all_names))
        .collect()
}
