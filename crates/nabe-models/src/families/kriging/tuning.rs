//! Fits kriging: the trend, then the metric, and then k and the correction on rows left out.

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_search::Filter;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::coordinates::Candidates;
use super::correction::{Correction, LeftOut};
use super::sites::Sites;
use super::solver::{Solution, Solver};
use super::{Kernel, KrigingFit, in_target_units, learning};
use crate::conformal::Doubt;
use crate::data::Examples;
use crate::families::additive::{self, Additive, score_count};
use crate::families::knn::may_vote;
use crate::families::kriging::{KrigingSpec, Trend};
use crate::family::FitContext;

/// Classes try only the first three.
const KS: [usize; 6] = [16, 32, 48, 64, 96, 128];
/// The sites that are left out in turn.
const MAX_QUERIES: usize = 1000;
/// With more rows, a fold has already shown its metric as many as it can use.
const MAX_REFINED_ROWS: usize = 64_000;

pub fn trend(spec: KrigingSpec, additive: &Additive, examples: &Examples) -> Additive {
    match spec.trend {
        Trend::Additive => additive.clone(),
        Trend::Constant => additive::constant(examples),
    }
}

/// The trend's outputs for some rows, and the residuals that each k estimates for them.
pub struct Trial {
    ks: Vec<usize>,
    outputs: Vec<f64>,
    /// The estimated residuals, indexed by row and then by k.
    residuals: Vec<f64>,
    pub doubts: Vec<Doubt>,
}

/// Learns the trend and the metric, and goes on from any `earlier` kernel. `additive` has been
/// fitted to these rows, and its curves become coordinates whatever the trend. Also returns the
/// sites, and their random order; the metric has not seen the last of them, as many as `unseen` says.
fn learn(
    (spec, additive): (KrigingSpec, &Additive),
    earlier: Option<&Kernel>,
    examples: &Examples,
    unseen: fn(usize) -> usize,
    context: FitContext,
) -> Result<(KrigingFit, Sites, Vec<usize>)> {
    let trend = trend(spec, additive, examples);
    // About a constant, a large residual is signal. About medians, it is cut already.
    let is_robust = trend.classes == 0 && spec.trend == Trend::Additive && !trend.is_median;
    let sites = Sites::new(examples, &trend, is_robust, context.progress)?;
    let mut shuffled = Vec::from_iter(0..sites.len());
    shuffled.shuffle(&mut context.rng(1));
    let seen = &shuffled[..sites.len() - unseen(sites.len())];
    let candidates = Candidates::of(additive, examples, &examples.counts());
    let kernel =
        learning::learn((candidates, spec.trend), earlier, examples, (&sites, seen), context)?;
    Ok((
        KrigingFit { trend, kernel, correction: Correction::default(), is_robust },
        sites,
        shuffled,
    ))
}

/// Brings a fold's fit to all the rows: it gets their trend, and its metric goes on learning from
/// them. Starting from the fold's metric keeps the k and the correction that were chosen for it
/// valid.
pub fn refine(
    spec: KrigingSpec,
    fold: KrigingFit,
    additive: &Additive,
    examples: &Examples,
    context: FitContext,
) -> Result<KrigingFit> {
    if examples.rows() > MAX_REFINED_ROWS || context.is_past_deadline() {
        return Ok(KrigingFit { trend: trend(spec, additive, examples), ..fold });
    }
    let (params, ..) = learn((spec, additive), Some(&fold.kernel), examples, |_| 0, context)?;
    Ok(KrigingFit { correction: fold.correction, ..params })
}

fn ks(spec: KrigingSpec, examples: &Examples) -> Vec<usize> {
    let count = if examples.layout.classes > 0 { KS.len() / 2 } else { KS.len() };
    // Among so many rows the further neighbours add little, and a prediction costs the cube of k.
    let tried = &KS[..if examples.rows() > MAX_REFINED_ROWS { count * 2 / 3 } else { count }];
    spec.k.map_or_else(|| tried.to_vec(), |k| vec![k])
}

/// Learns all but k and the correction, and tries each k on points that are not among `examples`.
pub fn try_on(
    spec: KrigingSpec,
    additive: &Additive,
    examples: &Examples,
    points: &Points,
    context: FitContext,
) -> Result<(KrigingFit, Trial)> {
    let (params, sites, _) = learn((spec, additive), None, examples, |_| 0, context)?;
    let solver = Solver::new(&params.kernel, sites, &examples.points, context.progress)?;
    let ks = ks(spec, examples);
    let (residuals, doubts) = estimates(&solver, &params.kernel.embed(points), &ks, None, context)?;
    let outputs = params.trend.predict(points, context.progress)?;
    let rows = doubts.into_iter().zip(outputs.chunks_exact(examples.layout.outputs()));
    let doubts =
        rows.map(|(doubt, output)| in_target_units(doubt, &params.trend, output)).collect();
    Ok((params, Trial { ks, outputs, residuals, doubts }))
}

