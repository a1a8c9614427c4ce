//! One weight for each column, by diagonal neighbourhood components analysis.
//!
//! Each row attends to others in proportion to e^(−distance). The weights descend the loss of
//! predicting a row from what it attends to. All columns act at once, so those that matter only
//! together are found. Steps, anchors and references are capped, so the cost levels off.

use nabe_kernels::Isa;
use nabe_kernels::dense::{Gap, References};
use rand::seq::SliceRandom;

use super::{Census, Geometry};
use crate::data::Examples;
use crate::job::Job;
use crate::metric::Bounds;
use crate::parallel::sum_halves;
use crate::spec::KnnSpec;
use crate::stats::Survey;
use crate::{Progress, Result};

const STEPS: usize = 60;
const ANCHORS: usize = 64;
const MOST_REFERENCES: usize = 4096;
/// References times columns, which keeps wide tables within a second-level cache or so.
const MOST_CELLS: usize = 1 << 18;

/// Multipliers for the numbers and then the categories, with a largest of 1, from these rows.
pub(crate) fn learn_relevance(
    spec: &KnnSpec,
    examples: &Examples,
    rows: &[usize],
    job: Job,
) -> Result<Vec<f64>> {
    let columns = examples.layout.dense_columns();
    if columns < 2 || rows.len() < 3 {
        return Ok(Vec::new());
    }
    let sample = examples.sample_among(
        rows.to_vec(),
        (MOST_CELLS / columns).clamp(1024, MOST_REFERENCES),
        job.seed,
    );
    let task = Attention::new(spec, examples.select(&sample), job.progress)?;
    let mut order: Vec<usize> = (0..task.rows.rows()).collect();
    order.shuffle(&mut job.rng(0));
    let mut descent = Descent::new(columns, order.len());
    let mut anchors = order.iter().copied().cycle();
    for step in 0..STEPS {
        job.progress.check()?;
        if job.is_late() {
            break;
        }
        let batch: Vec<usize> = anchors.by_ref().take(ANCHORS.min(order.len())).collect();
        descent.step(&task.slopes(&batch, &descent.weights()), step);
    }
    Ok(task.multipliers(&descent.weights()))
}

struct Attention {
    rows: Examples,
    /// Row-major, with numbers at unit deviation and categories as codes.
    cells: Vec<f32>,
    references: References,
    /// Classes, or amounts at unit deviation.
    answers: Vec<f32>,
    /// What turns a weight here into a multiplier of the scaled column.
    units: Vec<f64>,
    power: f64,
}

impl Attention {
    fn new(spec: &KnnSpec, rows: Examples, progress: &dyn Progress) -> Result<Self> {
        let geometry = Geometry::new(spec, &[], &rows, &Census::of(spec, &rows), progress)?;
        let (placed, space) = (geometry.place(&rows.points), &geometry.metric);
        let (numbers, columns) = (rows.layout.numbers(), rows.layout.dense_columns());
        let survey = Survey::of(&placed.numbers, None);
        let bounds = space.distance.bounds();
        let (gap, power) = match bounds {
            Bounds::Norm(1.0) | Bounds::MeanDifference => (Gap::Absolute, 1.0),
            Bounds::Norm(_) | Bounds::Chord | Bounds::None => (Gap::Squared, 2.0),
        };
        let spreads = space
            .number_weights
            .iter()
            .zip(&survey.deviation)
            .map(|(weight, deviation)| weight * deviation);
        // Two different values differ in two indicators, except under Gower.
        let indicators =
            if bounds == Bounds::MeanDifference { 1.0 } else { 2f64.powf(1.0 / power) };
        let spreads: Vec<f64> = spreads
            .chain(space.category_weights.iter().map(|weight| weight * indicators))
            .collect();
        let stated = rows.layout.number_weights.iter().chain(&rows.layout.category_weights);
        let units = spreads
            .iter()
            .zip(stated)
            .map(|(&spread, stated)| if spread > 0.0 { stated / spread } else { 0.0 })
            .collect();
        let cell = |row: usize, column: usize| match column.checked_sub(numbers) {
            _ if spreads[column] == 0.0 => 0.0,
            Some(category) => placed.codes_of(row)[category] as f32,
            None => {
                // In halves, so that the difference cannot overflow.
                let z = (placed.numbers.get(row, column) / 2.0 - survey.mean[column] / 2.0)
                    / (survey.deviation[column] / 2.0);
                if z.is_nan() { 0.0 } else { z as f32 }
            }
        };
        let cells: Vec<f32> =
            (0..rows.rows() * columns).map(|at| cell(at / columns, at % columns)).collect();
        let gaps =
            (0..columns).map(|column| if column < numbers { gap } else { Gap::Unequal }).collect();
        let references =
            References::new(gaps, rows.rows(), |row, column| cells[row * columns + column]);
        let (mean, variance) = if rows.layout.classes == 0 {
            crate::stats::mean_and_variance(&rows.answers)
        } else {
            (0.0, 1.0)
        };
        let answers = rows
            .answers
            .iter()
            .map(|answer| ((answer - mean) / variance.sqrt().max(f64::MIN_POSITIVE)) as f32)
            .collect();
        Ok(Self { rows, cells, references, answers, units, power })
    }

