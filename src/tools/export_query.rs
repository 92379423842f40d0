//! `export_query`: a whole result as a file in the export folder.

use std::ops::ControlFlow;
use std::time::Duration;

use serde_json::json;

use super::rows::{Format, RowWriter, unique_labels};
use super::{Context, Impact, Offer, Param, Reply, Tool};
use crate::bridge::RowSink;
use crate::export::{BackgroundWriter, Destination, EXTENSIONS, send_writer};
use crate::model::{Column, Error, Result, Value};
use crate::source::{Query, Source, ToolCall};

const FIRST_ROWS: usize = 5;
const REPORT_EVERY: u64 = 1_000;

pub struct ExportQuery;

impl Tool for ExportQuery {
    fn name(&self) -> &str {
        "export_query"
    }

    fn description(&self, _: &Offer) -> String {
        "Save a query's whole result as a new file, and show its first rows.".into()
    }

    fn params(&self, _: &Offer) -> Vec<Param> {
        vec![
            Param::text("query", "").required(),
            Param::text("file", "A name ending in .csv, .jsonl, .xlsx or .parquet").required(),
            Param::list("params", ""),
        ]
    }

    fn is_offered(&self, offer: &Offer) -> bool {
        offer.may_export
    }

    fn impact(&self, _: &Offer) -> Impact {
        Impact::Adds
    }

    fn timeout(&self, source: &Source) -> Duration {
        source.settings.export.timeout
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let (source, arguments, work) = (context.source()?, &context.arguments, &context.work);
        let (text, params) = (
            arguments.required_text("query")?,
            arguments.values("params")?,
        );
        let destination = destination(context, &arguments.required_text("file")?, &EXTENSIONS)?;
        let mut limits = context.limits()?;
        limits.cell_chars = limits.cell_chars.min(200);
        let mut sink = Exporter {
            work,
            destination: &destination,
            writer: None,
            preview: RowWriter::new(Format::Json, limits, None),
            rows: 0,
            most_bytes: source.settings.export.bytes,
        };
        let mut outcome = source.query(
            work,
            &Query {
                text: &text,
                params: &params,
                ..Query::default()
            },
            &mut sink,
        )?;
        work.call.return_connections();

        let Exporter {
            writer,
            preview,
            rows,
            ..
        } = sink;
        *work.progress.lock() = Some(format!("{rows} rows read; finishing the file"));
        let writer =
            writer.ok_or_else(|| Error::input("The statement gives no result to export."))?;
        outcome
            .warnings
            .extend(writer.finish(&|| work.call.check())?);
        work.call.check()?;
        let (path, bytes) = destination.publish()?;
        outcome.elapsed = work.call.elapsed();
        Ok(preview.finish_as_preview(
            outcome,
            json!({ "rowCount": rows, "path": path.display().to_string(), "bytes": bytes }),
        ))
    }
}

pub(super) fn destination(
    context: &Context,
    name: &str,
    extensions: &[&str],
) -> Result<Destination> {
    let source = context.source()?;
    context.work.trace.lock().writes_file = true;
    let no_folder = || {
        Error::refused("This source saves no files. The operator allows that with --export-dir.")
    };
    Destination::new(
        source
            .settings
            .export
            .folder
            .as_deref()
            .ok_or_else(no_folder)?,
        name,
        extensions,
    )
}

struct Exporter<'a> {
    work: &'a ToolCall,
    destination: &'a Destination,
    writer: Option<BackgroundWriter>,
    preview: RowWriter,
    rows: u64,
    most_bytes: u64,
}

impl RowSink for Exporter<'_> {
    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        let relabel = |(column, label): (&Column, String)| Column {
            label,
            ..column.clone()
        };
        let columns: Vec<_> = columns
            .iter()
            .zip(unique_labels(columns))
            .map(relabel)
            .collect();
        let writer = send_writer(self.destination, &columns)?;
        self.writer = Some(BackgroundWriter::start(
            writer,
            columns.len(),
            self.most_bytes,
        )?);
        self.preview.columns(&columns)
    }

    fn row(&mut self, row: &mut [Value]) -> Result<ControlFlow<()>> {
        if row.iter().any(|value| matches!(value, Value::Cut(_))) {
            return Err(Error::refused(
                "The driver cut a value short, so the file would not be exact. Nothing was saved.",
            ));
        }
        if self.rows < FIRST_ROWS as u64 {
            let _ = self.preview.row(&mut row.to_vec())?;
        }
        if let Some(writer) = &mut self.writer {
            writer.row(row)?;
        }
        self.rows += 1;
        if self.rows.is_multiple_of(REPORT_EVERY) {
            *self.work.progress.lock() = Some(format!("{} rows written", self.rows));
            self.work.call.check()?;
        }
        Ok(ControlFlow::Continue(()))
    }
}
