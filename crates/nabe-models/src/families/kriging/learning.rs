//! Learns the kernel by Adam: each step draws a few blocks of sites that are near each other under
//! the metric so far, and follows the gradient of their losses. A step costs the same whatever the
//! number of rows.

use nabe_core::Result;
use nabe_core::stats::{dot, magnitude};
use nabe_kernels::Isa;
use nabe_kernels::dense::add_scaled;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::Trend;
use super::block::Parameters;
use super::coordinates::{Candidates, Coordinate};
use super::kernel::Kernel;
use super::pool::Pool;
use super::sites::Sites;
use crate::data::Examples;
use crate::family::FitContext;
use crate::optimise::Adam;

/// The sites that blocks are drawn from.
/// On 218,000 flights, a quarter of it raises the loss by 3%.
const MAX_POOL: usize = 48_000;
/// Halved or doubled, it changes the mean loss by +0.27% or +0.27%.
const BLOCK_SITES: usize = 64;
/// The steps are this times the root of the number of sites.
/// Halved or doubled, it changes the mean loss by +0.08% or -0.23%.
const STEPS: f64 = 1.2;
/// The pool is embedded this many times, but at least so many steps apart. The metric moves slowly,
/// and embedding a large pool costs more than a step.
const EMBEDDINGS: usize = 10;
const MIN_STEPS_APART: usize = 8;
/// The blocks of one step.
/// Halved or doubled, it changes the mean loss by +0.23% or -0.01%.
const CLASS_BLOCKS: usize = 3;
/// Halved or doubled, it changes the mean loss by +0.45% or +0.20%.
const AMOUNT_BLOCKS: usize = 8;
/// Adam's rates, for the entries of the directions and for the logarithms of the scales.
/// Halved or doubled, it changes the mean loss by +0.19% or -0.02%.
const DIRECTION_RATE: f64 = 0.015;
/// At 0.15, the mean loss is about 0.18% higher.
const SCALE_RATE: f64 = 0.25;
/// The precisions of Gaussian priors on the same, which keep few rows from bending the metric far.
/// Halved or doubled, it changes the mean loss by +0.01% or +0.30%.
const DIRECTION_PRIOR: f64 = 100.0;
/// Halved or doubled, it changes the mean loss by -0.01% or +0.05%, and at 0 by +0.35%.
const SCALE_PRIOR: f64 = 0.5;
/// A class is a noisy reading of its probability, however well the neighbours agree.
/// Halved or doubled, it changes the mean loss by +0.14% or +0.15%.
const MIN_CLASS_NUGGET: f64 = 0.4;
/// Components below this fraction of the metric's squared norm are pruned.
/// Halved or doubled, it changes the mean loss by +0.03% or -0.01%.
const MIN_SHARE: f64 = 3e-4;
/// That norm counts as at most this. A column that must match exactly, such as a year, gets a huge
/// scale, and the other columns still matter among the rows that match.
/// Halved or doubled, it changes the mean loss by +0.02% or +0.01%.
const MAX_NORM: f64 = 4.0;

