//! Tables for a terminal.

use unicode_width::UnicodeWidthStr;

/// Columns padded by the width that a terminal gives their text, where Chinese takes two cells.
pub fn aligned(header: &[String], rows: &[Vec<String>]) -> String {
    let widths: Vec<_> = (0..header.len())
        .map(|column| {
            rows.iter()
                .map(|row| row[column].width())
                .fold(header[column].width(), usize::max)
        })
        .collect();
    let line = |cells: &[String]| {
        let padded: Vec<_> = cells
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width())))
            .collect();
        format!("{}\n", padded.join(" | ").trim_end())
    };
    let rule = widths
        .iter()
        .map(|width| "-".repeat(*width))
        .collect::<Vec<_>>()
        .join("-+-");
    format!(
        "{}{rule}\n{}",
        line(header),
        rows.iter().map(|row| line(row)).collect::<String>()
    )
}
