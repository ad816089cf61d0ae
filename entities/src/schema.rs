//! Lists every sea-orm entity, so that a test can compare the entities with a migrated database.

use sea_orm::{
    ColumnDef, ColumnTrait, DbBackend, EntityTrait, IdenStatic, Iterable, PrimaryKeyToColumn,
    QueryTrait, RelationDef, RelationTrait, Statement,
};

use crate::{accounts, billing, clusters, events, installation, monitoring, operations, resources};

/// What an entity says about its table.
pub struct Table {
    pub name: &'static str,
    pub columns: Vec<(&'static str, ColumnDef)>,
    pub primary_key: Vec<&'static str>,
    pub relations: Vec<RelationDef>,
    /// The statement with which the entity reads all its rows.
    pub select_all: Statement,
}

pub fn tables() -> Vec<Table> {
    vec![
        describe(accounts::tables::audit_entry::Entity),
        describe(accounts::tables::folder::Entity),
        describe(accounts::tables::organization::Entity),
        describe(accounts::tables::person::Entity),
        describe(accounts::tables::role_binding::Entity),
        describe(accounts::tables::service_account::Entity),
        describe(accounts::tables::session::Entity),
        describe(accounts::tables::subject::Entity),
        describe(accounts::tables::token::Entity),
        describe(billing::tables::activation::Entity),
        describe(billing::tables::contract::Entity),
        describe(billing::tables::egress_counter::Entity),
        describe(billing::tables::egress_day::Entity),
        describe(billing::tables::link_period::Entity),
        describe(billing::tables::link_sampler::Entity),
        describe(billing::tables::price_list::Entity),
        describe(billing::tables::span::Entity),
        describe(billing::tables::usage_record::Entity),
        describe(clusters::tables::cluster::Entity),
        describe(clusters::tables::comparison::Entity),
        describe(clusters::tables::config_change::Entity),
        describe(clusters::tables::config_version::Entity),
        describe(clusters::tables::drift_finding::Entity),
        describe(clusters::tables::missed_change::Entity),
        describe(events::tables::condition::Entity),
        describe(events::tables::delivery::Entity),
        describe(events::tables::event::Entity),
        describe(events::tables::feed::Entity),
        describe(events::tables::handoff::Entity),
        describe(events::tables::subscription::Entity),
        describe(installation::tables::installation::Entity),
        describe(monitoring::tables::looking_glass_request::Entity),
        describe(monitoring::tables::reader_lease::Entity),
        describe(monitoring::tables::reading::Entity),
        describe(operations::tables::idempotency_key::Entity),
        describe(operations::tables::operation::Entity),
        describe(operations::tables::step::Entity),
        describe(operations::tables::step_failure::Entity),
        describe(operations::tables::submitted_form::Entity),
        describe(resources::tables::applied_entry::Entity),
        describe(resources::tables::applied_folder::Entity),
        describe(resources::tables::claim::Entity),
        describe(resources::tables::drain_baseline::Entity),
        describe(resources::tables::failover_report::Entity),
        describe(resources::tables::parent_link::Entity),
        describe(resources::tables::pool_value::Entity),
        describe(resources::tables::port_mark::Entity),
        describe(resources::tables::prefix_claim::Entity),
        describe(resources::tables::resource::Entity),
        describe(resources::tables::trunk_offer::Entity),
        describe(resources::tables::usage_counter::Entity),
    ]
}

fn describe<E: EntityTrait>(entity: E) -> Table {
    Table {
        name: entity.table_name(),
        columns: E::Column::iter()
            .map(|column| (column.as_str(), column.def()))
            .collect(),
        primary_key: E::PrimaryKey::iter()
            .map(|key| key.into_column().as_str())
            .collect(),
        relations: E::Relation::iter().map(|relation| relation.def()).collect(),
        select_all: E::find().build(DbBackend::Postgres),
    }
}
