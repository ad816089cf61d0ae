//! Tests the settings file and secret files on an example program.

use std::{fs, path::PathBuf, time::Duration};

use clap::{CommandFactory, FromArgMatches, Parser};
use tempfile::TempDir;

use super::{try_matches, with_file_flags};

/// Environment variables are tested on the real programs, since a test cannot set them for itself.
#[derive(Debug, Parser, PartialEq)]
#[command(name = "example")]
enum Example {
    Run(Run),
    Other,
}

#[derive(Debug, clap::Args, PartialEq)]
struct Run {
    #[arg(long, env = "EXAMPLE_TOKEN", hide_env_values = true)]
    token: String,
    #[arg(long, env = "EXAMPLE_API", value_delimiter = ',')]
    api: Vec<String>,
    #[arg(long, env = "EXAMPLE_MAX_WAIT", default_value = "1s", value_parser = crate::duration)]
    max_wait: Duration,
    #[arg(long, env = "EXAMPLE_WORKERS", default_value_t = 8)]
    workers: u8,
    #[arg(long, env = "EXAMPLE_PUBLIC")]
    public: bool,
    #[arg(long, env = "EXAMPLE_KEY", value_name = "FILE")]
    key: Option<PathBuf>,
}

/// Parses a command line with a settings file, and with a file named `secret` beside it. In the
/// line and in the result, `DIR` stands for the folder of those two files.
fn parse(settings: &str, secret: &str, line: &str) -> Result<Example, String> {
    let dir = TempDir::new().unwrap();
    let folder = dir.path().to_str().unwrap();
    fs::write(dir.path().join("s.toml"), settings).unwrap();
    fs::write(dir.path().join("secret"), secret).unwrap();
    let line = format!("example --settings DIR/s.toml {line}");
    let words = line
        .split(' ')
        .map(|word| word.replace("DIR", folder).into())
        .collect();
    let matches = try_matches(with_file_flags(Example::command()), words);
    let mut example =
        Example::from_arg_matches(&matches.map_err(|e| e.to_string().replace(folder, "DIR"))?)
            .unwrap();
    if let Example::Run(Run { key: Some(key), .. }) = &mut example {
        *key = key.to_str().unwrap().replace(folder, "DIR").into();
    }
    Ok(example)
}

fn run(settings: &str, secret: &str, flags: &str) -> Run {
    match parse(settings, secret, format!("run {flags}").trim()) {
        Ok(Example::Run(run)) => run,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_file_gives_every_kind_of_setting_and_a_flag_wins() {
    let file = "\u{feff}token = '-a#b=c'\r\napi = ['x', 'y']\nmax_wait = '2m'\nworkers = 3\npublic = true\nkey = 'id'\n";
    let all = Run {
        token: "-a#b=c".to_owned(),
        api: vec!["x".to_owned(), "y".to_owned()],
        max_wait: Duration::from_secs(120),
        workers: 3,
        public: true,
        key: Some("DIR/id".into()),
    };
    assert_eq!(run(file, "", ""), all);
    assert_eq!(
        run(file, "", "--api z --workers 8"),
        Run {
            api: vec!["z".to_owned()],
            workers: 8,
            ..all
        }
    );
    assert!(!run("token = 'a'\npublic = false", "", "").public);
    assert_eq!(parse(file, "", "other"), Ok(Example::Other));
}

#[test]
fn a_secret_comes_from_a_file_without_its_line_end() {
    assert_eq!(
        run("token-file = 'secret'", "\u{feff} a b \r\n", "").token,
        " a b "
    );
    assert_eq!(
        run("token = 'weaker'", "stronger\n", "--token-file DIR/secret").token,
        "stronger"
    );
    assert_eq!(
        run("token-file = 'missing'", "", "--token flag").token,
        "flag"
    );
}

#[test]
fn a_fault_has_its_place_and_its_fix_and_quotes_no_secret() {
    let cases = [
        (
            "token = 'x'\nworker = 1",
            "",
            "s.toml:2: example has no setting \"worker\". Is `workers` meant?",
        ),
        (
            "token = 'x'\n\nmax-wait = 10",
            "",
            "s.toml:3: invalid value '10' for '--max-wait <MAX_WAIT>': write one like 10s",
        ),
        (
            "token = 'x'\nworkers = 300",
            "",
            "s.toml:2: invalid value '300' for '--workers",
        ),
        (
            "token = 'x'\npublic = 'no'",
            "",
            "s.toml:2: public: write true or false",
        ),
        (
            "token = 'x'\nmax-wait = ['1s']",
            "",
            "s.toml:2: max-wait: write one value",
        ),
        (
            "token = 'x'\nmax-wait = '1s'\nmax_wait = '2s'",
            "",
            "`max-wait` is set twice",
        ),
        (
            "[run]\ntoken = 'hunter2'",
            "",
            "s.toml:1: the file has no sections",
        ),
        ("token = hunter2", "", "s.toml:1: "),
        ("token: hunter2", "", "s.toml:1: "),
        (
            "token = 'hunter2'\ntoken = 'hunter2'",
            "",
            "s.toml:2: duplicate key",
        ),
        (
            "token = 4711",
            "",
            "s.toml:1: token: write one value, in quotes",
        ),
        ("token = 47114711471147114711471147114711", "", "s.toml:1: "),
        ("token = ''", "", "s.toml:1: token: it is empty"),
        (
            "token = 'hunter2'\ntoken-file = 'secret'",
            "",
            "`token` and `token-file` are both set",
        ),
        (
            "token-file = 'hunter2'",
            "",
            "s.toml:1: token-file: cannot read the file that it names",
        ),
        (
            "token-file = 'secret'",
            "\n",
            "s.toml:1: token-file: DIR/secret is empty",
        ),
        (
            "token-file = 'secret'",
            "# ours\nhunter2\n",
            "DIR/secret must hold the secret alone",
        ),
        ("", "", "--token <TOKEN>"),
    ];
    for (file, secret, advice) in cases {
        let said = parse(file, secret, "run").unwrap_err();
        assert!(
            said.contains(advice) && !said.contains("hunter2") && !said.contains("4711"),
            "{file}\n{said}"
        );
    }
    let both = parse("", "x", "run --token y --token-file DIR/secret").unwrap_err();
    assert!(
        both.contains("--token and --token-file are both set"),
        "{both}"
    );
}
