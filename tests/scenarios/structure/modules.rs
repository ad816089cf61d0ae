//! Parses a crate's source, and finds out which modules and crates each of its modules names.
//!
//! A path counts for the module that defines the item, however many imports and re-exports lie in
//! between. Code under `#[cfg(test)]` is left out. Macros are not expanded, but the paths in their
//! arguments and definitions count where they are written.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{TokenStream, TokenTree};
use syn::{Attribute, Ident, Item, UseTree, visit::Visit};

/// The names that lead from a crate's root to a module. The root's own path is empty.
pub type ModulePath = Vec<String>;

/// Says that the code of `source`, which is in `file`, names something in `target`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub source: ModulePath,
    pub file: PathBuf,
    pub target: Target,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// A module of the same crate, or an item that this module defines.
    Module(ModulePath),
    /// A name from outside the crate, such as that of another crate.
    External(String),
}

pub struct ModuleTree {
    modules: BTreeMap<ModulePath, Module>,
}

impl ModuleTree {
    pub fn parse(root_file: &Path) -> Self {
        let mut tree = Self {
            modules: BTreeMap::new(),
        };
        let dir = root_file.parent().unwrap();
        tree.add(Vec::new(), root_file, dir, &items_in(root_file));
        tree
    }

    pub fn top_level_modules(&self) -> impl Iterator<Item = &str> {
        let paths = self.modules.keys().filter(|path| path.len() == 1);
        paths.map(|path| path[0].as_str())
    }

    pub fn references(&self) -> BTreeSet<Reference> {
        let mut references = BTreeSet::new();
        for (source, module) in &self.modules {
            for path in &module.paths {
                let target = match self.resolve(source, path, &mut Vec::new()) {
                    // A lone word that matches a module's name is a variable.
                    Resolved::Module(_) if path.len() == 1 => continue,
                    Resolved::Module(owner) | Resolved::Item(owner) => Target::Module(owner),
                    Resolved::External(name) => Target::External(name),
                };
                references.insert(Reference {
                    source: source.clone(),
                    file: module.file.clone(),
                    target,
                });
            }
        }
        references
    }

    /// Adds a module and all its descendants. `dir` holds the files of the module's children.
    fn add(&mut self, path: ModulePath, file: &Path, dir: &Path, items: &[Item]) {
        let mut module = Module {
            file: file.to_owned(),
            ..Module::default()
        };
        for item in items {
            let Item::Mod(child) = item else {
                module.defined.extend(name_of(item).map(Ident::to_string));
                module.visit_item(item);
                continue;
            };
            if is_test_only(&child.attrs) {
                continue;
            }
            let name = child.ident.to_string();
            let child_dir = dir.join(&name);
            let child_path = extended(&path, name);
            if let Some((_, inline_items)) = &child.content {
                self.add(child_path, file, &child_dir, inline_items);
            } else {
                let mut child_file = child_dir.with_extension("rs");
                if !child_file.exists() {
                    child_file = child_dir.join("mod.rs");
                }
                self.add(child_path, &child_file, &child_dir, &items_in(&child_file));
            }
        }
        self.modules.insert(path, module);
    }

    /// Follows a path that is written in the module `scope`.
    fn resolve(&self, scope: &[String], path: &[String], pending: &mut Lookups) -> Resolved {
        let mut current = scope.to_vec();
        for (position, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => current.clear(),
                "super" => drop(current.pop()),
                "self" => {}
                _ => match self.look_up(&current, name, pending) {
                    Some(Resolved::Module(module)) => current = module,
                    Some(resolved) => return resolved,
                    None if position == 0 => return Resolved::External(name.clone()),
                    // A macro has defined the item.
                    None => return Resolved::Item(current),
                },
            }
        }
        Resolved::Module(current)
    }

    /// Finds what one name means in the module `scope`.
    fn look_up(&self, scope: &[String], name: &str, pending: &mut Lookups) -> Option<Resolved> {
        let full_path = extended(scope, name.to_owned());
        if self.modules.contains_key(&full_path) {
            return Some(Resolved::Module(full_path));
        }
        let module = &self.modules[scope];
        let own_item = || {
            let is_defined = module.defined.contains(name);
            is_defined.then(|| Resolved::Item(scope.to_vec()))
        };
        if pending.contains(&full_path) {
            return own_item();
        }

        pending.push(full_path);
        let resolved = match module.imports.get(name) {
            Some(import) => Some(self.resolve(scope, import, pending)),
            None => own_item().or_else(|| self.look_up_in_globs(scope, name, pending)),
        };
        pending.pop();
        resolved
    }

    fn look_up_in_globs(
        &self,
        scope: &[String],
        name: &str,
        pending: &mut Lookups,
    ) -> Option<Resolved> {
        let globs = &self.modules[scope].globs;
        // A name that starts a glob's own path cannot come from a glob.
        if globs.iter().any(|glob| glob[0] == name) {
            return None;
        }
        globs
            .iter()
            .find_map(|glob| match self.resolve(scope, glob, pending) {
                Resolved::Module(module) => self.look_up(&module, name, pending),
                Resolved::Item(_) | Resolved::External(_) => None,
            })
    }
}

