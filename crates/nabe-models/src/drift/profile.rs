//! A summary of a table's distribution that holds none of its rows.

use foldhash::HashMap;
use nabe_core::Result;
use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Points, Renumbering, TermKind};
use nabe_core::hash::hash_pair;
use nabe_core::monitor::Monitor;
use nabe_core::stats::effective_size;
use nabe_core::table::{MISSING, Matrix, SparseMatrix};
use rayon::prelude::*;

use super::{Histogram, Pairs, cell};
use crate::data::{Examples, Fold};

/// The cells that are sampled, which take a few milliseconds, and the bounds on their rows. The
/// upper one measures a share to within 1.5 points.
const MAX_CELLS: usize = 200_000;
const ROWS: [usize; 2] = [300, 4096];
/// The bins of all numbers together, which take 400 kB of a file, and the bounds for each.
const MAX_BINS: usize = 20_000;
const BINS: [usize; 2] = [16, 96];
const MAX_WORDS: usize = 100;
/// Rows that are close in time are alike, so they are counted in this many runs.
const RUNS: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The histograms of the numeric columns and then of the categorical ones.
    pub columns: Vec<Histogram>,
    pub pairs: Pairs,
    /// The commonest words and sparse columns. Each bin is a term, with the weight of the rows that
    /// have it.
    pub words: Histogram,
    /// The weight of all the rows.
    pub total: f64,
}

fn max_bins(layout: &Layout) -> usize {
    (MAX_BINS / layout.numbers().max(1)).clamp(BINS[0], BINS[1])
}

/// Samples rows from all over a table, with related rows as groups. It reads no other rows.
pub fn sample(rows: &Examples, progress: &dyn Monitor) -> Result<Examples> {
    let (count, sparse) = (rows.rows(), rows.points.sparse.as_ref());
    let terms = sparse.map_or(0, |it| it.columns.len() / count.max(1));
    let most = MAX_CELLS / (rows.layout.dense_columns() + terms).max(1);
    let most = most.clamp(ROWS[0], ROWS[1]).min(count);
    // One from each stretch, at random, so that no period in the rows is met.
    let pick = |at: usize| {
        let (start, end) = (at * count / most, (at + 1) * count / most);
        start + (hash_pair(0, at as u64) % (end - start) as u64) as usize
    };
    let picked = rows.select(&Vec::from_iter((0..most).map(pick)));
    Examples { redundancy: None, ..picked }.with_twins(progress)
}

impl Profile {
    /// Beyond this many numbers, a profile would outweigh a model that keeps no rows.
    pub const MAX_NUMBERS: usize = 4096;

    /// Builds a profile from a [`sample`] of rows that weigh `total`. Its pairs and words are those
    /// of `like`, if any.
    pub fn new(sample: &Examples, total: f64, like: Option<&Self>) -> Self {
        let (layout, points) = (&*sample.layout, &sample.points);
        let weights = Vec::from_iter((0..sample.rows()).map(|row| sample.weight(row)));
        let shares = nabe_core::stats::proportions(&weights);
        let weights = Vec::from_iter(shares.iter().map(|share| share * total));
        let runs = sample.order.as_ref().map(|order| Fold::periods(order, RUNS));
        let runs = runs.map(|runs| Vec::from_iter(runs.into_iter().map(|run| run as u32)));
        let effective_rows = |values: &[f64]| {
            let sizes = [sample.groups.as_deref(), runs.as_deref()];
            sizes
                .map(|groups| effective_size(values, &shares, groups))
                .into_iter()
                .fold(f64::MAX, f64::min)
        };
        let histogram = |column: usize| {
            let values = Vec::from_iter((0..sample.rows()).map(|row| cell(points, row, column)));
            let cells = values.iter().zip(&weights).map(|(&value, &weight)| [value, weight]);
            let found =
                Histogram::new(cells, (column < layout.numbers()).then(|| max_bins(layout)));
            // Ranks, so that a wild value does not hide how alike the rows of a group are.
            let rank = |value: &f64| found.bins.partition_point(|bin| bin[0] <= *value) as f64;
            let has_runs = sample.groups.is_some() || runs.is_some();
            let ranks = if has_runs { values.iter().map(rank).collect() } else { values };
            Histogram { effective_rows: effective_rows(&ranks), ..found }
        };
        let columns: Vec<_> =
            (0..layout.dense_columns()).into_par_iter().with_min_len(8).map(histogram).collect();
        let pairs = like.map_or_else(|| Pairs::plan(&columns, sample), |it| it.pairs.clone());
        let mut words = count_words(sample, &weights, like.map(|it| &it.words));
        // The rows of a group may share all their words, as they share their group.
        let groups = sample.groups.iter().flat_map(|it| it.iter().map(|&it| f64::from(it)));
        words.effective_rows =
            effective_size(&Vec::from_iter(groups), &shares, sample.groups.as_deref());
        Self { columns, pairs: pairs.count(points, &weights), words, total }
    }

