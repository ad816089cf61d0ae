//! Draws charts over time, as SVG paths in a box of 100 by 100.

use std::fmt::Write;

use serde::Serialize;
use trunkline_domain::Time;

pub type Series = Vec<(Time, f64)>;

#[derive(Serialize)]
pub struct Chart {
    /// The value at the top edge.
    top: f64,
    start: Time,
    end: Time,
    paths: Vec<String>,
}

impl Chart {
    /// Draws lines. A line breaks where two points are more than `max_gap_seconds` apart, because
    /// the value in a gap is unknown and not zero.
    pub fn lines(series: &[Series], span: [Time; 2], max_gap_seconds: f64) -> Self {
        Self::draw(series, span, |chart, points| {
            let mut path = String::new();
            let mut last = None;
            for (time, value) in points {
                let joined = last
                    .replace(*time)
                    .is_some_and(|last: Time| (*time - last).as_seconds_f64() <= max_gap_seconds);
                let (x, y) = chart.coordinates(*time, *value);
                // A line of no length has a round cap, so a point that stands alone shows as a dot.
                let _ = if joined {
                    write!(path, "L{x:.2} {y:.2}")
                } else {
                    write!(path, "M{x:.2} {y:.2}h0")
                };
            }
            path
        })
    }

    /// Draws bars. Each bar begins at its time and covers `seconds`. A later series is drawn over
    /// an earlier one.
    pub fn bars(series: &[Series], span: [Time; 2], seconds: f64) -> Self {
        Self::draw(series, span, |chart, points| {
            let width = 80.0 * seconds / chart.seconds();
            let bar = |(time, value): &(Time, f64)| {
                let (x, y) = chart.coordinates(*time, *value);
                format!("M{x:.2} 100V{y:.2}h{width:.2}V100z")
            };
            points.iter().map(bar).collect()
        })
    }

    fn draw(
        series: &[Series],
        [start, end]: [Time; 2],
        path: impl Fn(&Self, &Series) -> String,
    ) -> Self {
        let highest = series
            .iter()
            .flatten()
            .map(|(_, value)| *value)
            .fold(0.0, f64::max);
        let chart = Self {
            top: round_up(highest),
            start,
            end,
            paths: Vec::new(),
        };
        Self {
            paths: series.iter().map(|points| path(&chart, points)).collect(),
            ..chart
        }
    }

    fn seconds(&self) -> f64 {
        (self.end - self.start).as_seconds_f64().max(1.0)
    }

    fn coordinates(&self, time: Time, value: f64) -> (f64, f64) {
        (
            100.0 * (time - self.start).as_seconds_f64() / self.seconds(),
            100.0 - 100.0 * value / self.top,
        )
    }
}

/// Rounds the top of the scale up to a number whose half is also round, for the middle label.
fn round_up(value: f64) -> f64 {
    if value <= 0.0 {
        return 2.0;
    }
    let unit = 10f64.powf(value.log10().floor());
    [2.0, 4.0, 6.0, 8.0]
        .map(|step| step * unit)
        .into_iter()
        .find(|top| *top >= value)
        .unwrap_or(10.0 * unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_breaks_the_line() {
        let at = |seconds| Time::from_timestamp(seconds, 0).unwrap();
        let chart = Chart::lines(
            &[vec![(at(0), 0.0), (at(10), 35.0), (at(100), 20.0)]],
            [at(0), at(100)],
            30.0,
        );
        assert_eq!(
            (chart.top, &*chart.paths[0]),
            (40.0, "M0.00 100.00h0L10.00 12.50M100.00 50.00h0")
        );
    }
}
