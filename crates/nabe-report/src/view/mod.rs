//! The one or two dimensions in which a table is drawn.

mod dimension;
mod projection;
mod relevance;
mod source;

use nabe::table::Column;
use nabe::{Dataset, Error, Result};
use rand::SeedableRng;
use rand::seq::index;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

pub use dimension::{Dimension, Scale};
use projection::Projection;
use relevance::Relevance;
use source::Source;

/// Axes are chosen on a sample of this size.
const MAX_ROWS: usize = 4000;
/// Pairs are made of this many of the columns that are most relevant alone.
const MAX_PAIRED: usize = 20;
/// The work of a projection grows with the cube of its columns.
const MAX_PROJECTED: usize = 200;
/// Real columns have names and units, so a projection must gain this many times as much.
const MIN_PROJECTION_GAIN: f64 = 1.2;
/// A column that puts the rows on a few lines shows little, so its gain is multiplied by this.
const CONCENTRATED_PENALTY: f64 = 0.7;

pub struct View {
    pub dimensions: Vec<Dimension>,
    /// Whether the labels had a part in choosing the axes.
    pub is_learned: bool,
    /// A description of how the axes were chosen.
    pub origin: String,
}

impl View {
    /// The columns that are named, and then the most relevant on `rows`, up to `wanted`.
    pub fn new(data: &Dataset, named: &[&str], wanted: usize, rows: &[usize]) -> Result<Self> {
        let stated = named.iter().map(|name| Source::named(data, name));
        let stated = stated.collect::<Result<Vec<_>>>()?;
        let mut others = Source::all(data);
        others.retain(|source| !named.contains(&source.name().as_str()));
        if stated.len() >= wanted {
            others.clear();
        }
        if stated.is_empty() && others.is_empty() {
            return Err(Error::Setting(
                "this picture needs a column of numbers, dates or a few categories for an axis; \
                 the kinds confusion, roc, calibration and learning need none"
                    .into(),
            ));
        }
        let rows = Vec::from_iter(sample(rows.len(), MAX_ROWS, 0).into_iter().map(|at| rows[at]));
        if stated.len() + others.len() > wanted && !others.is_empty() {
            return Ok(Self::chosen(data, stated.first().copied(), others, &rows));
        }
        let sources = stated.iter().copied().chain(candidates(&others, !stated.is_empty(), &rows));
        let dimensions = sources.map(|source| source.dimension()).collect();
        Ok(Self { dimensions, is_learned: false, origin: String::new() })
    }

    fn chosen(data: &Dataset, stated: Option<Source>, others: Vec<Source>, rows: &[usize]) -> Self {
        let (relevance, count) = (Relevance::new(data, rows), others.len());
        let ranked = ranked(others, &relevance, rows);
        let leaders = stated.into_iter().chain(candidates(&ranked, stated.is_some(), rows));
        let binned = leaders.map(|source| (source, relevance.bin(&source.at(rows))));
        let binned = Vec::from_iter(binned);
        let firsts = 0..if stated.is_some() { 1 } else { binned.len() };
        let pairs = firsts.flat_map(|a| (a + 1..binned.len()).map(move |b| [a, b]));
        let concentrated =
            Vec::from_iter(binned.iter().map(|(source, _)| is_concentrated(source, rows)));
        let penalty = |at: usize| if concentrated[at] { CONCENTRATED_PENALTY } else { 1.0 };
        let gain = |a: usize, b: usize| relevance.gain(&binned[a].1, &binned[b].1).max(0.0);
        let gains = pairs.map(|[a, b]| (gain(a, b) * penalty(a) * penalty(b), [a, b]));
        let best = gains.reduce(|best, next| if next.0 > best.0 { next } else { best });
        // A sole candidate is paired with itself.
        let pair = best.map_or([0, 0], |best| best.1).map(|at| binned[at].0);

        let projected = &ranked[..count.min(MAX_PROJECTED)];
        let projection = (stated.is_none()
            && rows.len() > 1
            && projection_is_better(data, projected, pair, rows))
        .then(|| Projection::learn(data, projected, rows));
        let spreads = |found: &Projection| found.apply(rows).iter().all(|axis| can_be_axis(axis));
        if let Some(projection) = projection.flatten().filter(spreads) {
            let [across, up] = projection.apply(&Vec::from_iter(0..data.rows()));
            let second =
                if data.classes().len() > 2 { "discriminant 2" } else { "widest other spread" };
            let dimensions =
                vec![Dimension::numbers("discriminant 1", across), Dimension::numbers(second, up)];
            let width = projection.width();
            let origin = format!("The axes are a discriminant projection of {width} columns.");
            return Self { dimensions, is_learned: true, origin };
        }
        let [x, y] = pair.map(|source| source.name());
        let origin = match stated {
            _ if best.is_none() => format!("Only {x} varies enough to be an axis."),
            Some(_) => format!("Of {count} other columns, {y} tells most beside {x}."),
            None => format!("Of {count} columns, {x} and {y} together tell most."),
        };
        let dimensions = pair[..binned.len().min(2)].iter().map(Source::dimension).collect();
        Self { dimensions, is_learned: true, origin }
    }

