//! Light on Huawei CloudEngine, from HUAWEI-ENTITY-EXTENT-MIB, whose units differ between releases.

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
    // The MIB says microwatts, but many releases give hundredths of a dBm. Only a negative level proves which.
    let in_hundredths = rx
        .values()
        .chain(tx.values())
        .filter_map(Value::as_i32)
        .any(|power| power < NO_READING);
    let levels = |row: &Arcs, whole: &Column, lanes: &Column| {
        let Some(whole) = whole
            .get(row)
            .and_then(Value::as_i32)
            .filter(|power| *power != NO_READING)
        else {
            return Vec::new();
        };
        let listed = lanes
            .get(row)
            .and_then(Value::as_str)
            .and_then(|text| lane_levels(text, whole.into()));
        listed.unwrap_or_else(|| Vec::from_iter(in_hundredths.then(|| f64::from(whole) / 100.0)))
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

/// Lanes come as `-1.21,-1.51` or as `-121.00,-151.00`. The module's own level, which is its first lane's, tells which.
fn lane_levels(text: &str, whole: f64) -> Option<Vec<f64>> {
    let levels: Vec<f64> = text
        .split(',')
        .map(|level| level.trim().parse().ok())
        .collect::<Option<_>>()?;
    let first = levels.first()?;
    let per_dbm = if (first * 100.0 - whole).abs() < (first - whole).abs() {
        1.0
    } else {
        100.0
    };
    Some(levels.iter().map(|level| level / per_dbm).collect())
}

const fn module(column: u32) -> [u32; 15] {
    [1, 3, 6, 1, 4, 1, 2011, 5, 25, 31, 1, 1, 3, 1, column]
}
