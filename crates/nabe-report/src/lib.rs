//! Pictures of nabe's models, and its results as HTML.
//!
//! ```
//! use nabe::table::{Cells, Column, Table};
//! use nabe::{Dataset, Roles, Settings};
//!
//! let animals = ["cat", "cat", "horse", "horse"].map(Some).into_iter().collect();
//! let table = Table::new(vec![
//!     Column::new("height", Cells::Numbers(vec![23.0, 26.0, 150.0, 170.0])),
//!     Column::new("animal", Cells::Categories(animals)),
//! ])?;
//! let data = Dataset::new(table, &Roles::default())?;
//!
//! let picture = nabe_report::plot(&data, &Default::default(), &Settings::default(), &())?;
//! assert!(picture.svg().contains("horse"));
//! # Ok::<(), nabe::Error>(())
//! ```

mod draw;
mod html;
mod kinds;
mod picture;
mod view;

pub use html::{Previews, audit_html, comparison_html, report, report_with_previews};
pub use kinds::{Kind, Plot, drift_picture, plot};
pub use picture::Picture;
