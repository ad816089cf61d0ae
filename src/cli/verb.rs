//! How a command is written down.

use clap::{Arg, ArgAction, Command};
use serde_json::Value;
use trunkline_client::Method;

pub struct Noun {
    pub name: &'static str,
    pub about: &'static str,
    pub verbs: Vec<Verb>,
}

pub struct Verb {
    pub name: &'static str,
    about: &'static str,
    pub method: Method,
    /// Each `{word}` is an argument. One that is a kind of resource may be given by name.
    pub path: String,
    pub flags: Vec<Flag>,
    pub answer: Answer,
    /// Whether the route takes `validateOnly`.
    pub rehearsable: bool,
    /// Whether it replaces a part of the inventory, and so may remove what the user did not name.
    pub asks_before_removing: bool,
    /// Where `--folder` goes, and whether the caller's only folder stands in for it.
    pub folder: Option<(&'static str, bool)>,
    /// Mends what flags alone cannot put in the right place.
    pub tidy: fn(&mut Value),
}

#[derive(Clone, Copy)]
pub enum Answer {
    Object,
    /// With its columns, each as `HEADING=field`. `a|b` shows whichever is there.
    List(&'static str),
    /// Always JSON, since it is meant to be edited and sent back.
    Document,
    Text,
    /// JSON, which this turns into text unless JSON is asked for.
    Told(fn(&Value) -> String),
    /// A list of operations.
    Operations,
    Operation,
}

pub struct Flag {
    pub name: &'static str,
    /// A field of the body, such as `a.b[0].c`, or `?name` for a query parameter. With `[]` it may be repeated.
    pub target: &'static str,
    pub input: Input,
    help: &'static str,
}

#[derive(Clone, Copy)]
pub enum Input {
    Text,
    /// Given without a flag's name.
    Argument,
    /// `true` when given alone.
    Switch,
    /// An id or a name of this kind of resource.
    Reference(&'static str),
    Parsed(fn(&str) -> anyhow::Result<Value>),
    /// `key=value`, repeated.
    Labels,
    /// A term of the `filter` parameter.
    Filter,
    /// The same, and `true` when given alone.
    FilterSwitch,
    /// A file that holds the value, or `-` for standard input.
    SecretFile,
    SecretPrompt,
    /// Takes no value, and sends the empty text.
    Blank,
    /// A file that is the whole body.
    Body,
}

pub fn flag(name: &'static str, target: &'static str, help: &'static str) -> Flag {
    Flag {
        name,
        target,
        input: Input::Text,
        help,
    }
}

/// `route` is a method and a path.
pub fn verb(name: &'static str, route: impl AsRef<str>, about: &'static str) -> Verb {
    let (method, path) = route
        .as_ref()
        .split_once(' ')
        .expect("a route has a method");
    let method = method.parse().expect("it is a method");
    let path = path.to_owned();
    Verb {
        name,
        about,
        method,
        path,
        flags: Vec::new(),
        answer: Answer::Object,
        rehearsable: false,
        asks_before_removing: false,
        folder: None,
        tidy: |_| {},
    }
}

impl Verb {
    pub fn with(mut self, flags: impl IntoIterator<Item = Flag>) -> Self {
        self.flags.extend(flags);
        self
    }

    pub fn answers(self, answer: Answer) -> Self {
        Self { answer, ..self }
    }

    pub fn lists(self, columns: &'static str) -> Self {
        self.answers(Answer::List(columns))
    }

    pub fn rehearsable(self) -> Self {
        Self {
            rehearsable: true,
            ..self
        }
    }

    pub fn edits_inventory(self) -> Self {
        let help =
            "Goes ahead although connections are interrupted or lose prefixes, and asks nothing";
        self.rehearsable()
            .with([flag("accept-outage", "?acceptOutage", help).read_as(Input::Switch)])
    }

    pub fn replaces_inventory(self) -> Self {
        let yes = flag(
            "yes",
            "?acceptRemoval",
            "Removes what is left out, without asking",
        )
        .read_as(Input::Switch);
        Self {
            asks_before_removing: true,
            ..self.edits_inventory().with([yes])
        }
    }

    pub fn orders(self) -> Self {
        self.rehearsable().answers(Answer::Operation)
    }

    pub fn may_name_folder(self, target: &'static str) -> Self {
        Self {
            folder: Some((target, false)),
            ..self
        }
    }

    pub fn needs_folder(self) -> Self {
        Self {
            folder: Some(("folderId", true)),
            ..self
        }
    }

    pub fn tidied_by(self, tidy: fn(&mut Value)) -> Self {
        Self { tidy, ..self }
    }

    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.path
            .split('{')
            .skip(1)
            .filter_map(|rest| Some(rest.split_once('}')?.0))
    }

    pub fn command(&self) -> Command {
        let argument = |word: &str| {
            Arg::new(format!("<{word}>"))
                .value_name(word.to_uppercase())
                .required(true)
        };
        Command::new(self.name)
            .about(self.about)
            .args(self.arguments().map(argument))
            .args(self.flags.iter().map(Flag::arg))
    }

    /// The flag that fills a field, or else those that fill its parts, or else the field itself.
    pub fn flag_for(&self, field: &str) -> String {
        let bare = |path: &str| {
            path.split(['[', ']'])
                .step_by(2)
                .collect::<String>()
                .replace('?', "")
        };
        // `tidy` moves a LAG's transceiver.
        let wanted = bare(field).replace(
            "lagDirectJoint.transceiverType",
            "singlePortDirectJoint.transceiverType",
        );
        let within = |flag: &&Flag| {
            bare(flag.target)
                .strip_prefix(&wanted)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let flags: Vec<_> = self
            .flags
            .iter()
            .filter(within)
            .map(|flag| format!("--{}", flag.name))
            .collect();
        match flags.is_empty() {
            true if field == "folderId" => "--folder".to_owned(),
            true => field.to_owned(),
            false => flags.join(", "),
        }
    }
}

impl Flag {
    pub fn read_as(self, input: Input) -> Self {
        Self { input, ..self }
    }

    pub fn names(self, kind: &'static str) -> Self {
        self.read_as(Input::Reference(kind))
    }

    /// The API knows which flags are required, and names all that are missing at once.
    fn arg(&self) -> Arg {
        let arg = Arg::new(self.name)
            .long(self.name)
            .help(self.help)
            .value_name(self.name.to_uppercase());
        match self.input {
            Input::Switch | Input::FilterSwitch => arg
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true")
                .value_parser(["true", "false"])
                .value_name("BOOL"),
            Input::SecretPrompt => arg
                .action(ArgAction::Set)
                .num_args(0)
                .default_missing_value("")
                .conflicts_with("key-file"),
            Input::Blank => arg
                .action(ArgAction::Set)
                .num_args(0)
                .default_missing_value("")
                .conflicts_with_all(["key-file", "ask-key"]),
            Input::Argument => arg.long(None).required(true).num_args(1..),
            Input::Body => arg.short('f').required(true),
            Input::Labels => arg
                .action(ArgAction::Append)
                .value_name("KEY=VALUE")
                .value_delimiter(','),
            _ if self.target.contains("[]") => arg.action(ArgAction::Append).value_delimiter(','),
            _ => arg,
        }
    }
}
