//! Reads a config file and its inventory, and reports all their faults at once.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use trunkline_domain::{
    Fault, Faults, Reason,
    config::ClusterConfig,
    cut_notice,
    id::ClusterId,
    inventory::{Inventory, PortPattern},
    shape::Shape,
};
use trunkline_wire::yaml::{self, ParseError, Place, Places};

use crate::{
    Sources, WantedState,
    document::Document,
    resolve::{Context, resolve},
    sources::relative_to_config,
};

/// A fault with this field name is reported at the file's last line.
const END_OF_FILE: &str = "the end";

/// A config file with its inventory, which is all that a deploy needs.
pub struct LoadedConfig {
    pub wanted: WantedState,
    pub inventory: Inventory,
    pub configs: BTreeMap<ClusterId, ClusterConfig>,
}

/// The reasons why a file cannot be used. Each is shown on one line, in the form that compilers
/// use. None of them quotes a BGP key.
#[derive(Debug, thiserror::Error)]
pub struct Problems {
    listed: Vec<Problem>,
    cut_notice: Option<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Problem {
    path: PathBuf,
    place: Place,
    description: String,
}

/// A file that is valid YAML, with the faults that have been found in it so far.
struct ParsedFile<'a> {
    path: &'a Path,
    text: String,
    shape: Shape,
    tree: Value,
    faults: Faults,
}

/// Reads the file, its inventory and its key files, and records each of them in `sources`.
pub fn load(path: &Path, sources: &mut Sources) -> Result<LoadedConfig, Problems> {
    let (mut file, document) = open_config(path, sources)?;
    let inventory_name = document.inventory.as_deref().unwrap_or("inventory.yaml");
    let inventory = match load_inventory(&relative_to_config(path, inventory_name), sources) {
        Ok(inventory) => inventory,
        Err(inventory_problems) => {
            let mut problems = file.problems();
            problems.listed.extend(inventory_problems.listed);
            problems.cut_notice = problems.cut_notice.or(inventory_problems.cut_notice);
            return Err(problems);
        }
    };
    let context = Context {
        config_path: path,
        sources,
        has_api: false,
    };
    let wanted = resolve(&document, &inventory, context, &mut file.faults);
    let configs = wanted
        .as_ref()
        .and_then(|wanted| wanted.configs(&inventory));
    let (wanted, configs) = file.finish(wanted.zip(configs))?;
    Ok(LoadedConfig {
        wanted,
        inventory,
        configs,
    })
}

/// Reads a file that is to be applied to an API, with that API's inventory. Such a file may leave
/// its BGP keys to the API.
pub fn load_against(path: &Path, inventory: &Inventory) -> Result<WantedState, Problems> {
    let sources = &mut Sources::default();
    let (mut file, document) = open_config(path, sources)?;
    let context = Context {
        config_path: path,
        sources,
        has_api: true,
    };
    let wanted = resolve(&document, inventory, context, &mut file.faults);
    file.finish(wanted)
}

fn open_config<'a>(
    path: &'a Path,
    sources: &mut Sources,
) -> Result<(ParsedFile<'a>, Document), Problems> {
    let mut file = ParsedFile::open::<Document>(path, sources)?;
    keep_empty_keys(&mut file.tree);
    let document = file.conform()?;
    Ok((file, document))
}

/// Turns each null BGP key into an empty one, which is refused later. YAML reads `key: #abc` as
/// null, and to treat that as absent would take the key off the BGP session.
fn keep_empty_keys(tree: &mut Value) {
    /// The values under these keys of an object. With no keys, all of its values.
    fn children<'a>(value: &'a mut Value, keys: &'a [&str]) -> impl Iterator<Item = &'a mut Value> {
        let entries = value.as_object_mut().into_iter().flatten();
        entries
            .filter(|(key, _)| keys.is_empty() || keys.contains(&key.as_str()))
            .map(|(_, value)| value)
    }
    let folders = children(tree, &["folders"]).flat_map(|folders| children(folders, &[]));
    let sections =
        folders.flat_map(|folder| children(folder, &["connections", "public_connections"]));
    let keys = sections
        .flat_map(|section| children(section, &[]))
        .flat_map(|entry| children(entry, &["key", "key_env", "key_file"]));
    for key in keys.filter(|key| key.is_null()) {
        *key = "".into();
    }
}

