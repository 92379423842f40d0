//! What a database holds: reading its catalog, caching it, searching it and joining its tables.

mod cache;
pub(crate) mod chains;
mod create_table;
pub(crate) mod definitions;
mod details;
mod inspector;
pub mod joins;
mod listing;
mod outline;
mod overview;
mod record;
pub mod search;
mod structure;
mod synonyms;
pub mod usage;

pub use cache::{CacheStatus, Catalog};
pub use inspector::StepReport;
pub use listing::{Listing, parse_name};
pub use outline::{Outline, OutlineColumn};
