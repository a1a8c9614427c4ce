//! Files in, tables out.
//!
//! Every format is cut into blocks that parse independently. The first few megabytes settle what
//! each column means, and all later blocks are held to that, so a file read in batches and a
//! file read whole give the same cells.
//!
//! ```no_run
//! let data = nabe_io::read("penguins.csv", &nabe_io::Options::default())?;
//! println!("{} rows, target {:?}", data.table.rows(), data.target);
//! # Ok::<(), nabe_io::Error>(())
//! ```

mod block;
mod cells;
mod data;
mod error;
mod formats;
pub mod limits;
mod options;
pub mod output;
mod parts;
mod place;
mod reader;
mod stack;

pub use data::{Data, FILE_WEIGHTS};
pub use error::{Cause, Error, Result};
pub use options::{Decimal, Expected, Format, Options};
pub use place::{Place, Places};
pub use reader::{Reader, from_arrow, read, read_bytes, read_strings};
