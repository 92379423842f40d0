//! Turns a result into a picture: `data` decides what to show, `draw` lays it out, `raster` makes the PNG.

mod axes;
mod canvas;
mod columns;
mod data;
mod draw;
mod figures;
mod raster;
mod time;
mod wishes;

pub use wishes::{Kind, Wishes};

use crate::model::{Result, Value};

pub struct Picture {
    pub svg: String,
    pub png: Vec<u8>,
    /// One line on what it shows, and on what it leaves out.
    pub summary: String,
}

/// The labels must differ from each other, and there must be a row.
pub fn render(labels: &[String], rows: &[Vec<Value>], wishes: &Wishes) -> Result<Picture> {
    let chart = data::Chart::new(labels, rows, wishes)?;
    let (svg, png) = raster::finish(&draw::draw(&chart)?)?;
    Ok(Picture {
        svg,
        png,
        summary: chart.summary(),
    })
}
