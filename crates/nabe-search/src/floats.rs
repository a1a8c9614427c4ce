//! Bringing coordinates into the range of `f32`, and ordering them there.

/// The middle value, or the upper of two.
pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// The value that this fraction of some lie below.
pub(crate) fn quantile(values: impl Iterator<Item = f32>, fraction: f64) -> f32 {
    let mut values = Vec::from_iter(values);
    let rank = (fraction * values.len() as f64) as usize;
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}

pub(crate) fn finite_median(values: impl Iterator<Item = f64>) -> Option<f64> {
    median(values.filter(|value| value.is_finite()))
}

/// The factor that brings a typical size to 1.
pub(crate) fn unit_for(size: Option<f64>) -> f64 {
    size.map_or(1.0, |size| size.recip().clamp(1e-290, 1e290))
}

/// Maps a float's bits to an integer that orders alike, and back.
#[inline]
pub(crate) fn ordered(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}
