//! A column's distribution, for quantiles and for the rank of a new value.

/// Distinct values, ascending, each with the fraction of the weight below it plus half its own.
#[derive(Clone, Debug, Default)]
pub struct Ranks {
    pub values: Vec<f64>,
    ranks: Vec<f64>,
}

impl Ranks {
    /// Computes the ranks of (value, weight) pairs. Missing values are skipped.
    pub fn of(cells: impl Iterator<Item = (f64, f64)>) -> Self {
        let cells = sorted(cells);
        let total: f64 = cells.iter().map(|cell| cell.1).sum();
        let (mut found, mut below) = (Self::default(), 0.0);
        for run in cells.chunk_by(|a, b| a.0 == b.0) {
            let weight: f64 = run.iter().map(|cell| cell.1).sum();
            found.values.push(run[0].0);
            found.ranks.push((below + weight / 2.0) / total);
            below += weight;
        }
        found
    }

    /// Weighted quantiles, as if each value were repeated by its weight, with linear interpolation.
    pub fn quantiles<const N: usize>(
        cells: impl Iterator<Item = (f64, f64)>,
        levels: [f64; N],
    ) -> [f64; N] {
        let cells = sorted(cells);
        let total: f64 = cells.iter().map(|cell| cell.1).sum();
        let at = |position: f64| {
            let mut cumulative = 0.0;
            let found = cells.iter().find(|cell| {
                cumulative += cell.1;
                cumulative > position
            });
            found.or(cells.last()).map_or(0.0, |cell| cell.0)
        };
        levels.map(|level| {
            let position = level * (total - 1.0).max(0.0);
            let (low, high) = (at(position.floor()), at(position.ceil()));
            // In halves, so that the difference cannot overflow.
            2.0 * (low / 2.0 + position.fract() * (high / 2.0 - low / 2.0))
        })
    }

    /// Keeps the ends and about `max_values` values, evenly spread by rank.
    pub fn thinned(self, max_values: usize) -> Self {
        if self.values.len() <= max_values {
            return self;
        }
        let step = |at: usize| (self.ranks[at] * max_values as f64) as usize;
        let last = self.values.len() - 1;
        let kept = (0..=last).filter(|&at| at == 0 || at == last || step(at - 1) != step(at + 1));
        let (values, ranks) = kept.map(|at| (self.values[at], self.ranks[at])).unzip();
        Self { values, ranks }
    }

    /// Each value with its rank.
    pub fn knots(&self) -> impl Iterator<Item = [f64; 2]> {
        self.values.iter().zip(&self.ranks).map(|(&value, &rank)| [value, rank])
    }

    pub fn from_knots(knots: &[[f64; 2]]) -> Self {
        let (values, ranks) = knots.iter().map(|&[value, rank]| (value, rank)).unzip();
        Self { values, ranks }
    }

    /// A value's rank from 0 to 1, interpolated linearly between known values and constant beyond
    /// them.
    #[inline]
    pub fn rank(&self, value: f64) -> f64 {
        let above = self.values.partition_point(|&known| known < value);
        if above == 0 || above == self.values.len() {
            return self.ranks.get(above.saturating_sub(1)).copied().unwrap_or(0.5);
        }
        let (low, high) = (self.values[above - 1], self.values[above]);
        let unit = if (high - low).is_finite() { 1.0 } else { 0.5 };
        let back = (unit * high - unit * value) / (unit * high - unit * low);
        self.ranks[above] - back * (self.ranks[above] - self.ranks[above - 1])
    }
}

fn sorted(cells: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let mut cells: Vec<_> = cells.filter(|cell| !cell.0.is_nan()).collect();
    cells.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    cells
}
