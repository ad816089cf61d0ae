//! Organizations and their folders, tokens, the roles that subjects hold, and the audit trail.

pub mod audit;
pub mod bindings;
pub mod deleted;
pub mod folders;
pub mod offboarding;
pub mod organizations;
pub mod people;
pub mod restore;
pub mod service_accounts;
pub mod sessions;
pub mod subjects;
pub(crate) mod tables;
pub mod tokens;

use sea_orm::{DbErr, SqlErr};
use serde_json::json;
use trunkline_domain::{
    Reason, Refusal, Time,
    access::{Caller, Grant, Holder},
    id::{Group, Subject, TokenId},
};

use crate::{Error, Result, Tx, accounts::audit::Event};

/// The audit trail's name for whoever runs a command on the database itself.
const COMMAND_LINE: &str = "command-line";

/// Whoever has shown a valid token or session.
pub struct Bearer {
    /// `None` for a person from the identity provider.
    pub token: Option<TokenId>,
    /// The id under which the bearer's requests count against the rate limits.
    pub allowance: String,
    pub caller: Caller,
    pub groups: Vec<Group>,
}

/// Gives a subject roles and a token, and returns the token's secret. No permission is checked,
/// because this serves commands whose user has direct access to the database.
pub async fn enrol(
    tx: &Tx,
    subject: &Subject,
    grants: &[Grant],
    expires_at: Option<Time>,
) -> Result<String> {
    for grant in grants {
        bindings::grant(
            tx,
            &Holder::Subject(subject.clone()),
            grant,
            bindings::Granter::Installation,
        )
        .await?;
    }
    let (token, secret) = tokens::create(tx, subject, &Default::default(), expires_at).await?;
    let after = json!({"subject": subject, "grants": grants, "expiresAt": expires_at});
    let event = Event::new("token.Create", token.id).changing(None, Some(after))?;
    audit::record(tx, &COMMAND_LINE.parse()?, event).await?;
    Ok(secret)
}

/// Turns a violated uniqueness constraint into a refusal of the name, and passes other errors on.
fn name_taken(error: DbErr, noun: &str) -> Error {
    match error.sql_err() {
        Some(SqlErr::UniqueConstraintViolation(_)) => Refusal::field(
            "name",
            Reason::NameTaken,
            format!("Another {noun} has this name. Choose another."),
        )
        .into(),
        _ => error.into(),
    }
}