/// The full paths of the lookups that are under way. An import can lead back to its own name, as
/// `use tokio;` does, and must then not be followed again.
type Lookups = Vec<Vec<String>>;

enum Resolved {
    Module(ModulePath),
    /// An item, given by the module that defines it.
    Item(ModulePath),
    External(String),
}

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// The names of the items that the module defines.
    defined: BTreeSet<String>,
    /// The path behind each name that the module imports.
    imports: BTreeMap<String, Vec<String>>,
    /// The path of each `use path::*`.
    globs: Vec<Vec<String>>,
    /// Every path that is written in the module.
    paths: BTreeSet<Vec<String>>,
}

impl Module {
    fn add_use_tree(&mut self, prefix: &[String], tree: &UseTree) {
        match tree {
            UseTree::Path(step) => {
                self.add_use_tree(&extended(prefix, step.ident.to_string()), &step.tree);
            }
            UseTree::Group(group) => {
                for branch in &group.items {
                    self.add_use_tree(prefix, branch);
                }
            }
            UseTree::Name(leaf) => self.add_import(prefix, &leaf.ident, &leaf.ident),
            UseTree::Rename(leaf) => self.add_import(prefix, &leaf.ident, &leaf.rename),
            UseTree::Glob(_) => {
                self.globs.push(prefix.to_vec());
                self.paths.insert(prefix.to_vec());
            }
        }
    }

    fn add_import(&mut self, prefix: &[String], name: &Ident, alias: &Ident) {
        let path = extended(prefix, name.to_string());
        let local_name = match prefix.last() {
            Some(parent) if alias == "self" => parent.clone(),
            _ => alias.to_string(),
        };
        self.imports.insert(local_name, path.clone());
        self.paths.insert(path);
    }

    /// Adds each run of words that `::` joins. `prefix` is the `a::b` of tokens in `a::b::{…}`.
    fn add_paths_in_tokens(&mut self, prefix: &[String], tokens: TokenStream) {
        let mut path = Vec::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            let continues_path = std::mem::take(&mut colons) == 2;
            if !continues_path {
                self.add_long_path(std::mem::replace(&mut path, prefix.to_vec()));
            }
            match token {
                TokenTree::Ident(word) => path.push(word.to_string()),
                TokenTree::Group(group) => self.add_paths_in_tokens(&path, group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.add_long_path(path);
    }

    /// Ignores a lone word, which in a macro may as well be a field or a keyword.
    fn add_long_path(&mut self, path: Vec<String>) {
        if path.len() > 1 {
            self.paths.insert(path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_test_only(&item.attrs) {
            self.add_use_tree(&[], &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path.segments.iter().map(|step| step.ident.to_string());
        self.paths.insert(names.collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.add_paths_in_tokens(&[], tokens.clone());
    }
}

fn items_in(file: &Path) -> Vec<Item> {
    let name = file.display();
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{name}: {error}"));
    let parsed = syn::parse_file(&text).unwrap_or_else(|error| panic!("{name}: {error}"));
    parsed.items
}

fn name_of(item: &Item) -> Option<&Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        _ => None,
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        let condition = attribute.parse_args::<Ident>();
        attribute.path().is_ident("cfg") && condition.is_ok_and(|word| word == "test")
    })
}

fn extended(path: &[String], name: String) -> Vec<String> {
    [path, &[name]].concat()
}
