//! Reports why a command failed: as text or as JSON on standard error, and by its exit code.

use std::{fmt, process::ExitCode};

use serde::Serialize;
use serde_json::{Value, json};
use trunkline_client::{Client, Error};
use trunkline_config_file::push::PushError;
use trunkline_domain::Reason;
use trunkline_wire::operation::Status;

use super::{
    display_names::DisplayNames,
    output::Format,
    refusal::{self, Wording},
};

/// The ways in which a command can end badly. The number is the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The API or the command itself turned the request down, and nothing was changed.
    Refused = 1,
    /// The arguments could not be parsed.
    Usage = 2,
    /// The API accepted the change, and it went wrong later.
    Failed = 3,
    /// The command got no answer, so a change may or may not have been made.
    Unreachable = 4,
}

#[derive(Debug)]
pub struct Failure {
    outcome: Outcome,
    message: String,
    /// The API's own error, if there is one.
    status: Option<Status>,
    /// The operation that the command was following.
    operation_id: Option<String>,
    format: Format,
}

/// Reports an error of clap's. Requests for help and for the version arrive as such errors too.
pub fn report_usage_error(error: &clap::Error) -> ExitCode {
    let is_help = error.kind() == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand;
    if is_help || !error.use_stderr() || !asks_for_json() {
        error.exit();
    }
    let text = error.to_string();
    let first_paragraph = text.split("\n\n").next().unwrap_or_default();
    let failure = Failure {
        outcome: Outcome::Usage,
        message: first_paragraph.trim_start_matches("error: ").trim().into(),
        status: None,
        operation_id: None,
        format: Format::Json,
    };
    failure.report()
}

impl Failure {
    /// An operation ended with an error.
    pub fn of_operation(id: &str, status: Status) -> Self {
        Self {
            outcome: Outcome::Failed,
            ..Self::while_following(id, Error::Refused(status))
        }
    }

    /// The command lost sight of an operation, which goes on without it.
    pub fn while_following(id: &str, error: Error) -> Self {
        Self {
            outcome: Outcome::Unreachable,
            operation_id: Some(id.to_owned()),
            ..Self::from(anyhow::Error::from(error))
        }
    }

    /// Marks an error that came after a part of the work, and so is no refusal of the whole.
    pub fn after_changes(mut self) -> Self {
        if self.outcome == Outcome::Refused {
            self.outcome = Outcome::Failed;
        }
        self
    }

    pub fn in_format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Puts flags, commands and names in place of the API's fields, paths and ids. JSON keeps the
    /// API's words, because a script needs the ids.
    pub async fn reworded(mut self, api: &Client, wording: Option<&Wording<'_>>) -> Self {
        if self.format == Format::Json {
            return self;
        }
        if let Some(status) = &self.status {
            let summary = match self.outcome {
                Outcome::Failed => "the operation failed",
                _ => "the request was refused",
            };
            self.message = refusal::explain(summary, &self.message, status, wording);
        }
        if self.outcome != Outcome::Unreachable {
            let names = DisplayNames::look_up(api, [self.message.as_str()]).await;
            let lines = self.message.lines().map(|line| names.apply(line, None));
            self.message = lines.collect::<Vec<_>>().join("\n");
        }
        self
    }

    pub fn report(&self) -> ExitCode {
        match self.format {
            Format::Json => eprintln!("{}", self.to_json()),
            Format::Table => eprintln!("error: {self}"),
        }
        ExitCode::from(self.outcome as u8)
    }

    /// Returns the API's error, if there is one, with the fields that every failure has.
    fn to_json(&self) -> Value {
        let mut error = self
            .status
            .as_ref()
            .map_or(json!({}), |status| json!(status));
        error["outcome"] = json!(self.outcome);
        error["message"] = json!(self.message);
        if let Some(reason) = self.status.as_ref().and_then(Status::reason) {
            error["reason"] = json!(reason);
        }
        if let Some(id) = &self.operation_id {
            error["operationId"] = json!(id);
        }
        error
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let error = match error.downcast::<Self>() {
            Ok(failure) => return failure,
            Err(error) => error,
        };
        let api_error = match error.downcast_ref::<PushError>() {
            Some(PushError::Api(api_error)) => Some(api_error),
            _ => error.downcast_ref::<Error>(),
        };
        let status = match api_error {
            Some(Error::Refused(status)) => Some(status.clone()),
            _ => None,
        };
        // A server that has lost its database cannot say whether a change was stored either.
        let is_unreachable = matches!(api_error, Some(Error::Unavailable(_)))
            || api_error.and_then(Error::reason) == Some(Reason::Unavailable);
        let outcome = if is_unreachable {
            Outcome::Unreachable
        } else {
            Outcome::Refused
        };
        Self {
            outcome,
            message: format!("{error:#}"),
            status,
            operation_id: None,
            format: Format::Table,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// Looks for `--output` in the raw arguments, because clap stops at the first one that is wrong.
fn asks_for_json() -> bool {
    let mut format = std::env::var("TRUNKLINE_OUTPUT").ok();
    let mut arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    while let Some(argument) = arguments.next() {
        match argument
            .strip_prefix("--output")
            .or(argument.strip_prefix("-o"))
        {
            Some("") => format = arguments.next(),
            Some(value) => format = Some(value.trim_start_matches('=').to_owned()),
            None => {}
        }
    }
    format.is_some_and(|format| format == "json")
}
