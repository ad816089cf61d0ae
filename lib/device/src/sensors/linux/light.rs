//! Reads a transceiver's light levels from the output of `ethtool --module-info`.

use trunkline_domain::{net::InterfaceName, telemetry::Light};

/// Returns the weakest lane's level in each direction, or `None` if the module reports no level.
///
/// The levels are on lines like `Laser output power : 0.5 mW / -3.01 dBm`. Names must match
/// exactly, because alarm thresholds have longer names that start with the same words.
pub fn light(port: &InterfaceName, shown: &str) -> Option<Light> {
    let weakest = |names: [&str; 2]| {
        let level = |line: &str| {
            let (name, value) = line.split_once(':')?;
            let name = name.split('(').next()?.trim();
            if !names.contains(&name) {
                return None;
            }
            let (_milliwatts, dbm) = value.split_once('/')?;
            let dbm: f64 = dbm.trim().strip_suffix(" dBm")?.parse().ok()?;
            // Darkness reads as minus infinity, and -40 dBm is the least that a module can report.
            Some(dbm.max(-40.0))
        };
        shown.lines().filter_map(level).min_by(f64::total_cmp)
    };
    let to_cloud_dbm = weakest([
        "Receiver signal average optical power",
        "Rcvr signal avg optical power",
    ]);
    let from_cloud_dbm = weakest(["Laser output power", "Transmit avg optical power"]);
    to_cloud_dbm.or(from_cloud_dbm).map(|_| Light {
        port: port.clone(),
        to_cloud_dbm,
        from_cloud_dbm,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn light_is_that_of_the_weakest_lane_and_never_a_threshold() {
        let levels = |shown: &str| {
            light(&"port1".parse().unwrap(), shown)
                .map(|light| (light.to_cloud_dbm, light.from_cloud_dbm))
        };
        let one_lane = "\tLaser output power      : 0.5012 mW / -3.00 dBm
            \tReceiver signal average optical power : 0.0000 mW / -inf dBm
            \tLaser output power low alarm threshold : 0.1000 mW / -10.00 dBm";
        let four_lanes = "\tTransmit avg optical power (Channel 1) : 1.0000 mW / 0.00 dBm
            \tRcvr signal avg optical power(Channel 1) : 0.7943 mW / -1.00 dBm
            \tRcvr signal avg optical power(Channel 2) : 0.1995 mW / -7.00 dBm";
        assert_eq!(levels(one_lane), Some((Some(-40.0), Some(-3.0))));
        assert_eq!(levels(four_lanes), Some((Some(-7.0), Some(0.0))));
        assert_eq!(levels("\tIdentifier : 0x03 (SFP)"), None);
    }
}
