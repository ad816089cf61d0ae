//! Organizations and their folders, tokens, and the roles that subjects hold.

pub mod audit;
pub mod bindings;
pub mod folders;
pub mod organizations;
pub mod restore;
pub mod sessions;
pub mod subjects;
pub mod tokens;

use sea_orm::{DbErr, SqlErr};
use serde_json::json;
use trunkline_domain::{Reason, Refusal, Time, access::Grant, id::Subject};

use crate::{Error, Result, Tx, accounts::audit::Event};

/// The audit trail's name for whoever runs a command on the database itself.
const COMMAND_LINE: &str = "command-line";

/// Gives a subject roles and a token without any caller's authority, and returns the token's secret.
/// This is for whoever has the database itself.
pub async fn enrol(
    tx: &Tx,
    subject: &Subject,
    grants: &[Grant],
    expires_at: Option<Time>,
) -> Result<String> {
    for grant in grants {
        bindings::grant(tx, subject, grant, bindings::Granter::Installation).await?;
    }
    let (token, secret) = tokens::create(tx, subject, &Default::default(), expires_at).await?;
    let after = json!({"subject": subject, "grants": grants, "expiresAt": expires_at});
    audit::record(
        tx,
        &COMMAND_LINE.parse()?,
        Event::new("token.Create", token.id).changing(None, Some(after))?,
    )
    .await?;
    Ok(secret)
}

/// Turns a broken uniqueness constraint into a refusal of the name.
fn name_taken(error: DbErr, what: &str) -> Error {
    match error.sql_err() {
        Some(SqlErr::UniqueConstraintViolation(_)) => Refusal::field(
            "name",
            Reason::NameTaken,
            format!("Another {what} has this name. Choose another."),
        )
        .into(),
        _ => error.into(),
    }
}
