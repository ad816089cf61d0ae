//! Tests how the real programs take settings from flags, variables and files.

use std::{collections::BTreeSet, fs};

use trunkline_tests::{Database, command_definitions, in_repository, program, run_to_end};

#[tokio::test]
async fn a_flag_wins_over_a_variable_and_that_over_the_file_also_for_secrets_in_files() {
    let database = Database::create().await;
    let dir = tempfile::tempdir().unwrap();
    // None of these databases exists, so the error shows which URL has won.
    let url = |name: &str| format!("{}/{name}", database.url.rsplit_once('/').unwrap().0);
    for name in ["flag_file", "variable_file", "settings_file"] {
        fs::write(dir.path().join(name), url(name) + "\n").unwrap();
    }
    fs::write(
        dir.path().join("settings.toml"),
        "database-url-file = 'settings_file'",
    )
    .unwrap();
    let flag = format!("--database-url={}", url("flag"));
    let variable = url("variable");
    let direct = ("TRUNKLINE_DATABASE_URL", &*variable);
    let by_file = ("TRUNKLINE_DATABASE_URL_FILE", "variable_file");
    for (flag, variables, expected) in [
        (None, &[][..], "\"settings_file\" does not exist"),
        (None, &[direct], "\"variable\" does not exist"),
        (None, &[by_file], "\"variable_file\" does not exist"),
        (Some(&*flag), &[by_file], "\"flag\" does not exist"),
        (
            Some("--database-url-file=flag_file"),
            &[direct],
            "\"flag_file\" does not exist",
        ),
        (
            None,
            &[direct, by_file],
            "--database-url and --database-url-file are both set",
        ),
    ] {
        let mut command = program("trunkline");
        command
            .arg("migrate")
            .args(flag)
            .envs(variables.iter().copied());
        command
            .env("TRUNKLINE_SETTINGS", "settings.toml")
            .current_dir(&dir);
        let (code, output) = run_to_end(command).await;
        assert!(
            code != 0 && output.contains(expected),
            "{expected}: {output}"
        );
    }
}

#[test]
fn the_example_files_have_every_setting_and_its_default_and_all_listen_on_loopback() {
    let services = command_definitions().into_iter().zip([
        ("server", "serve"),
        ("agent", "run"),
        ("monapp", "run"),
    ]);
    for (mut definition, (file, verb)) in services {
        definition.clone().debug_assert();
        definition.build();
        let text =
            fs::read_to_string(in_repository(&format!("package/settings/{file}.toml"))).unwrap();
        let settings = text.lines().filter(|line| !line.starts_with("# "));
        let settings: Vec<_> = settings
            .filter_map(|line| line.trim_start_matches('#').split_once(" = "))
            .collect();

        let mut defined = BTreeSet::new();
        for flag in definition.find_subcommand(verb).unwrap().get_arguments() {
            let name = flag.get_long().unwrap();
            // The example files give each secret only through its `-file` setting.
            if flag.get_env().is_some() && !flag.is_hide_env_values_set() && name != "settings" {
                defined.insert(name);
            }
            if let [default] = flag.get_default_values() {
                let default = default.to_str().unwrap();
                let shown = settings
                    .iter()
                    .find(|(setting, _)| *setting == name)
                    .map(|(_, value)| value.trim_matches('"'));
                assert_eq!(shown, Some(default), "{name} in {file}.toml");
                assert!(name != "listen" || default.starts_with("127.0.0.1:"));
            }
        }
        assert_eq!(
            settings
                .iter()
                .map(|(name, _)| *name)
                .collect::<BTreeSet<_>>(),
            defined,
            "{file}.toml"
        );
    }
}

#[tokio::test]
async fn each_program_prints_its_completions() {
    for (name, verb) in [
        ("trunkline", "rotate-key"),
        ("trunkline-agent", "plan"),
        ("trunkline-monapp", "run"),
    ] {
        for shell in ["bash", "zsh", "fish"] {
            let mut command = program(name);
            command.args(["completions", shell]);
            let (code, script) = run_to_end(command).await;
            assert!(
                code == 0 && script.contains(name) && script.contains(verb),
                "{name} {shell}: {script}"
            );
        }
    }
}
