//! Backfitting: each term in turn is fitted to what the others leave, and every sweep ends with new
//! prior variances. Nothing is drawn at random, and no rows are held out.

use std::sync::Arc;

use nabe_core::Result;
use nabe_core::advice::Advice;
use nabe_core::stats::moments;
use rayon::prelude::*;

use super::axis::{Axis, Reading};
use super::curve::Curve;
use super::likelihood::Likelihood;
use super::pairs::{Groups, evidence};
use super::prior::Prior;
use super::surface::{Grid, Surface};
use super::words::WordFit;
use super::{Additive, Term, Words};
use crate::data::{Examples, Metric};
use crate::families::additive::{AdditiveSpec, Link};
use crate::family::FitContext;

/// The first sweeps take part of each step, so that columns which overlap share their evidence.
const FIRST_STEPS: [f64; 3] = [0.25, 0.5, 0.75];
/// The whole steps for which a date's trend stays stiff, so that its season is fitted first.
const STIFF_SWEEPS: usize = 2;
/// At 5, the mean loss is about 0.41% higher.
const SWEEPS_BEFORE_PAIRS: usize = 3;
/// At 7, the mean loss is about 0.21% higher.
const SWEEPS_AFTER_PAIRS: usize = 3;
const MAX_KNOTS: usize = 256;
/// The number of pairs is this times the root of the rows for each score.
/// Halved or doubled, it changes the mean loss by +0.16% or +0.01%.
const CLASS_PAIRS: f64 = 0.5;
/// At 0.75, the mean loss is about 0.39% higher.
const AMOUNT_PAIRS: f64 = 1.5;
/// It binds only on large tables, where half of it costs up to 0.5%.
const MAX_PAIRS: usize = 96;
/// At 3, the mean loss is about 0.42% higher.
const PAIR_ROUNDS: usize = 6;
/// The log Bayes factor that a pair needs. It can be low, since a useless table shrinks away.
/// At -0.5, the mean loss is about 0.17% higher, and at 0 that of amounts is 0.2% higher.
const MIN_EVIDENCE: f64 = -0.25;
/// An axis of a pair has this times the cube root of the rows as knots.
/// Halved or doubled, it changes the mean loss by -0.13% or -0.26%.
const PAIRED_KNOTS: f64 = 0.8;
const MAX_PAIRED_KNOTS: usize = 24;
/// Only the columns with the largest curves are tried in pairs.
/// Halved or doubled, it changes the mean loss by -0.06% or +0.00%.
const MAX_PAIRED_AXES: usize = 32;
/// In a pair, the rarer values of a category share one cell.
const MAX_PAIRED_CATEGORIES: usize = 64;

pub fn fit(spec: AdditiveSpec, examples: &Examples, context: FitContext) -> Result<Additive> {
    let mut fit = Backfit::new(examples, spec.link, context)?;
    fit.fit_curves(SWEEPS_BEFORE_PAIRS, context)?;
    fit.add_pairs(examples, spec.pairs, context)?;
    for _ in 0..SWEEPS_AFTER_PAIRS {
        fit.sweep(1.0, context)?;
    }
    Ok(fit.finish(examples, spec.link))
}

/// Fits curves that multiply to the sizes of errors. A size's deviation is proportional to its mean,
/// so the likelihood is a gamma's.
pub fn fit_sizes(sizes: &Examples, context: FitContext) -> Result<Additive> {
    let mut fit = Backfit::new(sizes, Link::Log, context)?;
    fit.likelihood.is_gamma = true;
    fit.fit_curves(SWEEPS_BEFORE_PAIRS + SWEEPS_AFTER_PAIRS, context)?;
    Ok(fit.finish(sizes, Link::Log))
}

/// Fails unless a link that was asked for suits the target.
pub fn check_link(link: Link, examples: &Examples) -> Result<()> {
    if link == Link::Log && !allows_log(examples) {
        let reason = "the log link needs amounts of 0 or more, so leave out link=log";
        return Err(nabe_core::Error::unsupported("link=log", "fit this target", reason));
    }
    Ok(())
}

fn allows_log(examples: &Examples) -> bool {
    examples.layout.classes == 0 && examples.targets.iter().all(|&answer| answer >= 0.0)
}

/// The model with no terms.
pub fn constant(examples: &Examples) -> Additive {
    let likelihood = Likelihood::new(examples, Link::Identity, false);
    Additive {
        classes: examples.layout.classes,
        link: Link::Identity,
        intercepts: likelihood.scores.iter().map(|it| it[0] + likelihood.centre).collect(),
        terms: Vec::new(),
        words: Words::default(),
        ceiling: 0.0,
        is_median: false,
    }
}

/// Chooses the log link if no target is negative and multiplicative curves fit better than additive
/// ones.
pub fn suitable_link(examples: &Examples, context: FitContext) -> Result<Link> {
    const MAX_ROWS: usize = 10_000;
    if !allows_log(examples) {
        return Ok(Link::Identity);
    } else if context.objective.is_poisson() {
        return Ok(Link::Log);
    }
    let sample = examples.sample(MAX_ROWS, context.seed);
    let error = |link| -> Result<f64> {
        let mut fit = Backfit::new(&sample, link, context)?;
        fit.fit_curves(3, context)?;
        Ok(fit.likelihood.error() * fit.likelihood.unit)
    };
    let (adding, multiplying) = rayon::join(|| error(Link::Identity), || error(Link::Log));
    Ok(if multiplying? < 0.995 * adding? { Link::Log } else { Link::Identity })
}

