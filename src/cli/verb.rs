//! The types in which `catalog` describes a command: a noun has verbs, and a verb has a route,
//! flags and a kind of reply.

use clap::{Arg, ArgAction, Command};
use serde_json::Value;
use trunkline_client::Method;

pub const IDEMPOTENCY_KEY_FLAG: &str = "idempotency-key";

/// The first word of a command, such as `trunk`.
pub struct Noun {
    pub name: &'static str,
    pub about: &'static str,
    pub verbs: Vec<Verb>,
}

/// The second word of a command, such as `create`. It calls one route of the API.
pub struct Verb {
    pub name: &'static str,
    about: &'static str,
    pub method: Method,
    /// Each `{word}` in the path is a positional argument. If the word is a kind of resource, the
    /// user may give a name in place of an id.
    pub path: String,
    pub flags: Vec<Flag>,
    pub reply: Reply,
    /// Whether the route takes `validateOnly`.
    pub supports_dry_run: bool,
    /// Whether the verb replaces a part of the inventory, and so may remove what the user did not
    /// name.
    pub asks_before_removing: bool,
    /// Whether the route also knows deleted folders and organizations, so that the user may name
    /// one.
    pub reads_history: bool,
    /// The target that `--folder` fills, as in [`Flag::target`], and whether the route needs a
    /// folder. If it does and the flag is missing, the caller's only folder is used.
    pub folder: Option<(&'static str, bool)>,
    /// Changes the body after the flags have filled it, for what a flag's target cannot express.
    pub adjust_body: fn(&mut Value),
}

/// What a route returns, and so how the reply is printed.
#[derive(Clone, Copy)]
pub enum Reply {
    Object,
    /// A paginated list, with its columns in the form that `output::table` takes.
    List(&'static str),
    /// An object that is always printed as JSON, because it is meant to be edited and sent back.
    Document,
    /// A body that is printed as it is, such as CSV.
    Text,
    /// An object that this function turns into text, unless the user asks for JSON.
    Formatted(fn(&Value) -> String),
    /// An object from which this function selects the rows of a table with these columns, unless
    /// the user asks for JSON.
    Rows(fn(&Value) -> Vec<Value>, &'static str),
    /// What an edit changed in the inventory.
    InventoryEdit,
    /// A device's trunks, each with its move. The plan is shown first.
    Evacuation,
    /// What is left of an organization. The plan is shown first.
    Offboarding,
    OperationList,
    /// An operation, which the command follows to its end unless the user gives `--async`.
    Operation,
}

pub struct Flag {
    pub name: &'static str,
    /// Where the value goes: a field of the body, such as `a.b[0].c`, or `?name` for a query
    /// parameter. If the target has `[]`, the flag may be repeated.
    pub target: &'static str,
    pub input: Input,
    help: &'static str,
}

/// How the user gives a flag's value.
#[derive(Clone, Copy)]
pub enum Input {
    Text,
    /// Positional words, with no `--name` before them.
    Argument,
    /// A boolean, which is `true` if the flag has no value.
    Switch,
    /// The id or the name of a resource of this kind.
    Reference(&'static str),
    /// Text that this function converts to the API's form.
    Parsed(fn(&str) -> anyhow::Result<Value>),
    /// Any number of `key=value` pairs.
    Labels,
    /// The items of a list, which may have commas of their own.
    Sentences,
    /// A term of the `filter` parameter.
    Filter,
    /// A boolean term of the `filter` parameter, which is `true` if the flag has no value.
    FilterSwitch,
    /// A term of the `filter` parameter, given as the id or the name of a resource of this kind.
    FilterReference(&'static str),
    /// Any number of `key=value` pairs, each of which is a term of the `filter` parameter.
    FilterLabels,
    /// The path of a file that holds the value, or `-` for standard input.
    SecretFile,
    /// The flag has no value, and the command asks for one on the terminal.
    SecretPrompt,
    /// The flag has no value, and sends the empty string.
    Blank,
    /// The path of a file that is the whole body.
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

/// `route` is a method and a path, such as `GET /operations`.
pub fn verb(name: &'static str, route: impl AsRef<str>, about: &'static str) -> Verb {
    let (method, path) = route
        .as_ref()
        .split_once(' ')
        .expect("a route has a method");
    let method = method.parse().expect("it is a method");
    Verb {
        name,
        about,
        method,
        path: path.to_owned(),
        flags: Vec::new(),
        reply: Reply::Object,
        supports_dry_run: false,
        asks_before_removing: false,
        reads_history: false,
        folder: None,
        adjust_body: |_| {},
    }
}

impl Noun {
    pub fn with_verbs(mut self, verbs: impl IntoIterator<Item = Verb>) -> Self {
        self.verbs.extend(verbs);
        self
    }

    /// Adds flags to one of the verbs that the noun has already.
    pub fn with_flags_on(mut self, name: &str, flags: impl IntoIterator<Item = Flag>) -> Self {
        let verb = self.verbs.iter_mut().find(|verb| verb.name == name);
        verb.expect("the noun has this verb").flags.extend(flags);
        self
    }
}

impl Verb {
    pub fn with(mut self, flags: impl IntoIterator<Item = Flag>) -> Self {
        self.flags.extend(flags);
        self
    }

    pub fn returns(self, reply: Reply) -> Self {
        Self { reply, ..self }
    }

    pub fn lists(self, columns: &'static str) -> Self {
        self.returns(Reply::List(columns))
    }

    pub fn with_dry_run(self) -> Self {
        Self {
            supports_dry_run: true,
            ..self
        }
    }

    /// Adds `--dry-run` and `--accept-outage`.
    pub fn edits_inventory(self) -> Self {
        let help =
            "Goes ahead although connections are interrupted or lose prefixes, and asks nothing";
        self.with_dry_run()
            .returns(Reply::InventoryEdit)
            .with([flag("accept-outage", "?acceptOutage", help).read_as(Input::Switch)])
    }

    /// Does what `edits_inventory` does, and also asks before anything is removed, unless the user
    /// gives `--yes`.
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

    /// Marks a route that starts an operation and takes `validateOnly`.
    pub fn starts_operation(self) -> Self {
        self.with_dry_run().returns(Reply::Operation)
    }

    /// Whether the route starts an operation, and so takes an idempotency key.
    pub fn places_order(&self) -> bool {
        self.supports_dry_run && matches!(self.reply, Reply::Operation)
    }

    pub fn reading_history(self) -> Self {
        Self {
            reads_history: true,
            ..self
        }
    }

    /// Sends `--folder` in `target`, if the user gives it.
    pub fn accepts_folder(self, target: &'static str) -> Self {
        Self {
            folder: Some((target, false)),
            ..self
        }
    }

    /// Sends `--folder` in the field `folderId`, and defaults to the caller's only folder.
    pub fn needs_folder(self) -> Self {
        Self {
            folder: Some(("folderId", true)),
            ..self
        }
    }

    pub fn adjusted_by(self, adjust: fn(&mut Value)) -> Self {
        Self {
            adjust_body: adjust,
            ..self
        }
    }

    /// Returns the words that stand in braces in the path.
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

    /// Returns the flag that fills a field of the request, or else the flags that fill its parts.
    pub fn flags_for(&self, field: &str) -> Option<String> {
        match field {
            "folderId" => return Some("--folder".to_owned()),
            "Idempotency-Key" => return Some(format!("--{IDEMPOTENCY_KEY_FLAG}")),
            _ => {}
        }
        // The user gives a LAG's transceiver with the flag for a single port, and `adjust_body`
        // moves it.
        let field_path = bare_path(field).replace(
            "lagDirectJoint.transceiverType",
            "singlePortDirectJoint.transceiverType",
        );
        let fills_field = |flag: &&Flag| {
            bare_path(flag.target)
                .strip_prefix(&field_path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let flags: Vec<_> = self
            .flags
            .iter()
            .filter(fills_field)
            .map(Flag::usage)
            .collect();
        if !flags.is_empty() {
            return Some(flags.join(", "));
        }
        // Advice names a field without its parents. And a method such as `:upsertPrefixes` reports
        // a field by its place in the resource, which is not its place in the request.
        let last_name = field_path.rsplit('.').next();
        let ends_alike = |flag: &&Flag| bare_path(flag.target).rsplit('.').next() == last_name;
        self.flags.iter().find(ends_alike).map(Flag::usage)
    }
}

impl Flag {
    pub fn read_as(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Makes the flag take the id or the name of a resource of this kind.
    pub fn refers_to(self, kind: &'static str) -> Self {
        self.read_as(Input::Reference(kind))
    }

    /// Returns the flag as `--help` shows it.
    fn usage(&self) -> String {
        match self.input {
            Input::Argument => self.name.to_uppercase(),
            _ => format!("--{}", self.name),
        }
    }

    /// Flags that fill a field are never required here. The API knows which fields are required,
    /// and names all the missing ones at once.
    fn arg(&self) -> Arg {
        let mut arg = Arg::new(self.name)
            .long(self.name)
            .help(self.help)
            .value_name(self.name.trim_start_matches("pin-").to_uppercase());
        if self.target.starts_with("pinned.") {
            arg = arg.help_heading("Pinning, for the installation's support");
        }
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
            Input::Labels | Input::FilterLabels => arg
                .action(ArgAction::Append)
                .value_name("KEY=VALUE")
                .value_delimiter(','),
            Input::Sentences => arg.action(ArgAction::Append),
            _ if self.target.contains("[]") => arg.action(ArgAction::Append).value_delimiter(','),
            _ => arg,
        }
    }
}

/// Removes list indexes and the `?` of a query parameter, so that `a[0].b` becomes `a.b`.
fn bare_path(path: &str) -> String {
    let outside_brackets: String = path.split(['[', ']']).step_by(2).collect();
    outside_brackets.replace('?', "")
}
