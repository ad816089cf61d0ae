//! Sign-ins to the dashboard. A session that a token has opened lasts no longer than that token.

use std::time::Duration;

use trunkline_domain::id::{Group, PersonId, TokenId, random_text};

use super::{
    Bearer, people,
    tables::{
        session::{Column, Entity},
        token,
    },
    tokens::{hash, read_caller, with_grants},
};
use crate::{Db, Result, db::prelude::*};

/// What a session was opened with.
pub enum Proof<'a> {
    Token(&'a TokenId),
    /// A sign-in at the identity provider, and the groups that it named.
    Person(&'a PersonId, &'a [Group]),
}

/// Opens a session and returns its secret. The same statement deletes all expired sessions.
pub async fn open(db: &impl Db, proof: Proof<'_>, lifetime: Duration) -> Result<String> {
    let secret = random_text(48);
    let delete_expired = Entity::delete_many().filter(Column::ExpiresAt.is_before(expr::now()));
    let mut values = vec![
        (Column::Hash, hash(&secret).into()),
        (Column::ExpiresAt, expr::from_now(lifetime)),
    ];
    match proof {
        Proof::Token(token) => values.push((Column::TokenId, token.as_str().into())),
        Proof::Person(person, groups) => values.extend([
            (Column::PersonId, person.as_str().into()),
            (Column::Groups, texts(groups).into()),
        ]),
    }
    let insert = Sql::from_statement(&expr::insert(Entity, values));
    Sql::from_query(delete_expired)
        .into_writes()
        .with(insert)
        .run(db)
        .await?;
    Ok(secret)
}

/// Returns the session's bearer, or `None` unless the session and any token behind it are valid.
pub async fn authenticate(db: &impl Db, secret: &str) -> Result<Option<Bearer>> {
    let valid = Entity::find_by_id(hash(secret)).filter(Column::ExpiresAt.is_after(expr::now()));
    let Some(session) = valid.one(db).await? else {
        return Ok(None);
    };
    if let Some(person) = session.person_id {
        return people::bearer(db, &person.parse()?, parsed(session.groups)?)
            .await
            .map(Some);
    }
    let select = with_grants(token::Column::Id.eq(session.token_id));
    read_caller(db, Sql::from_query(select)).await
}

pub async fn close(db: &impl Db, secret: &str) -> Result<()> {
    Entity::delete_by_id(hash(secret)).exec(db).await?;
    Ok(())
}