/// Chooses k and the correction by leaving out some sites in turn, each with its group and all
/// later rows. For classes the metric does not see those sites, or the correction would be
/// overconfident.
pub fn fit(
    spec: KrigingSpec,
    additive: &Additive,
    examples: &Examples,
    context: FitContext,
) -> Result<(usize, KrigingFit)> {
    let has_classes = examples.layout.classes > 0;
    let unseen: fn(usize) -> usize =
        if has_classes { |sites| (sites / 5).min(MAX_QUERIES) } else { |_| 0 };
    let (params, sites, shuffled) = learn((spec, additive), None, examples, unseen, context)?;
    let solver = Solver::new(&params.kernel, sites, &examples.points, context.progress)?;
    let (sites, ks) = (&solver.sites, ks(spec, examples));
    let count = if has_classes { unseen(sites.len()).max(1) } else { MAX_QUERIES };
    let queries = &shuffled[sites.len().saturating_sub(count)..];
    let allows = |query: usize, site: u32| {
        let (own, other) = (sites.first_row(queries[query]), sites.first_row(site as usize));
        own != other && may_vote(examples, other, Some(own))
    };
    let embedded = solver.index.points().select(queries);
    let found = estimates(&solver, &embedded, &ks, Some(&allows), context)?.0;
    let (mut rows, mut residuals) = (Vec::new(), Vec::new());
    for (&site, found) in queries.iter().zip(found.chunks_exact(ks.len() * sites.width)) {
        for row in sites.rows_of(site) {
            rows.push(row);
            residuals.extend_from_slice(found);
        }
    }
    let tested = examples.select(&rows);
    let outputs = params.trend.predict(&tested.points, context.progress)?;
    let (k, correction, _) =
        Trial { ks, outputs, residuals, doubts: Vec::new() }.best(&params.trend, &tested);
    Ok((k, KrigingFit { correction, ..params }))
}

/// Estimates the residuals at each k, and their doubts. One solve at the largest k gives the
/// estimate of every smaller one.
fn estimates(
    solver: &Solver,
    embedded: &Points,
    ks: &[usize],
    filter: Filter,
    context: FitContext,
) -> Result<(Vec<f64>, Vec<Doubt>)> {
    let width = solver.sites.width;
    let mut found = vec![0.0; embedded.rows() * ks.len() * width];
    let mut doubts = vec![Doubt::default(); embedded.rows()];
    let estimate = |_, solution: Solution, (slot, doubt): (&mut [f64], &mut Doubt)| {
        *doubt = solution.doubt();
        let parts = slot.chunks_exact_mut(width);
        ks.iter().zip(parts).for_each(|(&k, residuals)| solution.estimate(k, residuals));
    };
    let slots = found.chunks_exact_mut(ks.len() * width).zip(&mut doubts).collect();
    solver.solve_each(embedded, ks[ks.len() - 1], filter, slots, &estimate, context.progress)?;
    Ok((found, doubts))
}

impl Trial {
    pub fn followed_by(mut self, more: Self) -> Self {
        self.outputs.extend(more.outputs);
        self.residuals.extend(more.residuals);
        self.doubts.extend(more.doubts);
        self
    }

    /// The best k and correction for these rows, and the predictions that they give.
    pub fn best(&self, trend: &Additive, tested: &Examples) -> (usize, Correction, Vec<f64>) {
        let (outputs, width) = (tested.layout.outputs(), score_count(trend.classes));
        let (weights, targets) = (tested.counts(), tested.tamed_targets());
        let rows = |at: usize| {
            Vec::from_iter((0..tested.rows()).map(|row| LeftOut {
                output: &self.outputs[row * outputs..][..outputs],
                residuals: &self.residuals[(row * self.ks.len() + at) * width..][..width],
                answer: targets[row],
                weight: weights[row],
            }))
        };
        let try_k = |at| Correction::fit(trend, &rows(at), !tested.layout.monotone.is_empty());
        let tried: Vec<_> = (0..self.ks.len()).into_par_iter().map(try_k).collect();
        // A prediction costs the cube of k, so the smallest that is nearly as good wins.
        let allowed = tried.iter().map(|it| it.1).fold(f64::MAX, f64::min) * 1.001;
        let best = tried.iter().position(|it| it.1 <= allowed).unwrap_or(0);
        let (correction, mut corrected) = (tried[best].0, self.outputs.clone());
        for (output, row) in corrected.chunks_exact_mut(outputs).zip(rows(best)) {
            correction.apply(trend, output, row.residuals);
        }
        (self.ks[best], correction, corrected)
    }
}