struct Backfit {
    likelihood: Likelihood,
    intercepts: Vec<f64>,
    curves: Vec<Curve>,
    surfaces: Vec<Surface>,
    words: WordFit,
    is_median: bool,
}

impl Backfit {
    fn new(examples: &Examples, link: Link, context: FitContext) -> Result<Self> {
        let layout = &examples.layout;
        let per_row = (layout.dense_columns() + 3 * layout.outputs()) as f64;
        let values = layout.cardinalities.iter().sum::<usize>() + layout.terms.words.len();
        let cells = (values + 128 * layout.numbers()) as f64 * layout.outputs() as f64;
        nabe_core::memory::require(8.0 * (examples.rows() as f64 * per_row + cells), || {
            ("a curve for each column and class".into(), Advice::new("use fewer rows or columns"))
        })?;
        let is_median = context.objective.metric == Metric::Mae;
        let likelihood = Likelihood::new(examples, link, is_median);
        let (weights, scores) = (&likelihood.weights, likelihood.scores.len());
        let knots = ((weights.iter().sum::<f64>() + 1e-6).sqrt() as usize).clamp(8, MAX_KNOTS);
        let curve = |axis: Axis| {
            let positions = axis.positions(&examples.points);
            let mut curve = Curve::new(axis, positions, weights, scores);
            curve.direction = layout.direction(curve.axis().column);
            curve
        };
        Ok(Self {
            curves: Axis::all(examples, weights, knots).into_par_iter().map(curve).collect(),
            surfaces: Vec::new(),
            words: WordFit::new(examples, weights, scores),
            intercepts: likelihood.scores.iter().map(|scores| scores[0]).collect(),
            likelihood,
            is_median,
        })
    }

    fn fit_curves(&mut self, sweeps: usize, context: FitContext) -> Result<()> {
        self.sort_curves();
        self.stiffen_trends();
        for step in FIRST_STEPS.into_iter().chain(std::iter::repeat_n(1.0, STIFF_SWEEPS)) {
            self.sweep(step, context)?;
        }
        self.curves.iter_mut().for_each(|curve| curve.stiff_to = None);
        (STIFF_SWEEPS..sweeps).try_for_each(|_| self.sweep(1.0, context))
    }

    /// Stiffens the trends of dates that have a season. A trend could fit the season as well as the
    /// season's own curve, but would not repeat it.
    fn stiffen_trends(&mut self) {
        let seasons =
            self.curves.iter().map(Curve::axis).filter(|it| it.reading == Reading::Season);
        let columns = Vec::from_iter(seasons.map(|axis| axis.column));
        for curve in &mut self.curves {
            let axis = curve.axis();
            let is_trend = axis.reading == Reading::Number && columns.contains(&axis.column);
            curve.stiff_to = is_trend.then(|| axis.years());
        }
    }

    /// Puts first the curves that are largest when fitted alone, so that the order of the columns
    /// does not matter.
    fn sort_curves(&mut self) {
        let rows = self.likelihood.expand(self.likelihood.score_order()[0]);
        let sizes: Vec<f64> = self.curves.par_iter().map(|it| it.size_alone(&rows)).collect();
        // Rounded, so that the last bits of a sum do not decide.
        let mut sized =
            Vec::from_iter(sizes.iter().map(|&it| it as f32).zip(self.curves.drain(..)));
        sized.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.curves = sized.into_iter().map(|(_, curve)| curve).collect();
    }

    fn sweep(&mut self, step: f64, context: FitContext) -> Result<()> {
        if step == 1.0 && context.is_past_deadline() {
            return Ok(());
        }
        for score in self.likelihood.score_order() {
            // The one score of two classes is the second's.
            let class = if self.intercepts.len() == 1 { 1 } else { score };
            let sign =
                if context.objective.positive.is_none_or(|it| it == class) { 1.0 } else { -1.0 };
            let mut rows = self.likelihood.expand(score);
            let before = rows.gradients.clone();
            let shift = rows.gradients.iter().sum::<f64>() / rows.curvatures.iter().sum::<f64>();
            rows.gradients.iter_mut().zip(&rows.curvatures).for_each(|(g, h)| *g -= h * shift);
            self.intercepts[score] += shift;
            for curve in &mut self.curves {
                context.progress.check()?;
                self.intercepts[score] += curve.update((score, sign), &mut rows, step);
            }
            for surface in &mut self.surfaces {
                context.progress.check()?;
                surface.update((score, sign), &mut rows, step);
            }
            self.words.update(score, self.intercepts.len(), &mut rows, step);
            self.likelihood.advance(score, &before, &rows);
        }
        self.curves.iter_mut().for_each(Curve::adapt);
        let curves = self.curves.iter_mut().map(|curve| &mut curve.prior);
        let surfaces = self.surfaces.iter_mut().map(|surface| &mut surface.prior);
        let mut priors = Vec::from_iter(curves.chain(surfaces).chain([&mut self.words.prior]));
        self.likelihood.refresh(Prior::update_all(&mut priors));
        context.progress.check()
    }

