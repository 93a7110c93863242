//! The store that announces each snapshot, and the formats in which snapshots are written
//! and pushed.

mod compress;
mod exposition;
pub mod job_record;
mod line_protocol;
mod naming;
mod own;
mod page;
mod prometheus;
mod push;
mod selection;
mod store;
#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
pub mod summary;
pub mod units;

use compress::gzip;
pub use naming::Naming;
pub use own::About;
pub use page::{Format, Page};
pub use push::check_push;
pub use selection::Selection;
pub use store::{Health, Store};
