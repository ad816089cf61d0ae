//! Words the API's refusals for someone who typed flags and not JSON.

use trunkline_client::Method;
use trunkline_domain::{Fault, cut_notice, line};
use trunkline_wire::operation::Status;

use super::{
    output::escape,
    verb::{Noun, Verb},
};

/// Phrases in the API's advice that do not translate word for word, each with what the command line
/// says in its place.
const PHRASES: [(&str, &str); 5] = [
    (
        "exactly one of singlePortDirectJoint, lagDirectJoint and partnerJointInfo",
        "either --transceiver or --partner",
    ),
    (
        "folderId, organizationId, partnerId, clusterId and installation",
        "--folder, --organization, --partner, --cluster and --installation",
    ),
    (
        "folderId, organizationId, partnerId and installation",
        "--folder, --organization, --partner and --installation",
    ),
    ("either count or portNames", "either --count or --port"),
    (
        "Set deletionProtection to false",
        "Update it with --protect=false",
    ),
];

/// The command that was refused, among all the commands that its advice may point to.
pub struct Wording<'a> {
    pub catalog: &'a [Noun],
    pub noun: &'a Noun,
    pub verb: &'a Verb,
}

/// Returns the text for one of the API's errors. An error with faulty fields is `summary` and a
/// line for each field, and any other is `message`. A command that is not in the catalog has no
/// `wording`, and keeps the API's words.
pub fn explain(summary: &str, message: &str, status: &Status, wording: Option<&Wording>) -> String {
    let reason = status
        .reason()
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    let faults = status.faults();
    let Some(wording) = wording else {
        return escape(message) + &reason;
    };
    if faults.is_empty() {
        return escape(&wording.reword(message)) + &reason;
    }
    let mut text = format!("{summary}{reason}");
    for fault in &faults {
        text += "\n  ";
        if let Some((line, column)) = fault.line.zip(fault.column) {
            text += &format!("line {line}, column {column}: ");
        }
        text += &escape(&wording.describe(fault));
    }
    if let Some(notice) = cut_notice(&faults) {
        text += &format!("\n{notice}");
    }
    text
}

impl Wording<'_> {
    fn describe(&self, fault: &Fault) -> String {
        // Several flags fill the filter, and its fault starts with the name of the wrong term.
        let term = fault.description.split_once(": ");
        let (field, advice) = term
            .filter(|(term, _)| fault.field == "filter" && !term.contains(' '))
            .unwrap_or((fault.field.as_str(), fault.description.as_str()));
        let flags = self.verb.flags_for(field);
        format!(
            "{}: {}",
            flags.as_deref().unwrap_or(field),
            self.reword(advice)
        )
    }

    fn reword(&self, advice: &str) -> String {
        let mut text = line::shorten_api_names(advice);
        for (api_phrase, cli_phrase) in PHRASES {
            text = text.replace(api_phrase, cli_phrase);
        }
        let reword_one = |word: &str| {
            let bare = word.trim_end_matches(['.', ',', ';']);
            match self.translate(bare) {
                Some(translated) => translated + &word[bare.len()..],
                None => word.to_owned(),
            }
        };
        text.split(' ')
            .map(reword_one)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Returns the command for a path or for a method such as `:move`, or the flag for a field.
    fn translate(&self, word: &str) -> Option<String> {
        if word.starts_with('/') {
            return self.command(|verb| verb.method == Method::GET && verb.path == word);
        }
        if word.starts_with(':') {
            return self.command(|verb| verb.path.ends_with(word));
        }
        // Only a word in camelCase is certain to be a field, and not a part of the sentence.
        let is_field =
            word.starts_with(|c: char| c.is_ascii_lowercase()) && word.contains(char::is_uppercase);
        self.verb.flags_for(word).filter(|_| is_field)
    }

    /// Several nouns have a method such as `:relocate`, so the refused command's noun comes first.
    fn command(&self, is_meant: impl Fn(&Verb) -> bool) -> Option<String> {
        std::iter::once(self.noun)
            .chain(self.catalog)
            .find_map(|noun| {
                let verb = noun.verbs.iter().find(|verb| is_meant(verb))?;
                Some(format!("`trunkline {} {}`", noun.name, verb.name))
            })
    }
}
