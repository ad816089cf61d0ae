//! Checks that no sibling modules import each other, directly or in a longer circle.
//!
//! Each sibling counts together with all its descendants. A child may use the items that its
//! parent defines, and a parent may use its children.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::{Path, PathBuf},
};

use super::{
    modules::{ModulePath, ModuleTree, Target},
    workspace,
};

/// The modules of sea-orm's entities. Their relations name each other as foreign keys do, so
/// together they count as one layer below all queries: any module may name them, and they may name
/// no other module.
const TABLES: &str = "tables";

/// For each child of one module, the siblings that it names, each with the files that do so.
type Graph = BTreeMap<String, BTreeMap<String, BTreeSet<PathBuf>>>;

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut report = String::new();
    for member in workspace::crates() {
        if member.folder != "tests" {
            report += &describe_circles(&member.import_name, &member.root_file);
        }
    }
    assert!(
        report.is_empty(),
        "Move what these modules share into a module of its own:\n{report}"
    );
}

#[test]
fn a_circle_is_found_through_re_exports_descendants_inline_paths_and_macros() {
    let report = circles_in(&[
        ("lib.rs", "mod a; mod b; mod c; pub use b::B;"),
        ("a.rs", "use crate::{B as Renamed};"),
        ("b/mod.rs", "mod inner; pub struct B;"),
        ("b/inner.rs", "fn f() { super::super::c::run() }"),
        ("c.rs", "pub fn run() { println!(\"{}\", crate::a::NAME) }"),
    ]);
    let expected = "sample: a -> b -> c -> a
    a names b in a.rs
    b names c in b/inner.rs
    c names a in c.rs
";
    assert_eq!(report, expected);

    let report = circles_in(&[
        ("lib.rs", "mod outer;"),
        ("outer/mod.rs", "mod a; mod b; use a::A; use b::*;"),
        ("outer/a.rs", "use super::*; pub struct A(B);"),
        ("outer/b.rs", "pub struct B(super::A);"),
    ]);
    assert!(
        report.starts_with("sample::outer: a -> b -> a\n"),
        "{report}"
    );
}

#[test]
fn a_parents_own_items_test_modules_and_tables_make_no_circle() {
    let report = circles_in(&[
        ("lib.rs", "mod a; mod b; mod tables; struct Shared(a::A);"),
        ("a.rs", "use crate::{b::B, tables::Row}; pub struct A;"),
        (
            "b.rs",
            "use crate::Shared; #[cfg(test)] mod tests { use crate::a::A; }",
        ),
        ("tables.rs", "pub struct Row;"),
    ]);
    assert_eq!(report, "");
}

#[test]
fn a_table_may_name_another_areas_table_but_no_query() {
    let report = circles_in(&[
        ("lib.rs", "mod a; mod b;"),
        (
            "a/mod.rs",
            "pub mod tables; pub struct A(crate::b::tables::Row);",
        ),
        ("a/tables.rs", "pub struct Row(crate::b::tables::Row);"),
        ("b/mod.rs", "pub mod tables; pub struct B(crate::a::A);"),
        ("b/tables.rs", "pub struct Row(crate::a::A);"),
    ]);
    assert_eq!(report, "sample: the table b::tables names a\n");
}

/// Writes these files as a crate named `sample`, and describes its circles.
fn circles_in(files: &[(&str, &str)]) -> String {
    let dir = tempfile::tempdir().unwrap();
    for (name, source) in files {
        let file = dir.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, source).unwrap();
    }
    describe_circles("sample", &dir.path().join("lib.rs"))
}

/// Names each circle of a crate and the files that close it. The text is empty if there is none.
fn describe_circles(crate_name: &str, root_file: &Path) -> String {
    let mut report = String::new();
    for reference in ModuleTree::parse(root_file).references() {
        if let Target::Module(target) = &reference.target
            && is_table(&reference.source)
            && !is_table(target)
        {
            let table = reference.source.join("::");
            report += &format!(
                "{crate_name}: the table {table} names {}\n",
                target.join("::")
            );
        }
    }
    for (parent, graph) in sibling_graphs(root_file) {
        let parent_name = [&[crate_name.to_owned()], &parent[..]].concat().join("::");
        for circle in circles(&graph) {
            report += &format!("{parent_name}: {} -> {}\n", circle.join(" -> "), circle[0]);
            for (from, to) in circle.iter().zip(circle.iter().cycle().skip(1)) {
                let files = graph[*from][*to].iter();
                let files: Vec<_> = files.map(|file| file.to_str().unwrap()).collect();
                report += &format!("    {from} names {to} in {}\n", files.join(", "));
            }
        }
    }
    report
}

fn is_table(module: &ModulePath) -> bool {
    module.iter().any(|name| name == TABLES)
}

/// Returns the graph of each module's children.
fn sibling_graphs(root_file: &Path) -> BTreeMap<ModulePath, Graph> {
    let source_dir = root_file.parent().unwrap();
    let mut graphs = BTreeMap::<_, Graph>::new();
    for reference in ModuleTree::parse(root_file).references() {
        let source = &reference.source;
        let Target::Module(target) = &reference.target else {
            continue;
        };
        if is_table(source) || is_table(target) {
            continue;
        }
        // The two paths part below their common parent. If they never part, one module contains
        // the other.
        let Some(depth) = source.iter().zip(target).position(|(from, to)| from != to) else {
            continue;
        };
        let graph = graphs.entry(source[..depth].to_vec()).or_default();
        let named = graph.entry(source[depth].clone()).or_default();
        let files = named.entry(target[depth].clone()).or_default();
        files.insert(reference.file.strip_prefix(source_dir).unwrap().to_owned());
    }
    graphs
}

/// Returns the shortest circle through each module that is in one, without repeats.
fn circles(graph: &Graph) -> BTreeSet<Vec<&str>> {
    let mut circles = BTreeSet::new();
    for start in graph.keys() {
        if let Some(mut circle) = shortest_circle(graph, start) {
            let first = (0..circle.len()).min_by_key(|index| circle[*index]);
            circle.rotate_left(first.unwrap());
            circles.insert(circle);
        }
    }
    circles
}

fn shortest_circle<'a>(graph: &'a Graph, start: &'a str) -> Option<Vec<&'a str>> {
    let mut visited = BTreeSet::new();
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(route) = routes.pop_front() {
        let named = graph.get(route[route.len() - 1]);
        for next in named.into_iter().flat_map(BTreeMap::keys) {
            if next == start {
                return Some(route);
            }
            if visited.insert(next) {
                routes.push_back([&route[..], &[next.as_str()]].concat());
            }
        }
    }
    None
}
