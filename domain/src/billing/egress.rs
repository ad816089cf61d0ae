//! Turns readings of a device's byte counter into bytes to bill. In doubt it bills nothing, so a reset
//! or a move costs the operator the bytes of one poll, and never costs the tenant anything.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Time;

/// One reading of the bytes that an edge has sent on a connection.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EgressCounter {
    /// Names the counter on its device. It changes when the connection moves to another interface.
    pub interface: String,
    /// Its value, as a decimal number.
    pub bytes: String,
    pub line_mbps: u32,
}

/// How far a connection's counter has been metered. The server keeps it, so any monapp can go on from it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EgressMeter {
    /// The device and the interface.
    source: String,
    bytes: u64,
    pub read_at: Time,
    /// A lower value that was read since. It is a reset, a stale reading or a device's glitch.
    lower: Option<u64>,
    /// The value before the last reset, and the bytes billed since. When the counter passes that value, the
    /// reset may not have been one, so that one reading bills only what is sure in either case.
    before_reset: Option<(u64, u64)>,
}

impl EgressMeter {
    /// Takes in a reading, and returns the bytes to bill for it.
    pub fn advance(&mut self, device: &str, counter: &EgressCounter, read_at: Time) -> u64 {
        let Some(bytes) = counter
            .bytes
            .parse::<u64>()
            .ok()
            .filter(|_| read_at > self.read_at)
        else {
            return 0;
        };
        let source = format!("{device} {}", counter.interface);
        // The margin allows for counters that a device updates late, and for two monapps' clocks.
        let seconds = (read_at - self.read_at).as_seconds_f64() + 60.0;
        let is_possible =
            |sent: &u64| *sent as f64 <= seconds * f64::from(counter.line_mbps) * 125_000.0;
        let since_last = Some(bytes.wrapping_sub(self.bytes)).filter(is_possible);
        let mut before_reset = self.before_reset;
        let sent = match (since_last, self.lower) {
            _ if source != self.source => {
                before_reset = None;
                None
            }
            (None, None) if bytes < self.bytes => {
                self.lower = Some(bytes);
                return 0;
            }
            // A second low value confirms the reset.
            (None, Some(lower)) => {
                before_reset = before_reset.max(Some((self.bytes, 0)));
                bytes.checked_sub(lower).filter(is_possible)
            }
            (sent, _) => sent,
        };
        let mut sent = sent.unwrap_or(0);
        if let Some((old_value, billed)) = before_reset.take() {
            match bytes.checked_sub(old_value) {
                Some(rise) => sent = sent.min(rise.saturating_sub(billed)),
                None => before_reset = Some((old_value, billed + sent)),
            }
        }
        *self = Self {
            source,
            bytes,
            read_at,
            lower: None,
            before_reset,
        };
        sent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each reading is its second, its device and the counter's value.
    fn billed(readings: &[(i64, &str, u64)]) -> u64 {
        let mut meter = EgressMeter::default();
        let advance = |&(second, device, bytes): &(i64, &str, u64)| {
            let counter = EgressCounter {
                interface: "one".to_owned(),
                bytes: bytes.to_string(),
                line_mbps: 1000,
            };
            meter.advance(
                device,
                &counter,
                Time::from_timestamp(1_000_000 + second, 0).unwrap(),
            )
        };
        readings.iter().map(advance).sum()
    }

    #[test]
    fn no_byte_is_billed_twice_or_unmeasured() {
        for (case, readings, bytes) in [
            (
                "a gap",
                &[(0, "a", 500), (86_400, "a", 900_000_000_500)][..],
                900_000_000_000,
            ),
            ("a wrap", &[(0, "a", u64::MAX - 99), (10, "a", 200)], 300),
            (
                "a reset",
                &[
                    (0, "a", 5000),
                    (10, "a", 6000),
                    (20, "a", 100),
                    (30, "a", 400),
                    (40, "a", 450),
                ],
                1350,
            ),
            (
                "a glitch",
                &[(0, "a", 5000), (10, "a", 0), (20, "a", 5100)],
                100,
            ),
            (
                "a long glitch",
                &[(0, "a", 5000), (10, "a", 0), (20, "a", 0), (30, "a", 5100)],
                100,
            ),
            (
                "two low readings",
                &[
                    (0, "a", 1000),
                    (10, "a", 900),
                    (20, "a", 950),
                    (30, "a", 1100),
                ],
                100,
            ),
            (
                "a repeat",
                &[
                    (0, "a", 0),
                    (10, "a", 70),
                    (10, "a", 70),
                    (0, "a", 0),
                    (20, "a", 90),
                ],
                90,
            ),
            (
                "another monapp's older reading",
                &[
                    (0, "a", 0),
                    (10, "a", 1000),
                    (11, "a", 900),
                    (20, "a", 1100),
                ],
                1100,
            ),
            (
                "a move",
                &[
                    (0, "a", 0),
                    (10, "a", 100),
                    (20, "b", 7000),
                    (30, "b", 7010),
                ],
                110,
            ),
            (
                "a jump",
                &[(0, "a", 0), (10, "a", 1 << 50), (20, "a", (1 << 50) + 5)],
                5,
            ),
        ] {
            assert_eq!(billed(readings), bytes, "{case}");
        }
    }
}
