//! A request's body in the format of a file, which is YAML or JSON. Its faults say where they are.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use trunkline_domain::{Faults, Reason, Refusal, inventory::PortPattern, shape::Shape};
use trunkline_entities::db::heavy;
use trunkline_wire::yaml::{self, ParseError, Places};

use crate::{
    Error, Result,
    request::{Parsed, shape_of, typed},
};

pub struct Document<T> {
    pub(crate) content: T,
    pub(crate) source: Source,
}

/// The text that a document was read from.
#[derive(Clone)]
pub(crate) struct Source {
    text: Arc<str>,
    shape: &'static Shape,
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Document<T> {
    /// Parses a file. `check` adds the document's own rules, so that one answer has all its faults.
    pub async fn parse(bytes: Vec<u8>, check: fn(&T, &mut Faults)) -> Result<Self> {
        let parse = async move {
            let source = Source {
                text: yaml::decode_document(&bytes).map_err(malformed)?.into(),
                shape: shape_of::<T>(),
            };
            let sent = yaml::parse_tree(&source.text, source.shape).map_err(malformed)?;
            PortPattern::require_within_port_limit(&sent)
                .map_err(|invalid| Refusal::field("body", invalid.reason, invalid.description))?;
            let parsed = Parsed::<T>::new(sent);
            let mut faults = parsed.faults;
            // Faulty values were left out, so the rest can often still be checked.
            let content = typed(&parsed.value).inspect(|content| check(content, &mut faults));
            faults
                .into_result()
                .map_err(|refusal| source.locate(refusal, ""))?;
            Ok(Document {
                content: content?,
                source,
            })
        };
        // Parsing always leaves the async threads, because even a short file may have patterns that
        // expand to thousands of ports.
        heavy::run_if(true, parse).await
    }
}

impl Source {
    /// False for YAML that may have been cut off at the end of a line.
    pub fn is_whole(&self) -> bool {
        yaml::is_complete(&self.text)
    }

    /// Gives a refusal's faults their lines and columns. The document is the part at `path` of what was
    /// checked.
    pub async fn with_places(self, error: Error, path: String) -> Error {
        let trunkline_entities::Error::Refused(refusal) = error.0 else {
            return error;
        };
        let locate = async move { Ok(self.locate(refusal, &path).into()) };
        heavy::run_if(true, locate)
            .await
            .unwrap_or_else(|error| error)
    }

    fn locate(&self, mut refusal: Refusal, path: &str) -> Refusal {
        // A body of one line was written by a program.
        if refusal.faults.is_empty() || yaml::lines(&self.text).nth(1).is_none() {
            return refusal;
        }
        let places = Places::of(&self.text, self.shape);
        for fault in &mut refusal.faults {
            let inner = fault.field.strip_prefix(path);
            let place = inner.and_then(|inner| places.find(inner.trim_start_matches('.')));
            fault.line = place.map(|place| place.line);
            fault.column = place.map(|place| place.column);
        }
        if let Some((line, column)) = refusal.faults[0].line.zip(refusal.faults[0].column) {
            refusal.message = format!("Line {line}, column {column}: {}", refusal.message);
        }
        refusal
    }
}

fn malformed(error: ParseError) -> Refusal {
    let mut refusal = Refusal::field("body", Reason::MalformedBody, error.description);
    refusal.faults[0].line = Some(error.place.line);
    refusal.faults[0].column = Some(error.place.column);
    refusal
}