    /// Adds another profile's rows, or takes them out if `sign` is −1.
    pub fn add(&mut self, other: &Self, sign: f64, layout: &Layout) {
        for (own, more) in self.columns.iter_mut().zip(&other.columns) {
            own.add(more, sign, max_bins(layout));
        }
        self.pairs.add(&other.pairs, sign);
        let (words, more) = (&mut self.words, &other.words);
        // A word that the other did not count has no known share.
        words.bins.retain(|bin| more.bins.iter().any(|it| it[0] == bin[0]));
        words
            .bins
            .iter_mut()
            .for_each(|bin| bin[1] = (bin[1] + sign * more.weight_of(bin[0])).max(0.0));
        words.effective_rows = (words.effective_rows + sign * more.effective_rows).max(0.0);
        self.total += sign * other.total;
    }

    pub fn renumber(&mut self, layout: &Layout, change: &Renumbering) {
        if !change.keeps_values() {
            let categories = self.columns[layout.numbers()..].iter_mut().zip(&change.values);
            categories.for_each(|(histogram, codes)| histogram.renumber(codes));
            self.pairs.renumber(layout.numbers(), change);
        }
        self.words.bins.iter_mut().for_each(|bin| bin[0] = change.term(bin[0] as u32).into());
        self.words.bins.sort_by(|a, b| a[0].total_cmp(&b[0]));
    }

    /// One row of medians and commonest categories, with no words. With no profile, all is missing.
    pub fn typical_row(profile: Option<&Self>, layout: &Layout) -> Points {
        let typical = |column: usize| profile.map_or(f64::NAN, |it| it.columns[column].typical());
        let code = |value: f64| if value.is_nan() { MISSING } else { value as u32 };
        let width = layout.numbers();
        Points {
            numbers: Matrix::owning((0..width).map(typical).collect(), 1, width),
            codes: (width..layout.dense_columns()).map(typical).map(code).collect(),
            category_columns: layout.cardinalities.len(),
            sparse: layout.has_sparse.then(|| SparseMatrix::from_rows(layout.terms.len(), [[]])),
        }
    }

    pub fn validate(&self, layout: &Layout) -> Result<()> {
        let is_column = |(at, histogram): (usize, &Histogram)| {
            let is_code =
                |bin: &[f64; 2]| bin[0] < layout.cardinalities[at - layout.numbers()] as f64;
            histogram.is_valid(at < layout.numbers())
                && (at < layout.numbers() || histogram.bins.iter().all(is_code))
        };
        let is_term = |bin: &[f64; 2]| (0.0..layout.terms.len() as f64).contains(&bin[0]);
        let fits = self.columns.len() == layout.dense_columns()
            && self.columns.iter().enumerate().all(is_column)
            && self.pairs.is_valid_for(layout)
            && self.words.bins.iter().all(is_term);
        ensure_valid(fits, "profile of the training rows")
    }
}

fn count_words(sample: &Examples, weights: &[f64], like: Option<&Histogram>) -> Histogram {
    let mut sums = HashMap::<u32, f64>::default();
    for (row, weight) in weights.iter().enumerate() {
        sample.points.entries(row).for_each(|(term, _)| *sums.entry(term).or_default() += weight);
    }
    let mut bins = match like {
        Some(like) => {
            let count = |term: f64| sums.get(&(term as u32)).copied().unwrap_or(0.0);
            like.bins.iter().map(|bin| [bin[0], count(bin[0])]).collect()
        }
        None => {
            let kind = |term| sample.layout.terms.get(term).kind;
            sums.retain(|&term, _| matches!(kind(term), TermKind::Word | TermKind::SparseInput));
            Vec::from_iter(sums.into_iter().map(|(term, weight)| [term.into(), weight]))
        }
    };
    bins.sort_unstable_by(|a, b| b[1].total_cmp(&a[1]).then(a[0].total_cmp(&b[0])));
    Histogram::new(bins.into_iter().take(MAX_WORDS), None)
}
