//! Detects a write that is based on a stale read. A read returns an entity tag, and a write that
//! sends the tag back is refused if what it changes no longer has that tag.

use std::fmt::Display;

use serde::Serialize;
use trunkline_domain::{Reason, Refusal};

use crate::{Context, Result};

/// A message, and the entity tag of what it was made from.
pub struct Tagged<T> {
    pub message: T,
    pub etag: String,
}

/// Returns the entity tag of something that is stored, with its quotes. The digest is keyed,
/// so that it reveals nothing about the fields that the caller may not see.
pub fn of(context: &Context, stored: &impl Serialize) -> Result<String> {
    let content = serde_json::to_vec(&("entity tag", stored))?;
    Ok(format!("\"{}\"", context.store().cipher().digest(&content)))
}

/// Tags a message that shows all that a write can change.
pub(crate) fn tag<T: Serialize>(context: &Context, message: T) -> Result<Tagged<T>> {
    let etag = of(context, &message)?;
    Ok(Tagged { message, etag })
}

/// Refuses the request if it has an `If-Match` that `stored` does not satisfy. `what` names it.
pub(crate) fn require_unchanged(
    context: &Context,
    what: impl Display,
    stored: &impl Serialize,
) -> Result<()> {
    let Some(if_match) = &context.if_match else {
        return Ok(());
    };
    if matches(if_match, &of(context, stored)?) {
        return Ok(());
    }
    let message = format!(
        "The {what} has changed since it was read. Read it again, and make your change to that."
    );
    Err(Refusal::new(Reason::StaleWrite, message).into())
}

/// A proxy that compresses replies marks their tags as weak, and a shell drops the quotes. Both
/// forms still name the same content.
fn matches(if_match: &str, etag: &str) -> bool {
    if_match.split(',').map(str::trim).any(|sent| {
        let sent = sent.strip_prefix("W/\"").unwrap_or(sent);
        sent == "*" || sent.trim_matches('"') == etag.trim_matches('"')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_matches_in_each_form_in_which_clients_send_it() {
        for sent in ["\"W/a=\"", "W/a=", "W/\"W/a=\"", "\"b\", \"W/a=\"", "*"] {
            assert!(matches(sent, "\"W/a=\""), "{sent}");
        }
        for sent in ["", "\"\"", "\"a=\"", "\"*\""] {
            assert!(!matches(sent, "\"W/a=\""), "{sent}");
        }
    }
}
