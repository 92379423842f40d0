//! The metrics layer: compiles a request for metrics into one statement, in portable SQL that the
//! dialect then fits.

mod check;
mod combine;
mod fact;
mod paths;
mod request;

pub use check::check;
pub use combine::{Compiled, compile};
pub use request::{Filter, GRAINS, OPERATORS, Request};
