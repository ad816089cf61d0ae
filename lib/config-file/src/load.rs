//! Reads a config file, and says all that is wrong with it at once.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use trunkline_domain::{
    Faults, Reason,
    config::ClusterConfig,
    id::ClusterId,
    inventory::{Inventory, PortPattern},
    shape::Shape,
};
use trunkline_wire::yaml::{self, Place, Places, Unreadable};

use crate::{
    Sources, Wanted,
    document::Document,
    resolve::{Keys, resolve},
};

/// The field that stands for the file's last line.
const END: &str = "the end";

/// A config file with its inventory: all that it takes to deploy.
pub struct Loaded {
    pub wanted: Wanted,
    pub inventory: Inventory,
    pub configs: BTreeMap<ClusterId, ClusterConfig>,
}

/// One line for each, as compilers write them. None quotes a key.
#[derive(Debug, thiserror::Error)]
pub struct Problems(Vec<(PathBuf, Place, String)>);

/// A file that has a tree, and its faults so far.
struct ParsedFile<'a> {
    path: &'a Path,
    text: String,
    shape: Shape,
    tree: Value,
    faults: Faults,
}

/// Reads the file, its inventory and its keys, and notes each of them in `sources`.
pub fn load(path: &Path, sources: &mut Sources) -> Result<Loaded, Problems> {
    let (mut sheet, document) = open_config(path, sources)?;
    let inventory = match load_inventory(
        &beside(
            path,
            document.inventory.as_deref().unwrap_or("inventory.yaml"),
        ),
        sources,
    ) {
        Ok(inventory) => inventory,
        Err(Problems(theirs)) => return Err(Problems([sheet.problems().0, theirs].concat())),
    };
    let keys = Keys {
        config: path,
        sources,
        may_keep: false,
    };
    let wanted = resolve(&document, &inventory, keys, &mut sheet.faults);
    let configs = wanted
        .as_ref()
        .and_then(|wanted| wanted.configs(&inventory));
    let (wanted, configs) = sheet.finish(wanted.zip(configs))?;
    Ok(Loaded {
        wanted,
        inventory,
        configs,
    })
}

/// Reads the file for an API that has the inventory, and may have the keys.
pub fn load_against(path: &Path, inventory: &Inventory) -> Result<Wanted, Problems> {
    let sources = &mut Sources::default();
    let (mut sheet, document) = open_config(path, sources)?;
    let wanted = resolve(
        &document,
        inventory,
        Keys {
            config: path,
            sources,
            may_keep: true,
        },
        &mut sheet.faults,
    );
    sheet.finish(wanted)
}

/// A path that a config file gives.
pub(crate) fn beside(config: &Path, path: &str) -> PathBuf {
    config.parent().unwrap_or(config).join(path.trim())
}

fn open_config<'a>(
    path: &'a Path,
    sources: &mut Sources,
) -> Result<(ParsedFile<'a>, Document), Problems> {
    let mut sheet = ParsedFile::open::<Document>(path, sources)?;
    keep_empty_keys(&mut sheet.tree);
    let document = sheet.conform()?;
    Ok((sheet, document))
}

/// `key: #abc` is an empty value to YAML. Dropping it as such would take the key off the session.
fn keep_empty_keys(tree: &mut Value) {
    fn inside<'a>(value: &'a mut Value, keys: &'a [&str]) -> impl Iterator<Item = &'a mut Value> {
        let entries = value.as_object_mut().into_iter().flatten();
        entries
            .filter(|(key, _)| keys.is_empty() || keys.contains(&key.as_str()))
            .map(|(_, value)| value)
    }
    let folders = inside(tree, &["folders"]).flat_map(|folders| inside(folders, &[]));
    let sections =
        folders.flat_map(|folder| inside(folder, &["connections", "public_connections"]));
    let keys = sections
        .flat_map(|section| inside(section, &[]))
        .flat_map(|entry| inside(entry, &["key", "key_env", "key_file"]));
    keys.filter(|key| key.is_null())
        .for_each(|key| *key = "".into());
}

fn load_inventory(path: &Path, sources: &mut Sources) -> Result<Inventory, Problems> {
    let mut sheet = ParsedFile::open::<Inventory>(path, sources)?;
    if sheet
        .faults
        .check(
            "points_of_presence",
            PortPattern::require_few_in(&sheet.tree),
        )
        .is_none()
    {
        return Err(sheet.problems());
    }
    let inventory: Inventory = sheet.conform()?;
    inventory.check(&mut sheet.faults);
    sheet.finish(Some(inventory))
}

impl<'a> ParsedFile<'a> {
    fn open<T: JsonSchema>(path: &'a Path, sources: &mut Sources) -> Result<Self, Problems> {
        let missing = |error| Unreadable {
            place: Place::START,
            description: format!("Cannot read it: {error}. Check the path."),
        };
        let mut read = || {
            let text = yaml::text(&sources.read(path).map_err(missing)?)?;
            let shape = Shape::of::<T>();
            Ok(Self {
                path,
                tree: yaml::tree(&text, &shape)?,
                faults: require_end(&text),
                text,
                shape,
            })
        };
        read().map_err(|Unreadable { place, description }| {
            Problems(vec![(path.to_owned(), place, description)])
        })
    }

    /// The document without its faulty parts, unless it cannot do without them.
    fn conform<T: DeserializeOwned>(&mut self) -> Result<T, Problems> {
        let tree = self.shape.conform(self.tree.take(), "", &mut self.faults);
        tree.and_then(|tree| T::deserialize(tree).ok())
            .ok_or_else(|| self.problems())
    }

    fn finish<T>(&self, value: Option<T>) -> Result<T, Problems> {
        value
            .filter(|_| self.faults.is_empty())
            .ok_or_else(|| self.problems())
    }

    fn problems(&self) -> Problems {
        let places = Places::of(&self.text, &self.shape);
        let end = Place {
            line: self.text.lines().count(),
            column: 1,
        };
        let problem = |fault: trunkline_domain::Fault| {
            let (place, text) = match fault.field.as_str() {
                END => (end, fault.description),
                field => (
                    places.find(field),
                    format!("{}: {}", last_key(field), fault.description),
                ),
            };
            (self.path.to_owned(), place, text)
        };
        let mut problems: Vec<_> = self.faults.clone().into_iter().map(problem).collect();
        problems.sort();
        Problems(problems)
    }
}

/// All that stood below a cut would be removed from the devices.
fn require_end(text: &str) -> Faults {
    let mut faults = Faults::default();
    if !yaml::is_whole(text) {
        let advice = "The file may be cut off. If this is the whole of it, add a last line of three dots: ...";
        faults.add(END, Reason::FieldRequired, advice);
    }
    faults
}

/// The line and the column say where it is, so the rest of its path would only be in the way.
fn last_key(field: &str) -> &str {
    // A name in brackets may have dots of its own.
    let before_names = field
        .rsplit_once("[\"")
        .filter(|_| field.ends_with("\"]"))
        .map_or(field, |(head, _)| head);
    &field[before_names.rfind('.').map_or(0, |dot| dot + 1)..]
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the file cannot be used, so nothing was changed")?;
        self.0
            .iter()
            .try_for_each(|(path, Place { line, column }, text)| {
                write!(f, "\n{}:{line}:{column}: {text}", path.display())
            })
    }
}
