//! Selects the operations that a list or a count covers.

use std::{ops::RangeInclusive, time::Duration};

use trunkline_domain::{
    id::{ClusterId, DeviceName, FolderId},
    marker::Version,
};

use super::tables::operation::{Column, Entity};
use crate::{clusters::tables::config_version, db::prelude::*};

/// Selects the operations that match every field which is set.
#[derive(Clone, Default)]
pub struct Filter<'a> {
    pub resource: Option<&'a str>,
    pub created_by: Option<&'a str>,
    pub done: Option<bool>,
    pub failed: Option<bool>,
    pub folders: Option<Vec<FolderId>>,
    pub id_prefix: Option<&'a str>,
    /// Matches the start of the operation's or its resource's id, the operation's creator, or part
    /// of the resource's name.
    pub text: Option<&'a str>,
    /// Matches the part of the workflow's name before the dot, such as `trunk`.
    pub workflows: Option<&'a str>,
    pub location: Option<Location>,
    pub attention: Option<AttentionFilter>,
}

/// Selects the operations that published a version on a cluster.
#[derive(Clone)]
pub struct Location {
    pub cluster: ClusterId,
    /// If set, this leaves out each operation whose trunk is known to be on another switch.
    pub switches: Option<Vec<DeviceName>>,
}

/// Selects unfinished operations that are retrying, are too old, or published one of the given
/// versions.
#[derive(Clone, Default)]
pub struct AttentionFilter {
    pub retrying: bool,
    pub older_than: Option<Duration>,
    pub versions: Vec<(ClusterId, RangeInclusive<Version>)>,
}

/// An id's first three letters only tell its kind, so a shorter start would match a name by chance.
const MATCHES_TEXT: &str = "(
    $1 = created_by
    OR length($1) > 3 AND (starts_with(id, $1) OR starts_with(resource_id, $1))
    OR strpos(lower(concat_ws(' ', state #>> '{before,name}', state #>> '{after,name}',
                              state #>> '{after,spec,trunk_name}')), lower($1)) > 0)";

/// Looks at the switch of a trunk, or of a connection's trunk, before and after the change.
const MAY_BE_ON_SWITCHES: &str = "coalesce((
    SELECT bool_or(coalesce(changed #>> '{placement,device}',
                            trunk.spec #>> '{placement,device}') = ANY($1))
    FROM (VALUES (state #> '{before,spec}'), (state #> '{after,spec}')) specs (changed)
    LEFT JOIN resources trunk ON trunk.id = changed->>'trunk'), true)";

impl Filter<'_> {
    pub(super) fn select(self) -> Select<Entity> {
        let is_null = |column: Column, null| {
            if null {
                column.is_null()
            } else {
                column.is_not_null()
            }
        };
        let matches_workflow = "split_part(workflow, '.', 1) = $1";
        Entity::find()
            .apply_if(self.text, |query, text| {
                query.filter(Expr::cust_with_values(MATCHES_TEXT, [text]))
            })
            .apply_if(self.id_prefix, |query, prefix| {
                query.filter(Expr::cust_with_values("starts_with(id, $1)", [prefix]))
            })
            .apply_if(self.workflows, |query, name| {
                query.filter(Expr::cust_with_values(matches_workflow, [name]))
            })
            .apply_if(self.location, |query, location| {
                query.filter(location.condition())
            })
            .apply_if(self.attention, |query, attention| {
                query
                    .filter(Column::NextStep.is_not_null())
                    .filter(attention.condition())
            })
            .apply_if(self.folders, |query, folders| {
                query.filter(Column::FolderId.is_one_of(texts(folders)))
            })
            .apply_if(self.resource, |query, resource| {
                query.filter(Column::ResourceId.eq(resource))
            })
            .apply_if(self.created_by, |query, subject| {
                query.filter(Column::CreatedBy.eq(subject))
            })
            .apply_if(self.done, |query, done| {
                query.filter(is_null(Column::NextStep, done))
            })
            .apply_if(self.failed, |query, failed| {
                query.filter(is_null(Column::Error, !failed))
            })
    }
}

impl Location {
    fn condition(self) -> Condition {
        let on_switches = self
            .switches
            .map(|switches| Expr::cust_with_values(MAY_BE_ON_SWITCHES, [texts(switches)]));
        Condition::all()
            .add(has_published((self.cluster, 0..=Version::MAX)))
            .add_option(on_switches)
    }
}

impl AttentionFilter {
    fn condition(self) -> Condition {
        let is_retrying = if self.retrying {
            Column::Failures.gt(0)
        } else {
            Expr::cust("false")
        };
        let is_too_old = self
            .older_than
            .map(|age| Column::CreatedAt.is_before(expr::ago(age)));
        let retrying_or_old = Condition::any().add(is_retrying).add_option(is_too_old);
        self.versions
            .into_iter()
            .map(has_published)
            .fold(retrying_or_old, Condition::add)
    }
}

fn has_published((cluster, versions): (ClusterId, RangeInclusive<Version>)) -> Expr {
    let publishers = config_version::Entity::find()
        .select_only()
        .column(config_version::Column::OperationId)
        .filter(config_version::Column::ClusterId.eq(cluster.as_str()))
        .filter(config_version::Column::Version.between(*versions.start(), *versions.end()));
    Column::Id.in_subquery(publishers.into_query())
}
