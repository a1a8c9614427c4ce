//! Chooses the settings, and how sharply scores become probabilities, on inner folds.

use nabe_core::features::Points;
use nabe_core::{Error, Result};
use nabe_kernels::Isa;
use nabe_kernels::dense::softmax_rows;
use nabe_kernels::singles::Packed;
use rayon::prelude::*;

use super::linear::Primal;
use super::radial::{Anchors, Gram};
use super::solver::{amounts, solve};
use super::{Kernel, MAX_RADIAL_ROWS, Scaling, SvmFit, SvmSpec, to_probabilities};
use crate::data::{Examples, Fold};
use crate::families::auto::squared_error;
use crate::family::FitContext;

/// The values of gamma to try. Two rows lie about 2 apart in squared distance. Each kernel is the
/// square of the one before, and so costs no second pass over the columns.
const GAMMAS: [f64; 2] = [0.5, 1.0];
/// Two rows lie about 1 apart in Manhattan distance.
const LAPLACIAN_GAMMAS: [f64; 3] = [0.5, 1.0, 2.0];
const RADIAL_CS: [f64; 2] = [1.0, 10.0];
/// On mail, text messages and intents, 2 is at least as accurate as 0.5, and 8 gains no more.
const LINEAR_CS: [f64; 2] = [0.2, 2.0];
/// The gain of a fit without folds. Scores at the margins then give odds of 400 to 1.
const DEFAULT_GAIN: f64 = 3.0;

/// A spec with everything stated, its gain for classes, and its outputs for the folds' test rows.
pub struct Tuned {
    pub spec: SvmSpec,
    pub gain: f64,
    pub outputs: Vec<f64>,
}

/// Every setting that `spec` leaves open, by gamma and then by `c`.
fn grid(spec: SvmSpec, examples: &Examples) -> Result<Vec<SvmSpec>> {
    let has_terms = examples.layout.has_sparse;
    let suited =
        if has_terms || examples.rows() > MAX_RADIAL_ROWS { Kernel::Linear } else { Kernel::Rbf };
    let kernel = spec.kernel.unwrap_or(suited);
    let tried = |all: &[f64]| {
        spec.gamma.map_or(all.iter().copied().map(Some).collect(), |it| vec![Some(it)])
    };
    let (gammas, cs) = match kernel {
        Kernel::Rbf | Kernel::Laplacian if has_terms => {
            return Err(Error::unsupported(
                spec,
                "take words or sparse columns",
                "kernel=linear does",
            ));
        }
        Kernel::Rbf => (tried(&GAMMAS), RADIAL_CS),
        Kernel::Laplacian => (tried(&LAPLACIAN_GAMMAS), RADIAL_CS),
        Kernel::Linear => (vec![None], LINEAR_CS),
    };
    let cs = spec.c.map_or(cs.to_vec(), |c| vec![c]);
    let with = |gamma| cs.iter().map(move |&c| SvmSpec { kernel: Some(kernel), c: Some(c), gamma });
    Ok(gammas.into_iter().flat_map(with).collect())
}

/// Solves each of `specs`, and returns the coefficients of the training rows and the scores of
/// `test`.
fn solve_all(
    specs: &[SvmSpec],
    (train, scaling): (&Examples, &Scaling),
    test: &Points,
    context: FitContext,
) -> Result<Vec<(Vec<f32>, Vec<f32>)>> {
    let outputs = train.layout.outputs();
    let Some((kernel, gamma)) = specs[0].kernel.zip(specs[0].gamma) else {
        let mut primal = Primal::new(scaling, train)?;
        let run = |&spec| {
            primal.linear.weights.fill(0.0);
            let coefficients = solve(&mut primal, train, spec, context)?;
            Ok((coefficients, primal.linear.scores((scaling, &train.layout), test, 0..test.rows())))
        };
        return specs.iter().map(run).collect();
    };
    let anchors = Anchors::new(kernel, scaling, &train.points);
    let kernel = |points| anchors.kernel(scaling, points, gamma, context.progress);
    let (mut own, mut across, mut found) = (kernel(&train.points)?, kernel(test)?, Vec::new());
    for specs in specs.chunk_by(|a, b| a.gamma == b.gamma) {
        if !found.is_empty() {
            own.iter_mut().chain(&mut across).for_each(|it| *it *= *it);
        }
        let run = |&spec| {
            let coefficients = solve(&mut Gram::new(&own, train), train, spec, context)?;
            let votes = Packed::new(Isa::current(), outputs, train.rows(), |output, row| {
                coefficients[row * outputs + output]
            });
            Ok((coefficients, votes.times(&across)))
        };
        found.extend(specs.par_iter().map(run).collect::<Result<Vec<_>>>()?);
    }
    Ok(found)
}

