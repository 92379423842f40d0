//! Feeds a statement's results from the JVM to a sink, in as few crossings as can be.

use std::sync::atomic::Ordering;

use super::JdbcConnection;
use super::wire::{JavaReply, JavaRequest, Operation};
use crate::bridge::values::{self, BitColumn, BitFacts};
use crate::bridge::{Fetch, RowSink, cancelled};
use crate::model::{Column, Result, Value};
use crate::profile::driver::Reading;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ResultKind {
    /// One result, which may be left unread.
    Read,
    /// Any number of results, all of which are run to their end.
    Write,
    /// One result, whose cells are taken as text.
    Metadata,
}

/// One statement on its way to a sink.
pub(super) struct Results<'a> {
    pub connection: &'a JdbcConnection,
    pub fetch: Fetch,
    pub kind: ResultKind,
    pub sink: &'a mut dyn RowSink,
}

/// How far the reading of one result has come.
struct Progress {
    readings: Vec<Reading>,
    bits: Vec<Option<BitColumn>>,
    row: Vec<Value>,
    rows_left: u64,
    is_sink_full: bool,
}

/// The start of an `Execute`, which says what to send along with its reply.
pub(super) fn execute_request(fetch: Fetch, sink: &dyn RowSink) -> JavaRequest {
    JavaRequest::new(Operation::Execute)
        .number(fetch.max_rows.unwrap_or(u64::MAX))
        .number(values::fetch_length(fetch.max_cell_chars, 2))
        .flag(sink.wants_warnings())
}

impl Results<'_> {
    /// Sends a request that opens a statement, feeds its results to the sink, and always ends it.
    pub fn run(mut self, request: JavaRequest) -> Result<Option<u64>> {
        self.connection
            .shared
            .cancelled
            .store(false, Ordering::SeqCst);
        let mut end = match self.feed_all(request) {
            Ok(Some(end)) => end,
            fed => {
                let wants_warnings = fed.is_ok() && self.sink.wants_warnings();
                let finish = JavaRequest::new(Operation::Finish).flag(wants_warnings);
                fed.and(self.connection.call(finish))?
            }
        };
        let changed = u64::try_from(end.number()?).ok();
        for warning in end.texts()? {
            self.sink.server_warning(&warning);
        }
        Ok(changed)
    }

    /// Gives the rest of the first reply, if the statement has already ended in it.
    fn feed_all(&mut self, request: JavaRequest) -> Result<Option<JavaReply>> {
        let mut reply = self.connection.call(request)?;
        let described = self.describe(&mut reply)?;
        if described.is_empty() {
            return Ok(None);
        }
        let has_rows = self.kind != ResultKind::Metadata && reply.flag()?;
        self.feed(described, has_rows.then_some(&mut reply))?;
        if has_rows && reply.flag()? {
            return Ok(Some(reply));
        }
        if self.kind == ResultKind::Write {
            self.feed_further_results()?;
        }
        Ok(None)
    }

    fn feed_further_results(&mut self) -> Result<()> {
        loop {
            let mut reply = self
                .connection
                .call(JavaRequest::new(Operation::NextResult))?;
            let described = self.describe(&mut reply)?;
            if described.is_empty() {
                return Ok(());
            }
            if self.sink.next_result()? {
                self.feed(described, None)?;
            }
        }
    }

    fn describe(&self, opened: &mut JavaReply) -> Result<Vec<(Column, Reading)>> {
        let mut described = Vec::new();
        for _ in 0..opened.number()? {
            let (label, type_name, code) = (opened.text()?, opened.text()?, opened.number()?);
            let types = &self.connection.profile.values;
            let (column, mut reading) = values::column(types, label, type_name, code);
            if self.kind == ResultKind::Metadata {
                reading = Reading::Text;
            }
            described.push((column, reading));
        }
        Ok(described)
    }

    /// Columns count from 1.
    fn bit_column(&self, position: usize) -> Result<BitColumn> {
        let request = JavaRequest::new(Operation::BitFacts).number(position);
        let mut reply = self.connection.call(request)?;
        Ok(BitColumn::new(BitFacts {
            width: u32::try_from(reply.number()?).unwrap_or(0),
            is_stored: reply.flag()?,
            is_flagged_binary: reply.flag()?,
        }))
    }

    fn feed(
        &mut self,
        described: Vec<(Column, Reading)>,
        first_batch: Option<&mut JavaReply>,
    ) -> Result<()> {
        let (columns, readings): (Vec<_>, Vec<_>) = described.into_iter().unzip();
        let mut bits = Vec::new();
        for (reading, position) in readings.iter().zip(1..) {
            bits.push(match reading {
                Reading::Bits => Some(self.bit_column(position)?),
                _ => None,
            });
        }
        self.sink.columns(&columns)?;
        let mut progress = Progress {
            readings,
            bits,
            row: vec![Value::Null; columns.len()],
            rows_left: self.fetch.max_rows.unwrap_or(u64::MAX),
            is_sink_full: false,
        };
        let mut has_more = match first_batch {
            Some(batch) => self.feed_batch(batch, &mut progress)?,
            None => progress.rows_left > 0,
        };
        while has_more && !progress.is_sink_full {
            let mut batch = self.fetch_batch(&progress)?;
            has_more = self.feed_batch(&mut batch, &mut progress)?;
        }
        for (column, bits) in columns.iter().zip(&progress.bits) {
            if let Some(doubt) = bits.as_ref().and_then(|bits| bits.doubt(&column.label)) {
                self.sink.driver_warning(&doubt);
            }
        }
        Ok(())
    }

    fn fetch_batch(&self, progress: &Progress) -> Result<JavaReply> {
        let connection = self.connection;
        if connection.shared.cancelled.load(Ordering::SeqCst) {
            return Err(cancelled());
        }
        // A BIT column needs a question to its open result, so Java must not learn to read it ahead.
        let is_by_type =
            self.kind != ResultKind::Metadata && !progress.readings.contains(&Reading::Bits);
        let request = JavaRequest::new(Operation::Fetch)
            .number(progress.rows_left)
            .number(values::fetch_length(self.fetch.max_cell_chars, 2))
            .flag(is_by_type)
            .list(progress.readings.iter(), |request, reading| {
                request.number(connection.getter(*reading) as i64)
            });
        connection.call(request)
    }

    /// Reads a batch to its end, and tells whether more rows can be had.
    fn feed_batch(&mut self, batch: &mut JavaReply, progress: &mut Progress) -> Result<bool> {
        let (limit, special) = (
            self.fetch.max_cell_chars,
            &self.connection.profile.values.special_dates,
        );
        while batch.flag()? {
            let columns = progress.readings.iter().zip(&mut progress.bits);
            for (cell, (reading, bits)) in progress.row.iter_mut().zip(columns) {
                match bits {
                    Some(bits) => {
                        *cell = values::settle(*reading, bits.read(batch.value()?), limit)
                    }
                    None => batch.cell(*reading, limit, cell)?,
                }
                if reading.is_dated()
                    && let Value::Text(text) = cell
                    && let Some(own) = special.get(text.as_str())
                {
                    text.clone_from(own);
                }
            }
            progress.rows_left -= 1;
            progress.is_sink_full =
                progress.is_sink_full || self.sink.row(&mut progress.row)?.is_break();
        }
        batch.flag()
    }
}
