//! Follows monapp's readings on their way to tenants and to Prometheus.

mod prometheus;
mod readings;
mod snmp;
mod snmp_objects;
mod snmp_program;
mod snmpd;