fn load_inventory(path: &Path, sources: &mut Sources) -> Result<Inventory, Problems> {
    let mut file = ParsedFile::open::<Inventory>(path, sources)?;
    let port_limit = PortPattern::require_within_port_limit(&file.tree);
    if file
        .faults
        .check("points_of_presence", port_limit)
        .is_none()
    {
        return Err(file.problems());
    }
    let inventory: Inventory = file.conform()?;
    inventory.check(&mut file.faults);
    file.finish(Some(inventory))
}

impl<'a> ParsedFile<'a> {
    /// Reads and parses a file that should have the shape of `T`.
    fn open<T: JsonSchema>(path: &'a Path, sources: &mut Sources) -> Result<Self, Problems> {
        let to_problems = |ParseError { place, description }| Problems {
            listed: vec![Problem {
                path: path.to_owned(),
                place,
                description,
            }],
            cut_notice: None,
        };
        let bytes = sources.read(path).map_err(|error| {
            to_problems(ParseError {
                place: Place::START,
                description: format!("Cannot read it: {error}. Check the path."),
            })
        })?;
        let text = yaml::decode_document(&bytes).map_err(to_problems)?;
        let shape = Shape::of::<T>();
        Ok(Self {
            path,
            tree: yaml::parse_tree(&text, &shape).map_err(to_problems)?,
            faults: require_complete(&text),
            text,
            shape,
        })
    }

    /// Deserializes the tree without its faulty parts, and records their faults. This fails only if
    /// `T` cannot do without one of those parts.
    fn conform<T: DeserializeOwned>(&mut self) -> Result<T, Problems> {
        let tree = self.shape.conform(self.tree.take(), "", &mut self.faults);
        tree.and_then(|tree| T::deserialize(tree).ok())
            .ok_or_else(|| self.problems())
    }

    /// Returns the value only if the file has no faults.
    fn finish<T>(&self, value: Option<T>) -> Result<T, Problems> {
        value
            .filter(|_| self.faults.is_empty())
            .ok_or_else(|| self.problems())
    }

    /// Gives each fault its line and column, and sorts the faults by those.
    fn problems(&self) -> Problems {
        let places = Places::of(&self.text, &self.shape);
        let last_line = Place {
            line: yaml::lines(&self.text).count(),
            column: 1,
        };
        let to_problem = |fault: Fault| {
            let path = self.path.to_owned();
            if fault.field == END_OF_FILE {
                return Problem {
                    path,
                    place: last_line,
                    description: fault.description,
                };
            }
            Problem {
                path,
                place: places.find(&fault.field).unwrap_or(Place::START),
                description: format!("{}: {}", last_key(&fault.field), fault.description),
            }
        };
        let faults: Vec<_> = self.faults.clone().into_iter().collect();
        let cut_notice = cut_notice(&faults);
        let mut listed: Vec<_> = faults.into_iter().map(to_problem).collect();
        listed.sort();
        Problems { listed, cut_notice }
    }
}

/// A file that was cut off must be refused, or all that stood below the cut would be removed from
/// the devices.
fn require_complete(text: &str) -> Faults {
    let mut faults = Faults::default();
    if !yaml::is_complete(text) {
        let advice = "The file may be cut off. If this is the whole of it, add a last line of three dots: ...";
        faults.add(END_OF_FILE, Reason::FieldRequired, advice);
    }
    faults
}

/// Shortens a field's path to its last key. The line and the column already say where the field is,
/// so the rest of the path would only be in the way.
fn last_key(field: &str) -> &str {
    // A name in brackets may have dots of its own.
    let before_name = field
        .rsplit_once("[\"")
        .filter(|_| field.ends_with("\"]"))
        .map_or(field, |(start, _)| start);
    &field[before_name.rfind('.').map_or(0, |dot| dot + 1)..]
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the file cannot be used, so nothing was changed")?;
        for problem in &self.listed {
            let path = problem.path.display();
            let Place { line, column } = problem.place;
            write!(f, "\n{path}:{line}:{column}: {}", problem.description)?;
        }
        if let Some(notice) = &self.cut_notice {
            write!(f, "\n{notice}")?;
        }
        Ok(())
    }
}