    /// The slope of the mean loss of these anchors along each weight.
    fn slopes(&self, anchors: &[usize], weights: &[f32]) -> Vec<f32> {
        let (isa, columns) = (Isa::current(), weights.len());
        let leaf = |span: std::ops::Range<usize>| {
            let (mut slopes, mut attention) = (vec![0.0; columns], Vec::new());
            for &anchor in &anchors[span] {
                let cells = &self.cells[anchor * columns..][..columns];
                self.references.distances(isa, cells, weights, &mut attention);
                self.hide_own(anchor, &mut attention);
                let sum = References::attend(isa, &mut attention);
                if sum > 0.0 {
                    isa.vectorise(
                        #[inline(always)]
                        || self.to_pulls(anchor, &mut attention, sum),
                    );
                    self.references.add_slopes(isa, cells, &mut attention, &mut slopes);
                }
            }
            slopes
        };
        let add = |first: Vec<f32>, second: Vec<f32>| {
            first.iter().zip(second).map(|(a, b)| a + b).collect()
        };
        let piece = ((1 << 19) / self.cells.len()).max(4);
        sum_halves(0..anchors.len(), piece, &leaf, &add)
            .iter()
            .map(|slope| slope / anchors.len() as f32)
            .collect()
    }

    /// An anchor may not see itself, its group or its future, and sees a row by its weight.
    fn hide_own(&self, anchor: usize, distances: &mut [f32]) {
        let Examples { groups, order, weights, .. } = &self.rows;
        distances[anchor] = f32::INFINITY;
        if groups.is_none() && order.is_none() && weights.is_none() {
            return;
        }
        for (row, distance) in distances.iter_mut().enumerate() {
            let hidden = groups.as_ref().is_some_and(|groups| groups[row] == groups[anchor])
                || order.as_ref().is_some_and(|order| order[row] >= order[anchor]);
            *distance += if hidden { f32::INFINITY } else { -(self.rows.weight(row) as f32).ln() };
        }
    }

    /// Turns attention into the slope of the anchor's loss along each row's distance.
    #[inline(always)]
    fn to_pulls(&self, anchor: usize, attention: &mut [f32], sum: f32) {
        // Keeps a row that no neighbour explains from steering all the weights.
        const MERCY: f32 = 0.1;
        let (own, classes) = (self.answers[anchor], self.rows.layout.classes > 0);
        let value = |answer: f32| if classes { f32::from(answer == own) } else { answer };
        let mut sums = [0.0; 16];
        for (shares, answers) in attention.chunks(16).zip(self.answers.chunks(16)) {
            for ((sum, share), &answer) in sums.iter_mut().zip(shares).zip(answers) {
                *sum += share * value(answer);
            }
        }
        let expected = sums.iter().sum::<f32>() / sum;
        let loss_slope = if classes { -1.0 / (expected + MERCY) } else { 2.0 * (expected - own) };
        for (share, &answer) in attention.iter_mut().zip(&self.answers) {
            *share *= loss_slope / sum * (expected - value(answer));
        }
    }

    fn multipliers(&self, weights: &[f32]) -> Vec<f64> {
        let root = |(&weight, unit): (&f32, &f64)| f64::from(weight).powf(1.0 / self.power) * unit;
        let multipliers: Vec<f64> = weights.iter().zip(&self.units).map(root).collect();
        let largest = multipliers.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        multipliers.iter().map(|multiplier| multiplier / largest).collect()
    }
}

/// Adam, on the logarithms of the weights.
struct Descent {
    logs: Vec<f32>,
    momentum: Vec<f32>,
    energy: Vec<f32>,
    /// How strongly the weights are drawn toward each other: the fewer the rows, the more.
    kinship: f32,
}

impl Descent {
    fn new(columns: usize, rows: usize) -> Self {
        let start = (2.0 / (columns as f32).sqrt()).ln();
        Self {
            logs: vec![start; columns],
            momentum: vec![0.0; columns],
            energy: vec![0.0; columns],
            kinship: 1.0 / rows as f32,
        }
    }

    fn weights(&self) -> Vec<f32> {
        self.logs.iter().map(|log| log.exp()).collect()
    }

    fn step(&mut self, slopes: &[f32], step: usize) {
        const RATE: f32 = 0.3;
        // Lets a weight that nothing holds up sink.
        const PENALTY: f32 = 0.0005;
        let (taken, rate) = (step as i32 + 1, RATE * (1.0 - step as f32 / STEPS as f32));
        let mean = self.logs.iter().sum::<f32>() / self.logs.len() as f32;
        for (column, slope) in slopes.iter().enumerate() {
            let slope = (slope + PENALTY) * self.logs[column].exp()
                + self.kinship * (self.logs[column] - mean).tanh();
            self.momentum[column] += 0.2 * (slope - self.momentum[column]);
            self.energy[column] += 0.05 * (slope * slope - self.energy[column]);
            let size = (self.energy[column] / (1.0 - 0.95f32.powi(taken))).sqrt() + 1e-8;
            self.logs[column] -= rate * self.momentum[column] / (1.0 - 0.8f32.powi(taken)) / size;
        }
    }
}
