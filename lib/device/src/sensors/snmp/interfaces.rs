//! Reads the names, states and counters of all of a device's interfaces from IF-MIB.

use std::collections::HashMap;

use async_snmp::Result;
use trunkline_domain::telemetry::{Counters, LinkState, Reading};

use super::view::{Arcs, Column, View};

const IF_NAME: &Arcs = &if_x_entry(1);
const IF_OPER_STATUS: &Arcs = &if_entry(8);
/// ifHCInOctets, ifHCInUcastPkts, ifHCInMulticastPkts, ifHCInBroadcastPkts, ifInDiscards and
/// ifInErrors.
const IN: [&Arcs; 6] = [
    &if_x_entry(6),
    &if_x_entry(7),
    &if_x_entry(8),
    &if_x_entry(9),
    &if_entry(13),
    &if_entry(14),
];
/// The outbound counterparts of `IN`.
const OUT: [&Arcs; 6] = [
    &if_x_entry(10),
    &if_x_entry(11),
    &if_x_entry(12),
    &if_x_entry(13),
    &if_entry(19),
    &if_entry(20),
];

/// Each interface's `ifIndex`, keyed by its name.
pub struct Names(HashMap<String, u32>);

pub struct Interfaces {
    status: Column,
    received: [Column; 6],
    sent: [Column; 6],
}

impl Names {
    pub async fn read(view: &View<'_>) -> Result<Self> {
        let names = view.column(IF_NAME).await?;
        Ok(Self(
            names
                .iter()
                .filter_map(|(row, name)| Some((name.as_str()?.to_owned(), *row.first()?)))
                .collect(),
        ))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn index(&self, name: &str) -> Option<u32> {
        self.0.get(name).copied()
    }
}

impl Interfaces {
    pub async fn read(view: &View<'_>) -> Result<Self> {
        let status = view.column(IF_OPER_STATUS).await?;
        Ok(Self {
            status,
            received: view.columns(IN).await?,
            sent: view.columns(OUT).await?,
        })
    }

    /// Returns an interface's state and counters. The interface must face the tenant, because what
    /// it receives is counted as traffic to the cloud.
    pub fn reading(&self, index: u32) -> Reading {
        let state = LinkState {
            link_up: self.is_up(index),
            ..LinkState::default()
        };
        Reading {
            state,
            to_cloud: counters(&self.received, index),
            from_cloud: counters(&self.sent, index),
        }
    }

    /// Returns `None` if the device does not know the interface's state.
    pub fn is_up(&self, index: u32) -> Option<bool> {
        const UP: u32 = 1;
        const UNKNOWN: u32 = 4;
        let status = self.status.get(&[index][..])?.as_u32()?;
        (status != UNKNOWN).then_some(status == UP)
    }
}

fn counters(columns: &[Column; 6], index: u32) -> Counters {
    let [bytes, unicast, multicast, broadcast, drops, errors] = columns
        .each_ref()
        .map(|column| column.get(&[index][..])?.as_u64());
    let packets = [unicast, multicast, broadcast]
        .into_iter()
        .try_fold(0, |sum: u64, part| Some(sum.wrapping_add(part?)));
    Counters {
        bytes,
        packets,
        drops,
        errors,
    }
}

const fn if_entry(column: u32) -> [u32; 10] {
    [1, 3, 6, 1, 2, 1, 2, 2, 1, column]
}

const fn if_x_entry(column: u32) -> [u32; 11] {
    [1, 3, 6, 1, 2, 1, 31, 1, 1, 1, column]
}