/// Learns from the sites of `shuffled`, of which there is at least one, and goes on from any
/// `earlier` kernel.
pub(super) fn learn(
    (candidates, trend): (Candidates, Trend),
    earlier: Option<&Kernel>,
    examples: &Examples,
    (sites, shuffled): (&Sites, &[usize]),
    context: FitContext,
) -> Result<Kernel> {
    let (mut rng, has_classes) = (context.rng(0), examples.layout.classes > 0);
    let pool =
        Pool::new(&candidates, &examples.points, sites, &shuffled[..shuffled.len().min(MAX_POOL)]);
    let mut current = initial(&candidates, &mut rng);
    let flat = |parameters: &Parameters| flatten(parameters, f64::ln, |s| (s / (1.0 - s)).ln());
    let (start, size) = (flat(&current), pool.count.min(BLOCK_SITES));
    earlier.inspect(|kernel| carry_over(kernel, &candidates, &mut current));
    let mut adam = Adam::new(flat(&current));
    let steps = ((pool.count as f64).sqrt() * STEPS).max(30.0) as usize;
    let steps = if candidates.coordinates.is_empty() { 0 } else { steps };
    let blocks =
        pool.count.div_ceil(size).min(if has_classes { CLASS_BLOCKS } else { AMOUNT_BLOCKS });
    let linear = current.directions.len();
    let measured = linear + current.scales.len() + current.mismatches.len();
    let (mut embedded, mut typical_error) = (Vec::new(), 0.5);
    for step in (0..steps).take_while(|_| !context.is_past_deadline()) {
        context.progress.check()?;
        if step % MIN_STEPS_APART.max(steps / EMBEDDINGS) == 0 {
            embedded = current.embed(&pool.all.coordinates, pool.all.size);
        }
        // About a constant, every other block comes from a quarter of the pool. It is wider, and shows
        // how the covariance falls far away. An additive trend has taken that part already.
        let draws = Vec::from_iter((0..blocks).map(|at| {
            let is_wide = trend == Trend::Constant && (step + at) % 2 == 1;
            let length = if is_wide { (pool.count / 4).max(size) } else { pool.count };
            let first = rng.random_range(0..=pool.count - length);
            let centre = match has_classes {
                true => pool.draw_by_error(first..first + length, &mut rng),
                false => first + rng.random_range(0..length),
            };
            (first..first + length, centre)
        }));
        let gradient = |(among, centre): (std::ops::Range<usize>, usize)| {
            let nearest = pool.nearest(&embedded, &current.mismatches, among, centre, size);
            pool.block(&nearest).gradient(&current, typical_error)
        };
        let mut sum = vec![0.0; start.len()];
        for (gradient, error) in draws.into_par_iter().map(gradient).collect::<Vec<_>>() {
            typical_error += 0.05 * (error.max(1e-6) - typical_error);
            let gradient = flatten(&gradient, |it| it, |it| it);
            add_scaled(Isa::current(), &mut sum, 1.0 / blocks as f64, &gradient);
        }
        for (at, sum) in sum[..measured].iter_mut().enumerate() {
            let (prior, centre) =
                if at < linear { (DIRECTION_PRIOR, 0.0) } else { (SCALE_PRIOR, start[at]) };
            *sum += prior * (adam.values[at] - centre) / pool.count as f64;
        }
        let decay = (2.0 * (1.0 - step as f64 / steps as f64)).min(1.0);
        adam.step(&sum, |at| decay * if at < linear { DIRECTION_RATE } else { SCALE_RATE });
        current =
            unflatten(&adam.values, &current, if has_classes { MIN_CLASS_NUGGET } else { 1e-5 });
    }
    Ok(pruned(candidates, &current))
}

/// Returns the initial parameters. Columns with larger curves start with more weight, and the first
/// direction is the sum of the curves.
fn initial(candidates: &Candidates, rng: &mut ChaCha8Rng) -> Parameters {
    let Candidates { coordinates, effects, categories } = candidates;
    let rank = if coordinates.len() > 8 { 16 } else { 8 };
    let largest = magnitude(effects);
    let size_of = |column: usize| {
        let own = coordinates.iter().zip(effects).filter(|it| it.0.axis.column == column);
        own.map(|it| it.1.abs() / largest).fold(0.0, f64::max)
    };
    let floor = 0.1;
    let mut squares = Vec::from_iter(coordinates.iter().map(|it| floor + size_of(it.axis.column)));
    squares.extend(categories.iter().map(|it| floor + (it.1 / largest).min(1.0)));
    let total = squares.iter().sum::<f64>() * 2.0;
    squares.iter_mut().for_each(|square| *square /= total);
    let mismatches = squares.split_off(coordinates.len());
    let scales = Vec::from_iter(squares.iter().map(|square| square.sqrt()));
    let length = effects.iter().map(|it| (it / largest).powi(2)).sum::<f64>().sqrt().max(1.0);
    let mut directions = Vec::new();
    for (scale, effect) in scales.iter().zip(effects) {
        directions.push(0.2 * effect / largest / length);
        directions.extend((1..rank).map(|_| 0.1 * scale * rng.random_range(-1.0..1.0)));
    }
    Parameters { scales, directions, rank, mismatches, smoothness: 0.5, signal: 0.5, noise: 0.5 }
}

