//! The people whom the identity provider vouches for. Each is known by the issuer and its `sub`, and
//! gets a subject of its own at first sight.

use trunkline_domain::{
    access::{Caller, Grant, Holder},
    id::{Group, PersonId, Subject},
};

use super::{
    Bearer,
    tables::{
        person::{ActiveModel, Column, Entity, Model},
        role_binding,
    },
};
use crate::{Db, Error, Result, db::prelude::*};

/// Returns the person with this `sub`. `name` serves only to make a new person's subject readable.
pub async fn find_or_create(db: &impl Db, issuer: &str, sub: &str, name: &str) -> Result<PersonId> {
    let find = || {
        Entity::find()
            .filter(Column::Issuer.eq(issuer))
            .filter(Column::Sub.eq(sub))
            .one(db)
    };
    if let Some(person) = find().await? {
        return Ok(person.id.parse()?);
    }
    let row = ActiveModel {
        id: Set(PersonId::generate().to_string()),
        issuer: Set(issuer.to_owned()),
        sub: Set(sub.to_owned()),
        subject: Set(Subject::of_person(name).to_string()),
    };
    Entity::insert(row)
        .on_conflict(expr::skip_conflicts())
        .exec_without_returning(db)
        .await?;
    Ok(require_found(find().await?)?.id.parse()?)
}

/// Returns a person with its own roles and those of these groups.
pub async fn bearer(db: &impl Db, id: &PersonId, groups: Vec<Group>) -> Result<Bearer> {
    let person = require_found(Entity::find_by_id(id.as_str()).one(db).await?)?;
    let mut holders = texts(groups.iter().cloned().map(Holder::Group));
    holders.push(person.subject.clone());
    let bindings =
        role_binding::Entity::find().filter(role_binding::Column::Subject.eq_any(holders));
    let mut grants = Vec::new();
    for binding in bindings.all(db).await? {
        grants.push(Grant {
            role: binding.role.parse()?,
            scope: serde_json::from_value(binding.scope)?,
        });
    }
    let subject = person.subject.parse()?;
    Ok(Bearer {
        token: None,
        allowance: person.id,
        caller: Caller { subject, grants },
        groups,
    })
}

fn require_found(person: Option<Model>) -> Result<Model> {
    person.ok_or_else(|| Error::internal("people are never deleted"))
}
