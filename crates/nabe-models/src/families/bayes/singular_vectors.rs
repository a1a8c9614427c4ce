//! The left singular vectors of a small matrix, by Golub and Kahan's method.
//!
//! A singular vector has no sign of its own. This takes LAPACK's choice at each reflection, rotation
//! and shift, so that the axes of `lda` point as scikit-learn's do.

use nabe_core::stats::dot;

type Rows = Vec<Vec<f64>>;

/// A decomposition in progress. `left` times `matrix` stays the original, up to an orthogonal
/// factor on the right.
struct Factors {
    matrix: Rows,
    /// The left factor, stored by column.
    left: Rows,
}

/// The cosine, which is not negative, and the sine of the rotation that takes (x, y) to the x-axis.
fn rotation(x: f64, y: f64) -> [f64; 2] {
    let length = x.hypot(y).copysign(x);
    if length == 0.0 { [1.0, 0.0] } else { [x / length, y / length] }
}

impl Factors {
    /// Returns entry (i, j) of the matrix, or of its transpose.
    fn at(&self, is_transposed: bool, i: usize, j: usize) -> f64 {
        if is_transposed { self.matrix[j][i] } else { self.matrix[i][j] }
    }

    /// Changes each column of the matrix, or else each of its rows.
    fn apply(&mut self, to_rows: bool, change: &dyn Fn(&mut [f64])) {
        if to_rows {
            return self.matrix.iter_mut().for_each(|row| change(row));
        }
        for rows in [&mut self.matrix, &mut self.left] {
            for at in 0..rows[0].len() {
                let mut column = Vec::from_iter(rows.iter().map(|row| row[at]));
                change(&mut column);
                rows.iter_mut().zip(column).for_each(|(row, entry)| row[at] = entry);
            }
        }
    }

    /// Clears a column, or else a row, past its entry `from`.
    fn reflect(&mut self, is_row: bool, line: usize, from: usize) {
        let length = if is_row { self.matrix[0].len() } else { self.matrix.len() };
        let mut normal = Vec::from_iter((from..length).map(|at| self.at(is_row, at, line)));
        if normal.iter().skip(1).all(|&entry| entry == 0.0) {
            return;
        }
        normal[0] += dot(&normal, &normal).sqrt().copysign(normal[0]);
        let factor = 2.0 / dot(&normal, &normal);
        self.apply(is_row, &|vector| {
            let along = factor * dot(&vector[from..], &normal);
            vector[from..].iter_mut().zip(&normal).for_each(|(it, part)| *it -= along * part);
        });
        for at in from + 1..length {
            *if is_row { &mut self.matrix[line][at] } else { &mut self.matrix[at][line] } = 0.0;
        }
    }

