//! Reads light levels on Huawei CloudEngine from HUAWEI-ENTITY-EXTENT-MIB, whose units differ
//! between releases.

use async_snmp::{Result, Value};

use super::{
    trunks::{Lanes, LanesByPort},
    view::{Arcs, Column, View},
};

const ENT_PHYSICAL_NAME: &Arcs = &[1, 3, 6, 1, 2, 1, 47, 1, 1, 1, 1, 7];
/// hwEntityOpticalRxPower, TxPower, LaneRxPower and LaneTxPower.
const POWER: [&Arcs; 4] = [&module(8), &module(9), &module(32), &module(33)];
const NO_READING: i32 = -1;

pub async fn lanes(view: &View<'_>) -> Result<LanesByPort> {
    let names = view.column(ENT_PHYSICAL_NAME).await?;
    let [rx, tx, rx_lanes, tx_lanes] = view.columns(POWER).await?;
    // The MIB specifies microwatts, but many releases give hundredths of a dBm. Only a negative
    // level proves that the device uses hundredths.
    let in_hundredths = rx
        .values()
        .chain(tx.values())
        .filter_map(Value::as_i32)
        .any(|power| power < NO_READING);
    let levels = |row: &Arcs, module_power: &Column, lanes: &Column| {
        let Some(module_power) = module_power
            .get(row)
            .and_then(Value::as_i32)
            .filter(|power| *power != NO_READING)
        else {
            return Vec::new();
        };
        let listed = lanes
            .get(row)
            .and_then(Value::as_str)
            .and_then(|text| lane_levels(text, module_power.into()));
        listed.unwrap_or_else(|| {
            Vec::from_iter(in_hundredths.then(|| f64::from(module_power) / 100.0))
        })
    };
    let port = |(row, name): (&Vec<u32>, &Value)| {
        let lanes = Lanes {
            received: levels(row, &rx, &rx_lanes),
            sent: levels(row, &tx, &tx_lanes),
        };
        Some((name.as_str()?.to_owned(), lanes))
    };
    Ok(names
        .iter()
        .filter(|(row, _)| rx.contains_key(*row) || tx.contains_key(*row))
        .filter_map(port)
        .collect())
}

/// Parses a list of lanes into dBm. The list is either in dBm (`-1.21,-1.51`) or in hundredths
/// (`-121.00,-151.00`). `module_power` is the first lane's level, so comparing the two reveals the
/// unit.
fn lane_levels(text: &str, module_power: f64) -> Option<Vec<f64>> {
    let levels: Vec<f64> = text
        .split(',')
        .map(|level| level.trim().parse().ok())
        .collect::<Option<_>>()?;
    let first = levels.first()?;
    let per_dbm = if (first * 100.0 - module_power).abs() < (first - module_power).abs() {
        1.0
    } else {
        100.0
    };
    Some(levels.iter().map(|level| level / per_dbm).collect())
}

const fn module(column: u32) -> [u32; 15] {
    [1, 3, 6, 1, 4, 1, 2011, 5, 25, 31, 1, 1, 3, 1, column]
}