    /// Adds pairs in a few rounds, since one pair may explain what made another look useful.
    fn add_pairs(
        &mut self,
        examples: &Examples,
        most: Option<usize>,
        context: FitContext,
    ) -> Result<()> {
        let rows: f64 = self.likelihood.weights.iter().sum();
        let order = self.likelihood.score_order();
        let density = if examples.layout.classes > 0 { CLASS_PAIRS } else { AMOUNT_PAIRS };
        let supported = ((rows / order.len() as f64).sqrt() * density) as usize;
        let most = most.unwrap_or(supported.min(MAX_PAIRS));
        if most == 0 {
            return Ok(());
        }
        let mut curves = Vec::from_iter(&self.curves);
        curves.sort_by(|a, b| (b.size() as f32).total_cmp(&(a.size() as f32)));
        curves.truncate(MAX_PAIRED_AXES);
        let knots = ((PAIRED_KNOTS * rows.cbrt()) as usize).clamp(4, MAX_PAIRED_KNOTS);
        let grid = |curve: &Curve| {
            let most = if curve.axis().is_ordered() { knots } else { MAX_PAIRED_CATEGORIES };
            let axis = curve.coarse_axis(most);
            let positions = axis.positions(&examples.points);
            Arc::new(Grid { positions, axis, direction: curve.direction })
        };
        let grids: Vec<_> = curves.into_par_iter().map(grid).collect();
        let groups = Vec::from_iter(grids.iter().map(|it| Groups::new(it, (knots / 2).max(3))));
        let mut open = Vec::from_iter((0..grids.len()).flat_map(|b| (0..b).map(move |a| [a, b])));
        for _ in 0..PAIR_ROUNDS {
            let scores = Vec::from_iter(order.iter().map(|&at| self.likelihood.expand(at)));
            let mut ranked =
                Vec::from_iter(evidence(&groups, &open, &scores).into_iter().zip(open));
            ranked.sort_by(|a, b| (b.0 as f32).total_cmp(&(a.0 as f32)));
            let room = most.div_ceil(PAIR_ROUNDS).min(most - self.surfaces.len());
            let taken = ranked.iter().take(room).take_while(|it| it.0 > MIN_EVIDENCE).count();
            if taken == 0 || context.is_past_deadline() {
                break;
            }
            let surface = |pair: [usize; 2]| {
                Surface::new(pair.map(|at| grids[at].clone()), self.intercepts.len())
            };
            self.surfaces.extend(ranked.drain(..taken).map(|it| surface(it.1)));
            open = ranked.into_iter().map(|it| it.1).collect();
            self.sweep(0.75, context)?;
            self.sweep(1.0, context)?;
        }
        Ok(())
    }

    fn finish(mut self, examples: &Examples, link: Link) -> Additive {
        let Likelihood { centre, unit, .. } = self.likelihood;
        Curve::share_among_equals(&mut self.curves);
        let weights = &self.likelihood.weights;
        let curves = self.curves.iter_mut().map(|it| (it.masses.clone(), &mut it.term));
        let surfaces = self.surfaces.iter_mut().map(|it| (it.masses(weights), &mut it.term));
        // Each term averages 0 over the rows, so that its value is measured from the typical row.
        for (masses, term) in curves.chain(surfaces) {
            for (values, sum) in
                term.values.chunks_exact_mut(masses.len()).zip(&mut self.intercepts)
            {
                let mean = moments(values, &masses).0;
                values.iter_mut().for_each(|value| *value -= mean);
                *sum += mean;
            }
        }
        self.curves.sort_by(|a, b| (b.size() as f32).total_cmp(&(a.size() as f32)));
        let curves = self.curves.into_iter().map(|it| Term { size: it.size(), ..it.term });
        let sized = |it: Surface| Term { size: it.term.size_over(&it.masses(weights)), ..it.term };
        let surfaces = self.surfaces.into_iter().map(sized);
        let mut model = Additive {
            classes: examples.layout.classes,
            link,
            intercepts: self.intercepts,
            terms: curves.chain(surfaces).collect(),
            words: self.words.words,
            ceiling: 0.0,
            is_median: self.is_median,
        };
        if link == Link::Log {
            model.intercepts[0] += unit.ln();
            // Curves that multiply can run away where their columns are extreme together.
            let largest = examples.targets.iter().fold(f64::MIN_POSITIVE, |top, it| it.max(top));
            model.ceiling = (2.0 * largest).min(f64::MAX / 2.0).ln();
        } else if model.classes == 0 {
            model.intercepts[0] = model.intercepts[0] * unit + centre;
            for Term { values, slopes, size, .. } in &mut model.terms {
                values.iter_mut().chain(slopes).chain([size]).for_each(|value| *value *= unit);
            }
            model.words.weights.iter_mut().for_each(|weight| *weight *= unit);
        }
        model
    }
}