/// Tunes the settings that `spec` leaves open. `tested` has the test rows of the folds, in their
/// order.
pub fn tune(
    spec: SvmSpec,
    examples: &Examples,
    (folds, tested): (&[Fold], &Examples),
    context: FitContext,
) -> Result<Tuned> {
    let mut specs = grid(spec, examples)?;
    if folds.is_empty() {
        return Ok(Tuned { spec: specs[specs.len() - 1], gain: DEFAULT_GAIN, outputs: Vec::new() });
    } else if context.is_past_deadline() {
        specs.drain(..specs.len() - 1);
    }
    let of_fold = |fold: &Fold| {
        let (train, test) = (examples.select(&fold.train), examples.points.select(&fold.test));
        let ([offset, gain], scaling) = (amounts(&train).1, Scaling::new(&train));
        let output = |scores: Vec<f32>| {
            Vec::from_iter(scores.iter().map(|&it| offset + gain * f64::from(it)))
        };
        Ok(Vec::from_iter(
            solve_all(&specs, (&train, &scaling), &test, context)?
                .into_iter()
                .map(|it| output(it.1)),
        ))
    };
    // Each fold holds a kernel, which is large where the rows are many.
    let parts: Vec<Vec<Vec<f64>>> =
        match specs[0].gamma.is_some() && examples.rows() > MAX_RADIAL_ROWS / 3 {
            true => folds.iter().map(of_fold).collect::<Result<_>>()?,
            false => folds.par_iter().map(of_fold).collect::<Result<_>>()?,
        };
    let is_present = Vec::from_iter(examples.totals().iter().map(|&total| total > 0.0));
    let calibrate = |(at, &spec): (usize, &SvmSpec)| {
        let (mut outputs, mut gain) =
            (Vec::from_iter(parts.iter().flat_map(|part| &part[at]).copied()), 1.0);
        if examples.layout.classes > 0 {
            gain = sharpness(&outputs, tested);
            outputs.iter_mut().for_each(|score| *score *= gain);
            to_probabilities(&mut outputs, &is_present);
        }
        (squared_error(&outputs, tested), Tuned { spec, gain, outputs })
    };
    let all: Vec<_> = specs.par_iter().enumerate().map(calibrate).collect();
    Ok(all.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).ok_or(Error::NoRows)?.1)
}

/// The factor on the scores that gives the least log loss, by bisection on its slope. As in Platt
/// scaling, the labels are smoothed by one row's worth.
fn sharpness(scores: &[f64], tested: &Examples) -> f64 {
    let (classes, smoothing) = (tested.layout.classes, 1.0 / (tested.rows() as f64 + 2.0));
    let slope = |gain: f64| {
        let mut shares = Vec::from_iter(scores.iter().map(|score| gain * score));
        softmax_rows(Isa::current(), &mut shares, classes, |_, _, _| {});
        let of_row = |(row, (scores, shares)): (usize, (&[f64], &[f64]))| {
            let excess = scores
                .iter()
                .zip(shares)
                .map(|(score, share)| score * (share - smoothing / classes as f64));
            tested.weight(row)
                * (excess.sum::<f64>() - (1.0 - smoothing) * scores[tested.class(row)])
        };
        scores
            .chunks_exact(classes)
            .zip(shares.chunks_exact(classes))
            .enumerate()
            .map(of_row)
            .sum::<f64>()
    };
    let (mut low, mut high) = (0.01_f64, 100.0_f64);
    for _ in 0..10 {
        let middle = (low * high).sqrt();
        if slope(middle) > 0.0 { high = middle } else { low = middle }
    }
    (low * high).sqrt()
}

/// Learns from all the rows under a spec with everything stated. `gain` is for classes.
pub fn fit(spec: SvmSpec, gain: f64, examples: &Examples, context: FitContext) -> Result<SvmFit> {
    let (scaling, none) = (Scaling::new(examples), examples.points.select(&[]));
    let all = solve_all(&[spec], (examples, &scaling), &none, context)?.remove(0).0;
    let (places, coefficients): (Vec<_>, Vec<_>) =
        all.into_iter().enumerate().filter(|it| it.1 != 0.0).unzip();
    let [offset, gain] =
        if examples.layout.classes > 0 { [0.0, gain] } else { amounts(examples).1 };
    Ok(SvmFit { scaling, places: places.into(), coefficients: coefficients.into(), offset, gain })
}
