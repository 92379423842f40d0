//! What a caller asks of a chart.

use crate::model::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ChartKind {
    Bar,
    StackedBar,
    Line,
    Area,
    Pie,
    Scatter,
}

impl ChartKind {
    pub const NAMES: [&str; 6] = ["bar", "stacked_bar", "line", "area", "pie", "scatter"];
    const ALL: [Self; 6] = [
        Self::Bar,
        Self::StackedBar,
        Self::Line,
        Self::Area,
        Self::Pie,
        Self::Scatter,
    ];

    pub fn named(written: &str) -> Result<Self> {
        let plain = |name: &str| name.to_lowercase().replace([' ', '_', '-'], "");
        let position = Self::NAMES
            .iter()
            .position(|name| plain(name) == plain(written));
        let unknown = || {
            Error::input(format!(
                "There is no chart type {written:?}. Use {}.",
                Self::NAMES.join(", ")
            ))
        };
        position
            .map(|position| Self::ALL[position])
            .ok_or_else(unknown)
    }
}

#[derive(Debug, Default)]
pub struct ChartOptions {
    pub kind: Option<ChartKind>,
    pub x: Option<String>,
    pub y: Vec<String>,
    pub series: Option<String>,
    pub title: Option<String>,
    /// How many of the first columns are known to be dimensions, even if they hold numbers.
    pub dimensions: usize,
}