    /// Mixes two rows, or else two columns.
    fn rotate(&mut self, are_columns: bool, [i, j]: [usize; 2], [cos, sin]: [f64; 2]) {
        let turn = |a: &mut f64, b: &mut f64| (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
        if are_columns {
            let pairs = self.matrix.iter_mut().flat_map(|row| row.get_disjoint_mut([i, j]));
            return pairs.for_each(|[a, b]| turn(a, b));
        }
        for [a, b] in [&mut self.matrix, &mut self.left]
            .into_iter()
            .flat_map(|it| it.get_disjoint_mut([i, j]))
        {
            a.iter_mut().zip(b).for_each(|(a, b)| turn(a, b));
        }
    }

    /// Rotates the entry at (j, i) of the matrix, or of its transpose, into that at (i, i).
    fn clear(&mut self, is_transposed: bool, [i, j]: [usize; 2]) {
        let [x, y] = [i, j].map(|row| self.at(is_transposed, row, i));
        self.rotate(is_transposed, [i, j], rotation(x, y));
    }

    fn make_bidiagonal(&mut self, size: usize) {
        let (rows, columns) = (self.matrix.len(), self.matrix[0].len());
        let is_long = rows.max(columns) >= size * 11 / 6;
        (0..size).filter(|_| is_long).for_each(|at| self.reflect(rows < columns, at, at));
        let is_lower = rows < columns && !is_long;
        for at in 0..size {
            self.reflect(is_lower, at, at);
            self.reflect(!is_lower, at, at + 1);
        }
        for at in (1..size).filter(|_| is_lower) {
            self.clear(false, [at - 1, at]);
        }
    }

    /// One QR step along `order`, which runs upward in the transpose.
    fn sweep(&mut self, order: &[usize], is_upward: bool, is_shifted: bool) {
        let (&[first, second, ..], &[.., before, last]) = (order, order) else { return };
        let [f, g, h] = [(before, before), (before, last), (last, last)]
            .map(|it| self.at(is_upward, it.0, it.1).abs());
        let (shift, corner) =
            (((f + h).hypot(g) - (f - h).hypot(g)) / 2.0, self.at(is_upward, first, first));
        let mut pair = [
            corner - if is_shifted { shift * shift / corner } else { 0.0 },
            self.at(is_upward, first, second),
        ];
        for (step, &[i, j]) in order.array_windows().enumerate() {
            if step > 0 {
                pair = [i, j].map(|column| self.at(is_upward, order[step - 1], column));
            }
            self.rotate(!is_upward, [i, j], rotation(pair[0], pair[1]));
            self.clear(is_upward, [i, j]);
        }
    }

    /// Finishes a block of two rows, with the larger value first.
    fn split(&mut self, [i, j]: [usize; 2]) {
        let (f, g, h) = (self.matrix[i][i], self.matrix[i][j], self.matrix[j][j]);
        let (sin, cos) = ((2.0 * g * h).atan2(f * f + g * g - h * h) / 2.0).sin_cos();
        let turn = if h.abs() > f.abs() && sin < 0.0 { [-cos, -sin] } else { [cos, sin] };
        self.rotate(false, [i, j], turn);
        for at in [i, j] {
            self.matrix[at][at] = self.matrix[at][i].hypot(self.matrix[at][j]);
        }
    }
}

/// Each singular value with its left vector, the largest first.
pub(super) fn left_singular_vectors(matrix: Rows) -> Vec<(f64, Vec<f64>)> {
    let (rows, size) = (matrix.len(), matrix.len().min(matrix.first().map_or(0, Vec::len)));
    if size == 0 {
        return Vec::new();
    }
    let left = (0..rows).map(|i| (0..rows).map(|j| f64::from(i == j)).collect()).collect();
    let mut all = Factors { matrix, left };
    all.make_bidiagonal(size);
    all.matrix.iter_mut().for_each(|row| row.truncate(size));
    let largest = all.matrix.iter().flatten().fold(0.0, |most: f64, entry| most.max(entry.abs()));
    let (mut end, mut earlier, mut is_upward) = (size, 0..0, false);
    // A value takes two or three steps.
    for _ in 0..30 * size {
        let is_split = |&at: &usize| all.matrix[at - 1][at].abs() <= 1e-14 * largest;
        let (start, diagonal) =
            ((1..end).rfind(is_split).unwrap_or(0), |at: usize| all.matrix[at][at].abs());
        if end - start > 2 {
            if start >= earlier.end || end <= earlier.start {
                is_upward = diagonal(start) < diagonal(end - 1);
            }
            let is_shifted = (start..end).all(|at| diagonal(at) >= 0.01 * largest / size as f64);
            let order = (start..end).map(|at| if is_upward { start + end - 1 - at } else { at });
            all.sweep(&Vec::from_iter(order), is_upward, is_shifted);
            earlier = start..end;
            continue;
        }
        if end - start == 2 {
            all.split([start, start + 1]);
        }
        end = start;
    }
    let mut found = Vec::from_iter((0..size).map(|at| all.matrix[at][at].abs()).zip(all.left));
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found
}
