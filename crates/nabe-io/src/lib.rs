//! Files in, tables out.
//!
//! Every format is cut into blocks that parse independently. The first few megabytes determine
//! each column's type, and all later blocks must conform, so a file read in batches and a
//! file read whole give the same cells.
//!
//! The features `arrow` (with Parquet), `workbooks`, `mail`, `audio` and `image` are on by default.
//! Without one, a file of its formats is refused. `encoder` adds pretrained models.
//!
//! ```no_run
//! let data = nabe_io::read("penguins.csv", &nabe_io::Options::default())?;
//! println!("{} rows, target {:?}", data.table.rows(), data.target);
//! # Ok::<(), nabe_io::Error>(())
//! ```

mod block;
mod builder;
mod cells;
mod data;
mod error;
mod formats;
pub mod limits;
mod media;
mod options;
mod original;
pub mod output;
mod parts;
mod place;
mod reader;

pub use data::{Data, FILE_NAMES, FILE_WEIGHTS};
pub use error::{Cause, Error, Result};
pub use media::Files;
#[doc(hidden)]
pub use nabe_media::medium_of_name;
pub use options::{Decimal, Expected, Format, Options};
pub use original::{Original, Rewriter, Rewritten};
pub use place::{Place, Places};
#[cfg(feature = "arrow")]
pub use reader::from_arrow;
pub use reader::{Reader, read, read_bytes, read_strings, read_texts};
