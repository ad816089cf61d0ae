//! The names that scripts, dashboards and stored operations rely on.

use std::collections::BTreeSet;

use trunkline_domain::Reason;
use trunkline_tests::definitions;
use trunkline_workflows::catalog;

use super::{read, releases};

#[test]
fn every_released_command_flag_variable_metric_reason_and_step_is_still_there() {
    let today = all();
    for release in releases() {
        let released = read(&release, "names.txt");
        let gone: Vec<_> = released
            .lines()
            .filter(|name| !today.contains(*name))
            .collect();
        assert!(
            released.contains("trunkline serve --listen") && gone.is_empty(),
            "{}: {gone:#?}",
            release.display()
        );
    }
}

pub fn all() -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for program in definitions() {
        add_command(&mut names, "command", &program);
    }
    // Other tests hold the manual to what the programs serve.
    let rows = include_str!("../../../docs/reference/metrics.md")
        .lines()
        .filter(|line| line.starts_with('|'));
    let first_names = rows.filter_map(|row| row.split('|').find(|cell| cell.contains('`')));
    names.extend(
        first_names
            .flat_map(|cell| cell.split('`').skip(1).step_by(2))
            .map(|name| format!("metric {name}")),
    );
    names.extend(
        Reason::ALL
            .iter()
            .map(|reason| format!("reason {reason} {}", reason.code() as i32)),
    );
    for plan in catalog::registry().plans() {
        let forward: Vec<_> = plan.forward.iter().map(|step| &*step.name).collect();
        let name = plan.name;
        let version = plan.version;
        names.insert(format!(
            "workflow {name} {version}: {}; back: {}",
            forward.join(" "),
            plan.backward.join(" ")
        ));
    }
    names
}

fn add_command(names: &mut BTreeSet<String>, parent: &str, command: &clap::Command) {
    let line = format!("{parent} {}", command.get_name());
    for flag in command.get_arguments() {
        names.extend(flag.get_long().map(|long| format!("{line} --{long}")));
        names.extend(flag.get_short().map(|short| format!("{line} -{short}")));
        names.extend(
            flag.get_env()
                .map(|variable| format!("{line} ${}", variable.display())),
        );
    }
    command
        .get_subcommands()
        .for_each(|inner| add_command(names, &line, inner));
    names.insert(line);
}
