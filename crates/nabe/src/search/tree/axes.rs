//! Principal axes for a tree over correlated columns.
//!
//! Where columns move together, as pixels do, no single one separates the rows, but a few principal
//! directions do. They are orthonormal, so differences along them still bound Euclidean distance from
//! below. They need not be accurate for that, and come from a sample.

use nabe_kernels::{Floats, Isa, Pairs, Reduction};

/// The number of directions.
pub(super) const COUNT: usize = 8;
/// Half of this many rows find the directions, and the other half validate them.
pub(super) const SAMPLE: usize = 256;
const POWER_STEPS: usize = 3;

pub(super) struct PrincipalAxes {
    isa: Isa,
    ones: Vec<f64>,
    /// 0, 1, 2 and so on.
    numbers: Vec<u32>,
    directions: Vec<f64>,
}

impl PrincipalAxes {
    /// Nothing unless the directions hold a quarter of the variance, and twice what as many
    /// columns hold. Short of that, a tree gains less than the extra pass over the rows costs.
    pub fn find(mut sample: Vec<f64>, width: usize, isa: Isa) -> Option<Self> {
        let mut mean = vec![0.0; width];
        sample.chunks_exact(width).for_each(|row| add(&mut mean, row, 1.0 / SAMPLE as f64));
        sample.chunks_exact_mut(width).for_each(|row| add(row, &mean, -1.0));
        let (fitting, validation) = sample.split_at_mut(SAMPLE / 2 * width);
        let numbers = (0..SAMPLE as u32).collect();
        let mut axes = Self { isa, numbers, ones: vec![1.0; width], directions: Vec::new() };
        for start in fitting.chunks_exact(width).take(COUNT) {
            let direction = axes.next_direction(fitting, start)?;
            axes.directions.extend(direction);
        }
        let (mut explained, mut columns) = (0.0, vec![0.0; width]);
        for row in validation.chunks_exact(width) {
            explained += axes.project(row).iter().map(|value| value * value).sum::<f64>();
            columns.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
        }
        columns.sort_unstable_by(|a, b| b.total_cmp(a));
        let (total, best): (f64, f64) = (columns.iter().sum(), columns.iter().take(COUNT).sum());
        (explained > total / 4.0 && explained > 2.0 * best).then_some(axes)
    }

    pub fn project(&self, point: &[f64]) -> [f64; COUNT] {
        let mut projection = [0.0; COUNT];
        self.dots(point, &self.directions, &mut projection);
        projection
    }

    /// Power iteration, away from the directions so far. Nothing if the rows have no other.
    fn next_direction(&self, rows: &[f64], start: &[f64]) -> Option<Vec<f64>> {
        let (mut direction, mut dots) = (start.to_vec(), [0.0; SAMPLE / 2]);
        for _ in 0..POWER_STEPS {
            self.dots(&direction, rows, &mut dots);
            direction.fill(0.0);
            rows.chunks_exact(start.len())
                .zip(dots)
                .for_each(|(row, dot)| add(&mut direction, row, dot));
            // The second round removes what rounding left of the first.
            for _ in 0..2 {
                let components = self.project(&direction);
                let earlier = self.directions.chunks_exact(start.len()).zip(components);
                earlier.for_each(|(other, component)| add(&mut direction, other, -component));
                let length = direction.iter().map(|value| value * value).sum::<f64>().sqrt();
                direction.iter_mut().for_each(|value| *value /= length);
            }
        }
        let length: f64 = direction.iter().map(|value| value * value).sum();
        let apart = self.project(&direction).iter().all(|component| component.abs() < 1e-9);
        (apart && (length - 1.0).abs() < 1e-9).then_some(direction)
    }

    fn dots(&self, point: &[f64], matrix: &[f64], dots: &mut [f64]) {
        let (width, weights) = (self.ones.len(), &self.ones[..]);
        let pairs = Pairs {
            query: &point[..width],
            weights,
            matrix: Floats::F64(matrix),
            rows: &self.numbers[..matrix.len() / width],
        };
        pairs.reduce(self.isa, Reduction::Products, dots);
    }
}

fn add(sum: &mut [f64], row: &[f64], factor: f64) {
    sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
}
