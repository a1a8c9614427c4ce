//! The exact back ends: [`dense`] for dense rows, [`inverted`] for sparse ones, [`bits`] and
//! [`incomplete`] for the distances that count columns, and [`scan`] where a distance has no bounds.

pub(crate) mod appended;
pub(crate) mod bits;
pub(crate) mod boxes;
pub(crate) mod dense;
pub(crate) mod incomplete;
pub(crate) mod inverted;
pub(crate) mod rare;
pub(crate) mod scan;
