//! Fetches many rows in one call, into bound buffers. A cell that does not fit its buffer is
//! detected, and is then read by itself, so no value is ever cut.

use odbc_api::buffers::BinColumn;
use odbc_api::handles::{CData, CDataMut};
use odbc_api::sys::{self, CDataType, StatementAttribute};

use super::statement::{Statement, senseless};
use crate::bridge::pace::Pace;
use crate::model::Result;

/// The room for a cell at first. It grows with the values, up to the second.
const FIRST_ROOM: usize = 96;
const MOST_ROOM: usize = 8192;
/// Enough for the terminator of either width.
const TERMINATOR: usize = 2;
const ROW_SUCCESS: u16 = 0;
const ROW_SUCCESS_WITH_INFO: u16 = 6;

pub enum BoundCell<'a> {
    Null,
    Whole(&'a [u8]),
    TooLong,
}

/// A statement whose result columns are bound, for as long as this lives.
pub struct BlockCursor<'s, 'c> {
    pub statement: &'s mut Statement<'c>,
    c_types: Vec<CDataType>,
    buffers: Vec<BinColumn>,
    /// The driver writes these two through pointers, so they are on the heap.
    statuses: Vec<u16>,
    fetched: Box<usize>,
    /// The room that each column's longest cell of the last block needed.
    needed: Vec<usize>,
    pace: Pace,
}

impl<'s, 'c> BlockCursor<'s, 'c> {
    pub fn new(statement: &'s mut Statement<'c>, c_types: Vec<CDataType>) -> Self {
        Self {
            statement,
            needed: c_types
                .iter()
                .map(|c_type| fixed_size(*c_type).unwrap_or(FIRST_ROOM))
                .collect(),
            c_types,
            buffers: Vec::new(),
            statuses: Vec::new(),
            fetched: Box::new(0),
            pace: Pace::default(),
        }
    }

    /// Fetches the next block of at most `most` rows. Gives its size, which is 0 at the end.
    pub fn fetch(&mut self, most: u64) -> Result<usize> {
        let rows = self.pace.next_rows(self.needed.iter().sum(), most);
        let fits = |(buffer, needed): (&BinColumn, &usize)| buffer.max_len() >= *needed;
        if rows != self.statuses.len() || !self.buffers.iter().zip(&self.needed).all(fits) {
            self.bind(rows)?;
        }
        *self.fetched = 0;
        if !self.statement.next_row()? {
            return Ok(0);
        }
        let fetched = *self.fetched;
        let is_good = |status: &u16| matches!(*status, ROW_SUCCESS | ROW_SUCCESS_WITH_INFO);
        match self.statuses.get(..fetched) {
            Some([]) | None => return Err(senseless("a wrong number of rows")),
            Some(statuses) if !statuses.iter().all(is_good) => {
                return Err(self.statement.failure());
            }
            Some(_) => self.weigh(fetched),
        }
        Ok(fetched)
    }

    fn weigh(&mut self, rows: usize) {
        let mut weight = 0_usize;
        for (column, needed) in self.needed.iter_mut().enumerate() {
            if fixed_size(self.c_types[column]).is_some() {
                continue;
            }
            for row in 0..rows {
                let length = match indicator(&self.buffers[column], row) {
                    sys::NULL_DATA => 0,
                    length => usize::try_from(length).unwrap_or(MOST_ROOM),
                };
                weight = weight.saturating_add(length);
                if length.saturating_add(TERMINATOR) > *needed {
                    *needed = (length.min(MOST_ROOM - TERMINATOR) + TERMINATOR).next_power_of_two();
                }
            }
        }
        self.pace.record(rows, weight);
    }

    fn bind(&mut self, rows: usize) -> Result<()> {
        self.unbind();
        self.statuses = vec![ROW_SUCCESS; rows];
        let buffers = self.needed.iter().map(|room| BinColumn::new(rows, *room));
        self.buffers = buffers.collect();
        let (statement, raw) = (&*self.statement, self.statement.raw());
        let size = std::ptr::without_provenance_mut(rows);
        // SAFETY: the buffers are as large as stated, and `unbind` comes before they are freed.
        unsafe {
            statement.set(StatementAttribute::RowArraySize, size)?;
            statement.set(
                StatementAttribute::RowStatusPtr,
                self.statuses.as_mut_ptr().cast(),
            )?;
            statement.set(
                StatementAttribute::RowsFetchedPtr,
                (&raw mut *self.fetched).cast(),
            )?;
            for ((buffer, c_type), column) in self.buffers.iter_mut().zip(&self.c_types).zip(1..) {
                let (room, lengths) = (buffer.buffer_length(), buffer.mut_indicator_ptr());
                let code =
                    sys::SQLBindCol(raw, column, *c_type, buffer.mut_value_ptr(), room, lengths);
                statement.check(code)?;
            }
        }
        Ok(())
    }

    fn unbind(&mut self) {
        if self.buffers.is_empty() {
            return;
        }
        // SAFETY: the handle is live, and null pointers take the place of those into the buffers.
        let is_unbound = unsafe {
            let pointers = [
                StatementAttribute::RowStatusPtr,
                StatementAttribute::RowsFetchedPtr,
            ];
            let forget = |attribute| self.statement.set(attribute, std::ptr::null_mut()).is_ok();
            let code = sys::SQLFreeStmt(self.statement.raw(), sys::FreeStmtOption::Unbind);
            pointers.into_iter().all(forget) && self.statement.check(code).is_ok()
        };
        if !is_unbound {
            // The driver may still write to them, so they are never freed.
            std::mem::forget(std::mem::take(&mut self.buffers));
            std::mem::forget(std::mem::take(&mut self.statuses));
            std::mem::forget(std::mem::take(&mut self.fetched));
        }
    }

    /// Rows and columns count from 0.
    pub fn cell(&self, row: usize, column: usize) -> BoundCell<'_> {
        let buffer = &self.buffers[column];
        let room = fixed_size(self.c_types[column]).unwrap_or(buffer.max_len() - TERMINATOR);
        match usize::try_from(indicator(buffer, row)) {
            Ok(length) if length <= room => {
                BoundCell::Whole(buffer.value_at(row).unwrap_or_default())
            }
            _ if indicator(buffer, row) == sys::NULL_DATA => BoundCell::Null,
            _ => BoundCell::TooLong,
        }
    }

    /// Makes a row of the block the one that `Statement::cell` reads.
    pub fn position(&self, row: usize) -> Result<()> {
        let (operation, lock) = (sys::Operation::POSITION, sys::Lock::NO_CHANGE);
        // SAFETY: the handle is live, and the row is in the block.
        let code = unsafe { sys::SQLSetPos(self.statement.raw(), row as u64 + 1, operation, lock) };
        self.statement.check(code).map(drop)
    }
}

/// A driver lays such cells out by their size, whatever room they are given.
fn fixed_size(c_type: CDataType) -> Option<usize> {
    matches!(c_type, CDataType::SBigInt | CDataType::Double).then_some(8)
}

/// odbc-api's own getter panics on a length that is negative and no constant of ODBC's.
fn indicator(buffer: &BinColumn, row: usize) -> isize {
    assert!(row < odbc_api::buffers::ColumnBuffer::capacity(buffer));
    // SAFETY: the row is within the buffer, which has an indicator for each.
    unsafe { *buffer.indicator_ptr().add(row) }
}

impl Drop for BlockCursor<'_, '_> {
    fn drop(&mut self) {
        self.unbind();
    }
}
