//! A sample of the rows, from which an index learns its shape.

use super::embedding::EmbeddedRows;

/// The number of rows that place the centre.
const CENTRE_ROWS: usize = 128;

pub(super) struct Sample {
    /// The rows' [`centre`].
    pub centre: Vec<f64>,
    /// The rows less the centre, a stride apart. Any run of them is spread over the whole table.
    pub residuals: Vec<f32>,
}

impl Sample {
    pub fn new(embedded: &EmbeddedRows, rows: &[u32], count: usize) -> Self {
        let mut sample = Self { centre: centre(embedded, rows), residuals: Vec::new() };
        embedded.write_residuals(&draw(rows, count), &sample.centre, &mut sample.residuals);
        sample
    }
}

/// The mean of a sample, less its largest rows, which could drag it far from all the others.
pub(super) fn centre(embedded: &EmbeddedRows, rows: &[u32]) -> Vec<f64> {
    let stride = embedded.embedding.stride();
    let point = |&row: &u32| {
        let mut point = vec![0.0; stride];
        embedded.write(row as usize, &mut point);
        (point.iter().map(|value| value.abs()).sum::<f64>(), point)
    };
    let mut points = Vec::from_iter(draw(rows, CENTRE_ROWS.min(rows.len())).iter().map(point));
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let most = 4.0 * points[points.len() / 2].0;
    points.truncate(points.partition_point(|point| point.0 <= most));
    let (share, mut centre) = (1.0 / points.len() as f64, vec![0.0; stride]);
    for (_, point) in points {
        centre.iter_mut().zip(point).for_each(|(mean, value)| *mean += value * share);
    }
    centre
}

/// Steps through the rows by the golden ratio, which falls in with no period of theirs.
fn draw(rows: &[u32], count: usize) -> Vec<u32> {
    let fraction = |i: u64| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    (1..=count as u64).map(|i| rows[((fraction(i) * rows.len() as u64) >> 32) as usize]).collect()
}
