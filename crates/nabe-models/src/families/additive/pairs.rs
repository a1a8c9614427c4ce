//! Finds the pairs of columns whose joint table would explain most of what is left.

use rayon::prelude::*;

use super::likelihood::Quadratic;
use super::surface::Grid;

/// An axis cut into a few groups of cells.
pub(super) struct Groups {
    count: usize,
    of_rows: Vec<u8>,
}

impl Groups {
    /// Knots go into at most `most` groups, and categories stay apart.
    pub fn new(grid: &Grid, most: usize) -> Self {
        let knots = grid.axis.knots.len();
        let groups = if grid.axis.is_ordered() { knots.min(most) } else { knots };
        let group = |at: &super::axis::Position| {
            let nearest = at.cell as usize + usize::from(at.fraction > 0.501);
            (if nearest < knots { nearest * groups / knots } else { groups }) as u8
        };
        Self { count: groups + 1, of_rows: grid.positions.iter().map(group).collect() }
    }
}

/// Returns each pair's log Bayes factor of an independent effect in each cell against none.
pub(super) fn evidence(groups: &[Groups], pairs: &[[usize; 2]], scores: &[Quadratic]) -> Vec<f64> {
    let of_pair = |&[a, b]: &[usize; 2]| {
        let (a, b) = (&groups[a], &groups[b]);
        let mut cells = vec![[0.0; 2]; scores.len() * a.count * b.count];
        for (cells, rows) in cells.chunks_exact_mut(a.count * b.count).zip(scores) {
            let places = a.of_rows.iter().zip(&b.of_rows);
            for (((&i, &j), g), h) in places.zip(&rows.gradients).zip(&rows.curvatures) {
                let cell = &mut cells[usize::from(i) * b.count + usize::from(j)];
                (cell[0], cell[1]) = (cell[0] + g, cell[1] + h);
            }
        }
        cells.retain(|cell| cell[1] > 0.0);
        let typical = cells.iter().map(|cell| cell[1]).sum::<f64>() / cells.len() as f64;
        let under = |variance: f64| {
            let term = |&[g, h]: &[f64; 2]| g * g / (h + 1.0 / variance) - (variance * h).ln_1p();
            cells.iter().map(term).sum::<f64>() / 2.0
        };
        [0.3, 2.0, 15.0].into_iter().map(|ratio| under(ratio / typical)).fold(f64::MIN, f64::max)
    };
    pairs.par_iter().map(of_pair).collect()
}
