//! Holds the crates, and the top-level modules of the largest ones, to a table of who may use whom.

use std::collections::BTreeSet;

use super::{
    modules::{ModuleTree, Target},
    workspace::{self, Crate},
};

/// A crate or a module, and all that it may use. A crate is named by its folder.
type Rule = (&'static str, &'static [&'static str]);

/// `*` at the end of a name matches any ending.
const CRATES: &[Rule] = &[
    ("domain", &[]),
    // These three know nothing of Trunkline, so they may not even use `domain`.
    ("lib/tls", &[]),
    ("lib/runtime", &["lib/tls"]),
    ("lib/oidc", &["lib/tls"]),
    ("lib/wire", &["domain"]),
    ("lib/client", &["domain", "lib/wire", "lib/tls"]),
    ("lib/config-file", &["domain", "lib/client", "lib/wire"]),
    ("lib/device", &["domain"]),
    ("entities", &["domain", "lib/tls"]),
    ("workflows", &["domain", "entities", "lib/tls"]),
    (
        "service",
        &["domain", "workflows", "entities", "lib/wire", "lib/oidc"],
    ),
    // Without `entities` and `workflows`, no handler can get around the service's permission
    // checks.
    ("api", &["domain", "service", "lib/wire", "lib/runtime"]),
    ("agent", &["domain", "lib/*"]),
    ("monapp", &["domain", "lib/*"]),
    ("terraform", &["domain", "lib/*"]),
    ("src", &["*"]),
    ("tests", &["*"]),
];

/// For each of these crates, the sibling modules and the other crates that its top-level modules
/// may use. Every module may also use `domain`, and the items that its crate's `lib.rs` defines.
const MODULES: &[(&str, &[Rule])] = &[
    (
        "workflows",
        &[
            ("keyed_semaphore", &[]),
            ("engine", &["entities"]),
            (
                "dispatch",
                &[
                    "engine",
                    "delivery",
                    "keyed_semaphore",
                    "entities",
                    "lib/tls",
                ],
            ),
            ("events", &["entities"]),
            ("delivery", &["entities", "lib/tls"]),
            ("steps", &["engine", "events", "entities"]),
            ("catalog", &["steps", "engine"]),
            ("accept", &["catalog", "steps", "engine", "entities"]),
            ("rollout", &["steps", "engine", "entities"]),
            (
                "jobs",
                &["accept", "engine", "events", "entities", "lib/tls"],
            ),
        ],
    ),
    (
        "api",
        &[
            ("http", &["service", "lib/wire", "lib/runtime"]),
            ("rest", &["http", "service", "lib/wire", "lib/runtime"]),
            ("dashboard", &["http", "service", "lib/wire"]),
            ("entry", &["dashboard", "http"]),
        ],
    ),
];

#[test]
fn every_crate_and_top_level_module_uses_only_what_the_table_allows() {
    let crates = workspace::crates();
    let mut violations: BTreeSet<_> = crates.iter().flat_map(crate_violations).collect();
    for (folder, rules) in MODULES {
        let member = crates.iter().find(|member| member.folder == *folder);
        violations.extend(module_violations(member.unwrap(), rules, &crates));
    }
    assert!(
        violations.is_empty(),
        "Move the code, or change the tables in {}:\n{}",
        file!(),
        Vec::from_iter(violations).join("\n")
    );
}

fn crate_violations(member: &Crate) -> Vec<String> {
    let folder = &member.folder;
    if !has_rule(CRATES, folder) {
        return vec![format!("The crate {folder} is missing from CRATES.")];
    }
    let dependencies = member.dependencies.iter();
    dependencies
        .filter(|dependency| !allows(CRATES, folder, dependency))
        .map(|dependency| format!("The crate {folder} may not depend on {dependency}."))
        .collect()
}

fn module_violations(member: &Crate, rules: &[Rule], crates: &[Crate]) -> Vec<String> {
    let folder = &member.folder;
    let tree = ModuleTree::parse(&member.root_file);
    let mut violations: Vec<_> = tree
        .top_level_modules()
        .filter(|module| !has_rule(rules, module))
        .map(|module| format!("The module {folder}::{module} is missing from MODULES."))
        .collect();

    for reference in tree.references() {
        let Some(user) = reference.source.first() else {
            continue;
        };
        let used = match &reference.target {
            Target::Module(path) => path.first(),
            Target::External(name) => crates
                .iter()
                .find(|candidate| candidate.import_name == *name)
                .map(|used_crate| &used_crate.folder),
        };
        if let Some(used) = used
            && used != user
            && used != "domain"
            && !allows(rules, user, used)
        {
            let file = reference.file.display();
            violations.push(format!(
                "{folder}::{user} may not use {used}, but {file} does."
            ));
        }
    }
    violations
}

fn has_rule(rules: &[Rule], user: &str) -> bool {
    rules.iter().any(|(name, _)| *name == user)
}

fn allows(rules: &[Rule], user: &str, used: &str) -> bool {
    let matches = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(prefix) => used.starts_with(prefix),
        None => used == *pattern,
    };
    rules
        .iter()
        .any(|(name, allowed)| *name == user && allowed.iter().any(matches))
}
