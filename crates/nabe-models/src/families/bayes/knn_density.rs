//! The k-th-neighbour density: k / (n · the volume of the ball that reaches a class's k-th row).

use std::f64::consts::{LN_2, TAU};

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_kernels::Isa;
use nabe_kernels::dense::dot;
use nabe_search::Hit;
use nabe_search::approximate::StoredIndex;
use rand_chacha::ChaCha8Rng;

use super::missing::{has_missing, patterns};
use super::{Batch, ClassStats, Drawn, Likelihood, SampledRow, with_numbers};
use crate::data::Examples;
use crate::families::bayes::BayesSpec;
use crate::families::knn::{
    Cutoff, KnnSpec, NeighborIndex, Preprocessor, Scale, TrainingStats, Voter,
};
use crate::family::{Prebuilt, TrainingInfo};
use crate::inspection::{Inspection, Names};

/// Up to this many columns there are few missingness patterns, and each gets its own index. Beyond
/// it nearly every row has a new pattern, and a scan costs less than an index for one query.
const MAX_INDEXED_COLUMNS: usize = 8;

pub(super) struct KnnDensity {
    k: usize,
    /// The columns that vary. `scales` has the factor that standardises each column.
    columns: Vec<usize>,
    scales: Vec<f64>,
    /// Each class's neighbour index, or `None` for a class with no rows.
    classes: Vec<Option<NeighborIndex>>,
}

impl KnnDensity {
    pub fn new(spec: &BayesSpec, training: TrainingInfo, progress: &dyn Monitor) -> Result<Self> {
        let (all, width) = (training.rows()?, training.layout.numbers());
        let column_stats = all.column_stats();
        let scale = |(weight, &deviation): (&f64, &f64)| {
            if deviation > 0.0 { weight / deviation } else { 0.0 }
        };
        let scales: Vec<f64> =
            training.layout.number_weights.iter().zip(&column_stats.deviation).map(scale).collect();
        let numbers = with_numbers(all, &all.points.numbers);
        let search = KnnSpec { k: spec.k, recall: spec.recall, ..KnnSpec::default() };
        let mut stored = training.prebuilt.iter().flat_map(|it| it.class_indexes.clone());
        let class = |rows: Vec<usize>| {
            let index = stored.next().unwrap_or_default();
            (!rows.is_empty())
                .then(|| neighbor_index(search, index, &numbers.select(&rows), &scales, progress))
                .transpose()
        };
        let classes = all.by_class().into_iter().map(class).collect::<Result<_>>()?;
        let columns = (0..width).filter(|&column| scales[column] > 0.0).collect();
        Ok(Self { k: spec.k.unwrap_or(1), columns, scales, classes })
    }

    /// Adds to `logs` for rows that have just these columns. `imputed` has each class's rows
    /// where they are to be scanned.
    fn add_pattern(
        &self,
        queries: &Points,
        columns: &[usize],
        imputed: &[Option<Points>],
        logs: &mut [&mut [f64]],
        progress: &dyn Monitor,
    ) -> Result<()> {
        let dimensions = columns.len() as f64;
        let unit_ball = log_unit_ball(columns.len())
            - columns.iter().map(|&c| self.scales[c].ln()).sum::<f64>();
        let mut scales = vec![0.0; self.scales.len()];
        columns.iter().for_each(|&column| scales[column] = self.scales[column]);
        let mut balls = vec![Vec::new(); queries.rows()];
        for (class, imputed) in self.classes.iter().zip(imputed) {
            let Some(complete) = class else {
                balls.iter_mut().for_each(|balls| balls.push((1.0, 0.0)));
                continue;
            };
            let k = self.k.min(complete.total_multiplicity.round() as usize).max(1);
            let measure = |voters: Vec<Voter>, balls: &mut Vec<(f64, f64)>| {
                let inside = &voters[..Cutoff::at(&voters, k).end];
                let radius = inside.last().map_or(f64::INFINITY, |last| last.distance);
                let equal_rows = || inside.iter().map(|voter| voter.multiplicity).sum();
                let count = if radius > 0.0 { k as f64 } else { equal_rows() };
                balls.push((radius, count / complete.total_multiplicity));
            };
            let is_partial = columns.len() < self.columns.len();
            if let Some(rows) = imputed.as_ref().filter(|_| is_partial) {
                for (query, balls) in balls.iter_mut().enumerate() {
                    progress.check()?;
                    measure(scan(complete, rows, (queries, query), &scales, k), balls);
                }
                continue;
            }
            let (spec, progress) = (KnnSpec::default(), &CancelOnly(progress));
            let build =
                || neighbor_index(spec, StoredIndex::default(), &complete.rows, &scales, progress);
            let partial = is_partial.then(build).transpose()?;
            let index = partial.as_ref().unwrap_or(complete);
            index.find_voters(queries, k, balls.iter_mut().collect(), &measure, progress)?;
        }
        for (balls, logs) in balls.iter().zip(logs) {
            // Balls of radius 0 are infinitely dense, and compare by their rows alone.
            let has_zero_radius = balls.iter().any(|ball| ball.0 == 0.0);
            for (&(radius, fraction), log) in balls.iter().zip(logs.iter_mut()) {
                *log += match (has_zero_radius, radius > 0.0) {
                    (true, true) => f64::NEG_INFINITY,
                    (true, false) => fraction.ln(),
                    (false, _) => fraction.ln() - unit_ball - dimensions * radius.ln(),
                };
            }
        }
        Ok(())
    }
}

