//! Scales and their round marks.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use super::canvas::{TEXT, fitted, width};
use super::data::{Axis, Chart};
use super::numbers::with_places;
use super::options::ChartKind;
use super::time;

pub struct Scale {
    pub low: f64,
    pub high: f64,
    pub marks: Vec<(f64, String)>,
}

impl Scale {
    /// From round number to round number, around the values.
    pub fn around(values: impl Iterator<Item = f64> + Clone) -> Self {
        let (mut low, mut high) = (
            values.clone().fold(f64::MAX, f64::min),
            values.clone().fold(f64::MIN, f64::max),
        );
        if high - low <= high.abs().max(1e-290) * 1e-9 {
            (low, high) = if high == 0.0 {
                (0.0, 1.0)
            } else {
                (low - low.abs() / 10.0, high + high.abs() / 10.0)
            };
        }
        // Marks are found at unit size, where the library's arithmetic is sound.
        let unit = 10_f64.powf((high - low).log10().floor());
        let round = RangedCoordf64::from(0.0..(high - low) / unit).key_points(9);
        let mut step = round.get(1).map_or(1.0, |second| second - round[0]) * unit;
        if values.clone().all(|value| value.fract() == 0.0) {
            step = step.max(1.0);
        }
        let (first, last) = ((low / step).floor(), (high / step).ceil());
        let places = (-(step * 1.01).log10().floor()).clamp(0.0, 12.0) as usize;
        let mark = |count: i32| {
            (
                (first + f64::from(count)) * step,
                with_places((first + f64::from(count)) * step, places),
            )
        };
        Self {
            low: first * step,
            high: last * step,
            marks: (0..=(last - first) as i32).map(mark).collect(),
        }
    }

    /// The scale of a chart's x, for an axis of this many pixels.
    pub fn along(chart: &Chart, pixels: i32) -> Self {
        let positions = chart.positions.iter().copied();
        let (low, high) = (
            chart.positions[0],
            chart.positions[chart.positions.len() - 1],
        );
        match &chart.axis {
            Axis::Categories(names) => Self {
                low: -0.5,
                high: high + 0.5,
                marks: positions.zip(names.iter().cloned()).collect(),
            },
            Axis::Times => {
                let margin = if high > low { (high - low) / 40.0 } else { 1.0 };
                Self {
                    low: low - margin,
                    high: high + margin,
                    marks: time::ticks(&chart.positions, pixels as usize / 110),
                }
            }
            Axis::Numbers => {
                let mut scale = Self::around(positions);
                // Years take no separator.
                if chart.kind != ChartKind::Scatter && low >= 1000.0 && high < 3000.0 {
                    scale
                        .marks
                        .iter_mut()
                        .for_each(|(_, label)| *label = label.replace(',', ""));
                }
                scale
            }
        }
    }

    /// Drops marks, evenly, until the rest have room side by side on an axis of this many pixels.
    pub fn thin(&mut self, pixels: i32) {
        self.marks
            .iter_mut()
            .for_each(|(_, label)| *label = fitted(label, TEXT * 10));
        let widest = self
            .marks
            .iter()
            .map(|(_, label)| width(label) + TEXT)
            .max()
            .unwrap_or(1);
        let every = (self.marks.len() * widest as usize)
            .div_ceil(pixels as usize + widest as usize / 2)
            .max(1);
        self.marks = std::mem::take(&mut self.marks)
            .into_iter()
            .step_by(every)
            .collect();
    }
}