/// Gives each coordinate the values that its counterpart has in a kernel that was learned on other
/// rows. What that kernel lacks keeps its initial value.
fn carry_over(kernel: &Kernel, candidates: &Candidates, into: &mut Parameters) {
    /// A pruned scale starts again from this fraction of its initial value.
    /// At 0.2, the mean loss is about 0.15% higher.
    const PRUNED: f64 = 0.4;
    let key = |all: &[Coordinate], at: usize| {
        let axis = |it: &Coordinate| (it.axis.column, it.axis.reading);
        (axis(&all[at]), all[..at].iter().filter(|it| axis(it) == axis(&all[at])).count())
    };
    let known = Vec::from_iter((0..kernel.scales.len()).map(|at| key(&kernel.coordinates, at)));
    for (at, directions) in into.directions.chunks_exact_mut(into.rank).enumerate() {
        let own = key(&candidates.coordinates, at);
        let Some(from) = known.iter().position(|it| *it == own) else { continue };
        into.scales[at] = kernel.scales[from].max(PRUNED * into.scales[at]);
        let learned = kernel.directions.iter().skip(from).step_by(known.len());
        directions.iter_mut().zip(learned).for_each(|(entry, learned)| *entry = *learned);
    }
    for (mismatch, category) in into.mismatches.iter_mut().zip(&candidates.categories) {
        let learned = kernel.mismatches.iter().find(|it| it.0 == category.0);
        *mismatch = learned.map_or(PRUNED * PRUNED * *mismatch, |it| it.1);
    }
    into.smoothness = kernel.smoothness;
    // The residuals have a mean square of 1.
    into.signal = 1.0 / (1.0 + kernel.nugget);
    into.noise = kernel.nugget * into.signal;
}

/// The directions, and then the others with `positive` or `share` applied.
fn flatten(parameters: &Parameters, positive: fn(f64) -> f64, share: fn(f64) -> f64) -> Vec<f64> {
    let Parameters { scales, directions, mismatches, smoothness, signal, noise, .. } = parameters;
    let positives = scales.iter().chain(mismatches).chain([signal, noise]).map(|&it| positive(it));
    directions.iter().copied().chain(positives).chain([share(*smoothness)]).collect()
}

fn unflatten(values: &[f64], like: &Parameters, min_nugget: f64) -> Parameters {
    let (directions, logs) = values.split_at(like.directions.len());
    let positives = Vec::from_iter(logs.iter().map(|log| log.clamp(-12.0, 8.0).exp()));
    let (scales, rest) = positives.split_at(like.scales.len());
    let (mismatches, rest) = rest.split_at(like.mismatches.len());
    Parameters {
        scales: scales.to_vec(),
        directions: directions.to_vec(),
        rank: like.rank,
        mismatches: mismatches.to_vec(),
        signal: rest[0],
        noise: rest[1].max(min_nugget * rest[0]),
        smoothness: rest[2] / (1.0 + rest[2]),
    }
}

/// Drops the parts that add almost nothing to a distance, since each costs time in a prediction.
fn pruned(candidates: Candidates, learned: &Parameters) -> Kernel {
    let square = |values: &[f64]| dot(values, values);
    let total = square(&learned.scales)
        + square(&learned.directions)
        + learned.mismatches.iter().sum::<f64>();
    let least = MIN_SHARE * total.min(MAX_NORM);
    let direction =
        |at| Vec::from_iter(learned.directions.iter().skip(at).step_by(learned.rank).copied());
    let mismatches = candidates.categories.iter().map(|it| it.0).zip(learned.mismatches.clone());
    let directions = (0..learned.rank).map(direction).filter(|it| square(it) > least);
    Kernel {
        coordinates: candidates.coordinates,
        scales: learned.scales.iter().map(|&it| if it * it > least { it } else { 0.0 }).collect(),
        directions: directions.flatten().collect(),
        mismatches: mismatches.filter(|it| it.1 > least).collect(),
        smoothness: learned.smoothness,
        nugget: learned.noise / learned.signal,
    }
}
