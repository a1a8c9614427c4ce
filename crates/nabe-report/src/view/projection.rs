//! Fisher's discriminants: the two linear combinations of columns along which classes lie farthest
//! apart.

use nabe::Dataset;
pub use nabe::dot;

use super::Source;

/// Two classes have one discriminant. This much of the spread within them is added to the spread
/// between them, so that the second axis is then the direction in which rows differ most.
const TIE_BREAK: f64 = 1e-6;
/// Rounds of power iteration. Directions that these cannot tell apart separate about equally well.
const ROUNDS: usize = 150;

pub struct Projection<'a> {
    columns: Vec<Standardized<'a>>,
    axes: [Vec<f64>; 2],
}

struct Standardized<'a> {
    source: Source<'a>,
    mean: f64,
    deviation: f64,
}

impl<'a> Standardized<'a> {
    fn new(source: Source<'a>, rows: &[usize]) -> Option<Self> {
        let mut values = source.at(rows);
        values.retain(|value| !value.is_nan());
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let deviation = (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count).sqrt();
        deviation.is_normal().then_some(Self { source, mean, deviation })
    }

    /// A row's standardized value. A missing value is imputed with the mean.
    fn get(&self, row: usize) -> f64 {
        let value = (self.source.get(row) - self.mean) / self.deviation;
        if value.is_nan() { 0.0 } else { value }
    }
}

impl<'a> Projection<'a> {
    /// Learns a projection. Returns `None` unless there are classes and over two columns of numbers
    /// that vary.
    pub fn learn(data: &Dataset, sources: &[Source<'a>], rows: &[usize]) -> Option<Self> {
        let numbers = sources.iter().filter(|source| !source.is_category());
        let columns = Vec::from_iter(numbers.filter_map(|&source| Standardized::new(source, rows)));
        let (width, count) = (columns.len(), rows.len() as f64);
        if width < 3 || data.classes().is_empty() {
            return None;
        }
        // Standardized columns have a mean of 0, so their products are their covariances.
        let mut within = vec![vec![0.0; width]; width];
        let mut classes = vec![(0.0, vec![0.0; width]); data.classes().len()];
        for &row in rows {
            let point = Vec::from_iter(columns.iter().map(|column| column.get(row)));
            add_outer(&mut within, 1.0 / count, &point);
            let (size, sum) = &mut classes[data.targets()[row] as usize];
            *size += 1.0;
            add_scaled(sum, 1.0, &point);
        }
        let mut between = vec![vec![0.0; width]; width];
        for (size, sum) in classes.iter().filter(|class| class.0 > 0.0) {
            add_outer(&mut between, 1.0 / (size * count), sum);
        }
        for (at, row) in within.iter_mut().enumerate() {
            add_scaled(row, -1.0, &between[at]);
            // The fewer the rows for each column, the less their correlations are trusted.
            row[at] += 1e-3 + width as f64 / count;
        }
        Some(Self { columns, axes: discriminants(&between, &within)? })
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn apply(&self, rows: &[usize]) -> [Vec<f64>; 2] {
        let place = |&row: &usize| {
            let point = Vec::from_iter(self.columns.iter().map(|column| column.get(row)));
            (dot(&self.axes[0], &point), dot(&self.axes[1], &point))
        };
        let (across, up) = rows.iter().map(place).unzip();
        [across, up]
    }
}

/// The two leading eigenvectors of within⁻¹ · between, orthonormal under `within`.
fn discriminants(between: &[Vec<f64>], within: &[Vec<f64>]) -> Option<[Vec<f64>; 2]> {
    let lower = cholesky(within);
    let mut axes: Vec<Vec<f64>> = Vec::new();
    for _ in 0..2 {
        // An irregular start, so that no symmetry of the data makes it miss the answer.
        let mut axis = Vec::from_iter((1..=within.len()).map(|at| (at as f64).sin()));
        for _ in 0..ROUNDS {
            let mut next = solve(&lower, times(between, &axis));
            add_scaled(&mut next, TIE_BREAK, &times(within, &axis));
            for earlier in &axes {
                let overlap = dot(earlier, &times(within, &next));
                add_scaled(&mut next, -overlap, earlier);
            }
            let length = dot(&next, &times(within, &next)).sqrt();
            axis = next.iter().map(|part| part / length).collect();
        }
        axes.push(axis);
    }
    axes.iter().flatten().all(|part| part.is_finite()).then(|| axes.try_into().ok())?
}

/// The rows of the lower triangular factor, each as far as the diagonal.
fn cholesky(matrix: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let mut lower: Vec<Vec<f64>> = Vec::new();
    for (at, source) in matrix.iter().enumerate() {
        let mut row = Vec::new();
        for (column, earlier) in lower.iter().enumerate() {
            row.push((source[column] - dot(&row, earlier)) / earlier[column]);
        }
        row.push((source[at] - dot(&row, &row)).sqrt());
        lower.push(row);
    }
    lower
}

/// Solves lower · lowerᵀ · x = vector.
fn solve(lower: &[Vec<f64>], mut vector: Vec<f64>) -> Vec<f64> {
    for (at, row) in lower.iter().enumerate() {
        vector[at] = (vector[at] - dot(&row[..at], &vector)) / row[at];
    }
    for (at, row) in lower.iter().enumerate().rev() {
        vector[at] /= row[at];
        let solved = vector[at];
        add_scaled(&mut vector[..at], -solved, row);
    }
    vector
}

fn times(matrix: &[Vec<f64>], vector: &[f64]) -> Vec<f64> {
    matrix.iter().map(|row| dot(row, vector)).collect()
}

fn add_scaled(sum: &mut [f64], factor: f64, vector: &[f64]) {
    sum.iter_mut().zip(vector).for_each(|(sum, part)| *sum += factor * part);
}

fn add_outer(matrix: &mut [Vec<f64>], factor: f64, vector: &[f64]) {
    matrix.iter_mut().zip(vector).for_each(|(row, part)| add_scaled(row, factor * part, vector));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discriminants_solve_the_generalized_eigenproblem() {
        let within = [vec![2.0, 0.5, 0.1], vec![0.5, 1.0, -0.3], vec![0.1, -0.3, 1.5]];
        // With between = Σ λ (within·v)(within·v)ᵀ and v orthonormal under `within`, the v are the
        // answer.
        let first = vec![0.5_f64.sqrt(), 0.0, 0.0];
        let second = [-0.25, 1.0, 0.0].map(|part| part / 0.875_f64.sqrt()).to_vec();
        let mut between = vec![vec![0.0; 3]; 3];
        add_outer(&mut between, 1.0, &times(&within, &second));
        add_outer(&mut between, 3.0, &times(&within, &first));
        for (found, expected) in
            discriminants(&between, &within).unwrap().iter().zip([first, second])
        {
            assert!((dot(found, &times(&within, &expected)).abs() - 1.0).abs() < 1e-9);
        }
    }
}