/// Scans a class over the scaled columns. Returns at least a query's k nearest voters and their
/// ties, nearest first.
fn scan(
    class: &NeighborIndex,
    rows: &Points,
    (queries, query): (&Points, usize),
    scales: &[f64],
    k: usize,
) -> Vec<Voter> {
    let cell = |c: usize| if scales[c] > 0.0 { queries.numbers.get(query, c) } else { 0.0 };
    let query: Vec<f64> = (0..scales.len()).map(cell).collect();
    let (isa, mut scratch, mut offset) = (Isa::current(), Vec::new(), vec![0.0; scales.len()]);
    let all = rows.numbers.block(0..rows.rows(), &mut scratch).chunks_exact(scales.len());
    let gaps = |cells: &'_ [f64]| {
        let gap =
            |at: usize| if scales[at] > 0.0 { (cells[at] - query[at]) * scales[at] } else { 0.0 };
        (0..scales.len()).map(gap).map(|gap| gap * gap).sum::<f64>()
    };
    let squares = Vec::from_iter(all.clone().map(gaps));
    let mut within = |limit: f64| {
        let near = all.clone().zip(&squares).enumerate().filter(|it| *it.1.1 <= limit);
        let voter = |(row, (cells, _)): (usize, (&[f64], &f64))| {
            for (offset, ((x, q), &scale)) in
                offset.iter_mut().zip(cells.iter().zip(&query).zip(scales))
            {
                *offset = if scale > 0.0 { (x - q) * scale } else { 0.0 };
            }
            class.voter(Hit { distance: dot(isa, &offset, &offset).sqrt(), row: row as u32 })
        };
        Vec::from_iter(near.map(voter))
    };
    let next = *squares.clone().select_nth_unstable_by(k.min(squares.len() - 1), f64::total_cmp).1;
    let mut voters = within(next * (1.0 + 1e-6));
    // Light rows may not fill the k places.
    let filling = voters.iter().filter(|it| it.distance.powi(2) <= next * (1.0 + 1e-12));
    if filling.map(|voter| voter.multiplicity).sum::<f64>() < k as f64 {
        voters = within(f64::INFINITY);
    }
    voters.sort_by(|a, b| a.distance.total_cmp(&b.distance));
    voters
}

/// The logarithm of the volume of a ball of radius 1, by V(d) = V(d − 2) · 2π / d.
fn log_unit_ball(dimensions: usize) -> f64 {
    let steps = (2..=dimensions).rev().step_by(2).map(|d| (TAU / d as f64).ln());
    steps.sum::<f64>() + (dimensions % 2) as f64 * LN_2
}

fn neighbor_index(
    spec: KnnSpec,
    index: StoredIndex,
    rows: &Examples,
    scales: &[f64],
    progress: &dyn Monitor,
) -> Result<NeighborIndex> {
    let spec = KnnSpec { scale: Scale::None, ..spec };
    let stats = TrainingStats::of(&spec, rows);
    let preprocessor = Preprocessor::new(&spec, scales, rows, &stats, progress)?;
    let prebuilt = Prebuilt { index, ..Prebuilt::default() };
    NeighborIndex::reusing(&prebuilt, preprocessor, rows, &stats, progress)
}

impl Likelihood for KnnDensity {
    fn add(&self, Batch { points, first, progress }: Batch, logs: &mut [f64]) -> Result<()> {
        let mut logs: Vec<&mut [f64]> = logs.chunks_exact_mut(self.classes.len()).collect();
        let mut scratch = Vec::new();
        let cells = points.numbers.block(first..first + logs.len(), &mut scratch);
        let scans = self.columns.len() > MAX_INDEXED_COLUMNS && has_missing(cells);
        let impute = |class: &Option<NeighborIndex>| {
            let class = class.as_ref().filter(|_| scans)?;
            Some(class.preprocessor.apply(&class.rows.points))
        };
        let imputed: Vec<_> = self.classes.iter().map(impute).collect();
        for pattern in patterns(cells, self.scales.len(), &self.columns) {
            let (present, rows) = (pattern.present(self.columns.len()), pattern.rows);
            if present.is_empty() {
                continue;
            }
            let columns: Vec<usize> = present.iter().map(|&at| self.columns[at]).collect();
            let queries =
                points.numbers.select(&rows.iter().map(|row| first + row).collect::<Vec<_>>());
            let mut pattern_logs: Vec<&mut [f64]> =
                rows.iter().map(|&row| std::mem::take(&mut logs[row])).collect();
            self.add_pattern(&queries.into(), &columns, &imputed, &mut pattern_logs, progress)?;
        }
        Ok(())
    }

    fn draw(&self, _: usize, _: &mut ChaCha8Rng, _: &mut SampledRow) -> Drawn {
        Err("its estimate does not integrate to 1; qda, gmm and naive-bayes can generate")
    }

    fn class_indexes(&self) -> Vec<StoredIndex> {
        let stored = |class: &NeighborIndex| class.index.stored().clone();
        self.classes.iter().map(|class| class.as_ref().map(stored).unwrap_or_default()).collect()
    }

    fn recall(&self) -> f64 {
        self.classes.iter().flatten().map(NeighborIndex::recall).fold(1.0, f64::min)
    }

    fn describe(&self, _: &[ClassStats], _: &Names, _: &mut Inspection) -> Option<f64> {
        None
    }
}
