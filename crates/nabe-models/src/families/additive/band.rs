//! Symmetric positive definite band matrices.

use nabe_core::stats::dot;

/// A symmetric band matrix. Row `i` holds the entries from the diagonal to `reach` places right of
/// it.
#[derive(Clone)]
pub(super) struct Band {
    size: usize,
    reach: usize,
    entries: Vec<f64>,
}

impl Band {
    pub fn zeros(size: usize, reach: usize) -> Self {
        Self { size, reach, entries: vec![0.0; size * (reach + 1)] }
    }

    /// Adds to the entries at `(i, j)` and `(j, i)`, which must be in the band unless `value` is 0.
    pub fn add(&mut self, i: usize, j: usize, value: f64) {
        if value != 0.0 {
            self.entries[i.min(j) * (self.reach + 1) + i.abs_diff(j)] += value;
        }
    }

    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        self.entries.iter_mut().zip(&other.entries).for_each(|(sum, it)| *sum += factor * it);
        self
    }

    /// The diagonal entry, and those right of it.
    fn row(&self, i: usize) -> (f64, &[f64]) {
        let row = &self.entries[i * (self.reach + 1)..];
        (row[0], &row[1..=self.reach.min(self.size - 1 - i)])
    }

    pub fn times(&self, values: &[f64]) -> Vec<f64> {
        let mut found = vec![0.0; self.size];
        for i in 0..self.size {
            let (diagonal, rest) = self.row(i);
            found[i] += diagonal * values[i] + dot(rest, &values[i + 1..]);
            found[i + 1..].iter_mut().zip(rest).for_each(|(sum, it)| *sum += it * values[i]);
        }
        found
    }

    /// The trace of its product with another of the same shape.
    pub fn trace_with(&self, other: &Self) -> f64 {
        let rows = (0..self.size).map(|i| (self.row(i), other.row(i)));
        rows.map(|(a, b)| a.0 * b.0 + 2.0 * dot(a.1, b.1)).sum()
    }

    /// Solves for `right` in place, and returns the entries of the inverse that lie in the band
    /// (Takahashi's recurrence).
    pub fn solve(mut self, right: &mut [f64]) -> Self {
        let (size, width) = (self.size, self.reach + 1);
        for i in 0..size {
            let (row, below) = self.entries[i * width..].split_at_mut(width);
            row[0] = row[0].max(1e-300).recip();
            for (step, later) in (1..width).zip(below.chunks_exact_mut(width)) {
                let factor = row[step] * row[0];
                later.iter_mut().zip(&row[step..]).for_each(|(entry, it)| *entry -= factor * it);
                right[i + step] -= factor * right[i];
            }
        }
        let mut inverse = Self::zeros(size, self.reach);
        for i in (0..size).rev() {
            let (reciprocal, rest) = self.row(i);
            right[i] = reciprocal * (right[i] - dot(rest, &right[i + 1..]));
            let (row, below) = inverse.entries[i * width..].split_at_mut(width);
            for (at, later) in below.chunks_exact(width).take(rest.len()).enumerate() {
                row[1 + at] += dot(later, &rest[at..]);
                let beyond = row[2 + at..].iter_mut().zip(&later[1..]).take(rest.len() - at - 1);
                beyond.for_each(|(sum, it)| *sum += rest[at] * it);
            }
            row[1..].iter_mut().for_each(|entry| *entry *= -reciprocal);
            row[0] = reciprocal * (1.0 - dot(rest, &row[1..]));
        }
        inverse
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_solves_and_inverts() {
        let mut band = Band::zeros(9, 3);
        for i in 0..9 {
            band.add(i, i, 5.0 + i as f64);
            (i + 1..9.min(i + 4)).for_each(|j| band.add(i, j, ((i * j) as f64).cos()));
        }
        let wanted = Vec::from_iter((0..9).map(f64::from));
        let mut found = band.times(&wanted);
        let inverse = band.clone().solve(&mut found);
        assert!(found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-12));
        assert!((inverse.trace_with(&band) - 9.0).abs() < 1e-12);
    }
}
