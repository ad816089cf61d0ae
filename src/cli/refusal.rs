//! Words the API's refusals for someone who typed flags and not JSON.

use trunkline_domain::line;
use trunkline_wire::operation::Status;

use super::{output::escape, verb::Verb};

/// Phrases in the API's advice, each with what the command line says in its place.
const REPLACEMENTS: [(&str, &str); 3] = [
    ("/cic/v1/pointOfPresences", "`trunkline pop list`"),
    ("/cic/v1/partners", "`trunkline partner list`"),
    (
        "exactly one of singlePortDirectJoint, lagDirectJoint and partnerJointInfo",
        "either --transceiver or --partner",
    ),
];

/// Returns the error message for a refusal. It names each faulty field by its flag, if it has one.
pub fn explain(verb: &Verb, status: &Status) -> String {
    let reason = status
        .reason()
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    let faults = status.faults();
    if faults.is_empty() {
        return format!("{}{reason}", escape(&status.message));
    }
    let mut message = format!("the request was refused{reason}");
    for fault in faults.iter() {
        let flag = verb.flag_for(&fault.field);
        let advice = reword(&fault.description);
        message += "\n  ";
        message += &escape(&format!("{flag}: {advice}"));
    }
    message
}

fn reword(advice: &str) -> String {
    let mut text = line::shorten_api_names(advice);
    for (api_phrase, cli_phrase) in REPLACEMENTS {
        text = text.replace(api_phrase, cli_phrase);
    }
    text
}
