//! A column's distribution, for quantiles and for the rank of a new value.

/// Distinct values, ascending, each with the share of the weight below it plus half its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ranks {
    pub values: Vec<f64>,
    ranks: Vec<f64>,
}

impl Ranks {
    /// From (value, weight) pairs. Missing values are skipped.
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

    /// The quantiles of the column in which each value is repeated by its weight, with the
    /// usual straight line between neighbouring rows.
    pub fn quantiles<const N: usize>(
        cells: impl Iterator<Item = (f64, f64)>,
        shares: [f64; N],
    ) -> [f64; N] {
        let cells = sorted(cells);
        let total: f64 = cells.iter().map(|cell| cell.1).sum();
        let at = |place: f64| {
            let mut through = 0.0;
            let found = cells.iter().find(|cell| {
                through += cell.1;
                through > place
            });
            found.or(cells.last()).map_or(0.0, |cell| cell.0)
        };
        shares.map(|share| {
            let place = share * (total - 1.0).max(0.0);
            let (low, high) = (at(place.floor()), at(place.ceil()));
            // In halves, so that the difference cannot overflow.
            2.0 * (low / 2.0 + place.fract() * (high / 2.0 - low / 2.0))
        })
    }

    /// Keeps the ends and about `most` values, evenly spread by rank.
    pub fn thinned(self, most: usize) -> Self {
        if self.values.len() <= most {
            return self;
        }
        let step = |at: usize| (self.ranks[at] * most as f64) as usize;
        let last = self.values.len() - 1;
        let kept = (0..=last).filter(|&at| at == 0 || at == last || step(at - 1) != step(at + 1));
        let (values, ranks) = kept.map(|at| (self.values[at], self.ranks[at])).unzip();
        Self { values, ranks }
    }

    /// From 0 to 1, on a straight line between known values and level beyond them.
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