    pub fn columns(&self) -> Result<Vec<Column>> {
        self.dimensions.iter().map(|along| along.column(along.values.clone())).collect()
    }
}

/// The first few sources that can be an axis. If none can and no axis is stated, any will do.
fn candidates<'a>(sources: &[Source<'a>], has_stated: bool, rows: &[usize]) -> Vec<Source<'a>> {
    let fit = sources.iter().copied().filter(|source| can_be_axis(&source.at(rows)));
    match Vec::from_iter(fit.take(MAX_PAIRED)) {
        fit if fit.is_empty() && !has_stated => sources.iter().copied().take(MAX_PAIRED).collect(),
        fit => fit,
    }
}

/// Whether the values can be an axis. They cannot if most are missing, or if nine in ten would lie
/// on one line.
fn can_be_axis(values: &[f64]) -> bool {
    let present = sorted(values);
    2 * present.len() >= values.len() && !is_packed(&present, 0.9, 0.02)
}

/// Whether a column is a category, or has half of the rows in a twentieth of its span.
fn is_concentrated(source: &Source, rows: &[usize]) -> bool {
    source.is_category() || is_packed(&sorted(&source.at(rows)), 0.5, 0.05)
}

/// Whether over `fraction` of the sorted values lie within `part` of their range. The 1% at each
/// end are left out.
fn is_packed(sorted: &[f64], fraction: f64, part: f64) -> bool {
    let bulk = &sorted[sorted.len() / 100..sorted.len() - sorted.len() / 100];
    let span = |run: &[f64]| run[run.len() - 1] - run[0];
    bulk.windows((fraction * bulk.len() as f64) as usize + 1)
        .any(|run| span(run) <= part * span(bulk))
}

/// Sorts the sources with the most relevant first.
fn ranked<'a>(sources: Vec<Source<'a>>, relevance: &Relevance, rows: &[usize]) -> Vec<Source<'a>> {
    let alone = |source: Source<'a>| {
        let bins = relevance.bin(&source.at(rows));
        (relevance.gain(&bins, &bins), source)
    };
    let mut gains: Vec<_> = sources.into_par_iter().map(alone).collect();
    gains.sort_by(|a, b| b.0.total_cmp(&a.0));
    gains.into_iter().map(|gain| gain.1).collect()
}

/// Whether a projection beats the pair of columns. A projection overfits the rows that it is
/// learned from, so it is scored on others.
fn projection_is_better(
    data: &Dataset,
    sources: &[Source],
    pair: [Source; 2],
    rows: &[usize],
) -> bool {
    let (learned, scored) = rows.split_at(rows.len() / 2);
    let relevance = Relevance::new(data, scored);
    let gain =
        |[across, up]: [Vec<f64>; 2]| relevance.gain(&relevance.bin(&across), &relevance.bin(&up));
    Projection::learn(data, sources, learned).is_some_and(|projection| {
        let plain = gain(pair.map(|source| source.at(scored)));
        gain(projection.apply(scored)) > MIN_PROJECTION_GAIN * plain.max(0.0)
    })
}

/// The columns that models see.
pub fn features(data: &Dataset) -> impl Iterator<Item = &Column> {
    let others = data.table().columns().iter().filter(|column| column.name != data.target());
    others.zip(data.columns()).filter(|(_, role)| role.used).map(|(column, _)| column)
}

/// Up to `count_limit` of the positions below `rows`, in a random order.
pub fn sample(rows: usize, count_limit: usize, seed: u64) -> Vec<usize> {
    index::sample(&mut ChaCha8Rng::seed_from_u64(seed), rows, count_limit.min(rows)).into_vec()
}

/// Returns the values that are not missing, in ascending order.
pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut present = Vec::from_iter(values.iter().copied().filter(|value| !value.is_nan()));
    present.sort_unstable_by(f64::total_cmp);
    present
}
