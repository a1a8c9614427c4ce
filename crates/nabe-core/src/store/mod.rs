//! The container that model and index files share, and the stored forms of this crate's types.
//!
//! A stored form is a frozen struct. The names of its fields and variants are in users' files, so
//! they never change. A field may be added if its absence means what older files mean.

mod appending;
pub mod arrays;
mod convert;
pub mod encoder;
mod layout;
pub mod moments;
mod reading;
mod watch;
pub mod words;
mod writing;

pub use appending::Saved;
pub use convert::Stored;
pub use layout::Content;
pub use reading::{Opened, check_intact};
pub use watch::{Source, watching};
pub use writing::{Contents, Sections};
