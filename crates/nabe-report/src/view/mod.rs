//! The one or two dimensions in which a table is drawn.

mod dimension;
mod projection;
mod source;
mod telling;

use nabe::table::Column;
use nabe::{Dataset, Error, Result};
use rand::SeedableRng;
use rand::seq::index;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

pub use dimension::{Dimension, Sort};
use projection::Projection;
use source::Source;
use telling::Judge;

/// Axes are chosen on a sample of this size.
const MOST_ROWS: usize = 4000;
/// Pairs are made of this many of the columns that tell most alone.
const MOST_PAIRED: usize = 20;
/// The work of a projection grows with the cube of its columns.
const MOST_PROJECTED: usize = 200;
/// Real columns have names and units, so a projection must tell this many times as much.
const PROJECTION_LEAD: f64 = 1.2;
/// A column that piles the rows on a few lines shows little, so what it tells counts for this much.
const PILED: f64 = 0.7;

pub struct View {
    pub dimensions: Vec<Dimension>,
    /// Whether the labels had a part in choosing them.
    pub is_learned: bool,
    /// How they came about.
    pub origin: String,
}

impl View {
    /// The columns that are named, and then those that tell most on `rows`, up to `wanted`.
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
                 --kind confusion, roc, calibration and learning need none"
                    .into(),
            ));
        }
        if others.is_empty() || stated.len() + others.len() <= wanted {
            let dimensions = stated.iter().chain(&others).map(Source::dimension).collect();
            return Ok(Self { dimensions, is_learned: false, origin: String::new() });
        }
        let rows = Vec::from_iter(sample(rows.len(), MOST_ROWS, 0).into_iter().map(|at| rows[at]));
        Ok(Self::chosen(data, stated.first().copied(), others, &rows))
    }

    fn chosen(data: &Dataset, stated: Option<Source>, others: Vec<Source>, rows: &[usize]) -> Self {
        let (judge, count) = (Judge::new(data, rows), others.len());
        let ranked = ranked(others, &judge, rows);
        let leaders = ranked.iter().take(MOST_PAIRED);
        let binned =
            stated.iter().chain(leaders).map(|source| (*source, judge.bin(&source.at(rows))));
        let binned = Vec::from_iter(binned);
        let firsts = 0..if stated.is_some() { 1 } else { binned.len() };
        let pairs = firsts.flat_map(|a| (a + 1..binned.len()).map(move |b| [a, b]));
        let piles = Vec::from_iter(binned.iter().map(|(source, _)| piles_up(source, rows)));
        let worth = |at: usize| if piles[at] { PILED } else { 1.0 };
        let gain = |a: usize, b: usize| judge.gain(&binned[a].1, &binned[b].1).max(0.0);
        let gains = pairs.map(|[a, b]| (gain(a, b) * worth(a) * worth(b), [a, b]));
        let best = gains.reduce(|best, next| if next.0 > best.0 { next } else { best });
        let pair = best.map_or([0, 1], |best| best.1).map(|at| binned[at].0);

        let projected = &ranked[..count.min(MOST_PROJECTED)];
        let projection = (stated.is_none() && projection_leads(data, projected, pair, rows))
            .then(|| Projection::learn(data, projected, rows));
        if let Some(projection) = projection.flatten() {
            let [across, up] = projection.apply(&Vec::from_iter(0..data.rows()));
            let second =
                if data.classes().len() > 2 { "discriminant 2" } else { "widest other spread" };
            let dimensions = [("discriminant 1", across), (second, up)];
            return Self {
                dimensions: dimensions
                    .map(|(name, values)| Dimension::numbers(name, values))
                    .into(),
                is_learned: true,
                origin: format!(
                    "The axes are a discriminant projection of {} columns.",
                    projection.width()
                ),
            };
        }
        let [x, y] = pair.map(|source| source.name());
        let origin = match stated {
            Some(_) => format!("Of {count} other columns, {y} tells most beside {x}."),
            None => format!("Of {count} columns, {x} and {y} together tell most."),
        };
        Self { dimensions: pair.map(|source| source.dimension()).into(), is_learned: true, origin }
    }

    pub fn columns(&self) -> Result<Vec<Column>> {
        self.dimensions.iter().map(|along| along.column(along.values.clone())).collect()
    }
}

/// Whether a column is a category, or has half of the rows in a twentieth of its span.
fn piles_up(source: &Source, rows: &[usize]) -> bool {
    let values = sorted(&source.at(rows));
    let bulk = &values[values.len() / 100..values.len() - values.len() / 100];
    let span = |run: &[f64]| run[run.len() - 1] - run[0];
    source.is_category()
        || bulk.windows(bulk.len() / 2 + 1).any(|half| 20.0 * span(half) <= span(bulk))
}

/// The most telling first.
fn ranked<'a>(sources: Vec<Source<'a>>, judge: &Judge, rows: &[usize]) -> Vec<Source<'a>> {
    let alone = |source: Source<'a>| {
        let bins = judge.bin(&source.at(rows));
        (judge.gain(&bins, &bins), source)
    };
    let mut gains: Vec<_> = sources.into_par_iter().map(alone).collect();
    gains.sort_by(|a, b| b.0.total_cmp(&a.0));
    gains.into_iter().map(|gain| gain.1).collect()
}

/// A projection flatters the rows that it is learned from, so it is judged on others.
fn projection_leads(data: &Dataset, sources: &[Source], pair: [Source; 2], rows: &[usize]) -> bool {
    let (learned, judged) = rows.split_at(rows.len() / 2);
    let judge = Judge::new(data, judged);
    let gain = |[across, up]: [Vec<f64>; 2]| judge.gain(&judge.bin(&across), &judge.bin(&up));
    Projection::learn(data, sources, learned).is_some_and(|projection| {
        let plain = gain(pair.map(|source| source.at(judged)));
        gain(projection.apply(judged)) > PROJECTION_LEAD * plain.max(0.0)
    })
}

/// The columns that models see.
pub fn features(data: &Dataset) -> impl Iterator<Item = &Column> {
    let others = data.table().columns().iter().filter(|column| column.name != data.target());
    others.zip(data.columns()).filter(|(_, role)| role.used).map(|(column, _)| column)
}

/// Up to `most` of the positions below `rows`, in a random order.
pub fn sample(rows: usize, most: usize, seed: u64) -> Vec<usize> {
    index::sample(&mut ChaCha8Rng::seed_from_u64(seed), rows, most.min(rows)).into_vec()
}

/// Without the missing ones.
pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut present = Vec::from_iter(values.iter().copied().filter(|value| !value.is_nan()));
    present.sort_unstable_by(f64::total_cmp);
    present
}
