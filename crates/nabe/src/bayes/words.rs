//! Bags of words: multinomial, Bernoulli and complement. Each text column is a bag of its own.

use std::collections::BTreeSet;

use rand_chacha::ChaCha8Rng;

use super::{ClassSummary, Drawn, Likelihood, add_row, weighted_logs};
use crate::Result;
use crate::features::{Sort, Term};
use crate::inspection::{Inspection, Names, TellingWord};
use crate::search::Points;
use crate::spec::{BayesSpec, TextModel};

/// The words that `inspect` lists for each class.
const TELLING: usize = 20;

pub(super) struct Words {
    model: TextModel,
    once: bool,
    /// By term and class: what one occurrence adds. 0 for terms that are not known.
    logs: Vec<f64>,
    /// By class: the logarithm for a document with no known term.
    empty: Vec<f64>,
}

impl Words {
    pub fn new(spec: &BayesSpec, classes: &[ClassSummary], terms: &[Term]) -> Self {
        let everywhere = |term: usize| classes.iter().map(|class| class.terms[term]).sum::<f64>();
        let (mut logs, mut empty) =
            (vec![0.0; terms.len() * classes.len()], vec![0.0; classes.len()]);
        let bags: BTreeSet<u32> =
            terms.chunk_by(|a, b| a.bag == b.bag).map(|run| run[0].bag).collect();
        for bag in bags {
            let is_known = |(at, term): (usize, &Term)| {
                let counted = spec.tokens.includes(term.sort) && everywhere(at) > 0.0;
                term.bag == bag && (counted || term.sort == Sort::Given)
            };
            let known: Vec<bool> = terms.iter().enumerate().map(is_known).collect();
            let known = || (0..terms.len()).filter(|&term| known[term]);
            for (class, ClassSummary { terms: counts, weight, .. }) in classes.iter().enumerate() {
                let count = |term: usize| match spec.text {
                    TextModel::Complement => (everywhere(term) - counts[term]).max(0.0),
                    _ => counts[term],
                };
                let mut fill = |log: &dyn Fn(f64) -> f64| {
                    known().for_each(|term| logs[term * classes.len() + class] = log(count(term)));
                };
                match spec.text {
                    TextModel::Multinomial => fill(&log_share(known().map(count), spec.alpha)),
                    TextModel::Complement => fill(&complement(known().map(count), spec)),
                    TextModel::Bernoulli => {
                        fill(&bernoulli(
                            known().map(count),
                            *weight,
                            spec.alpha,
                            &mut empty[class],
                        ));
                    }
                }
            }
        }
        Self {
            model: spec.text,
            once: spec.presence || spec.text == TextModel::Bernoulli,
            logs,
            empty,
        }
    }

    fn occurrences<'a>(
        &self,
        points: &'a Points,
        row: usize,
    ) -> impl Iterator<Item = (usize, f64)> + 'a {
        let (entries, once) =
            (points.sparse.iter().flat_map(move |sparse| sparse.entries(row)), self.once);
        entries
            .filter(|entry| entry.1 > 0.0)
            .map(move |(term, count)| (term as usize, if once { 1.0 } else { count }))
    }
}

/// Most terms are rare, and so share a few logarithms.
fn remembered(log: impl Fn(f64) -> f64) -> impl Fn(f64) -> f64 {
    let rare: [f64; 64] = std::array::from_fn(|count| log(count as f64));
    move |count| match rare.get(count as usize) {
        Some(&known) if f64::from(count as u32) == count => known,
        _ => log(count),
    }
}

/// Like the two below, this gives the function from a term's count to what an occurrence adds.
fn log_share(counts: impl Iterator<Item = f64>, alpha: f64) -> impl Fn(f64) -> f64 {
    let total: f64 = counts.map(|count| count + alpha).sum();
    remembered(
        move |count| if total > 0.0 { ((count + alpha) / total).ln() } else { f64::NEG_INFINITY },
    )
}

/// A term speaks for a class as far as it is rare in all the others.
fn complement(others: impl Iterator<Item = f64> + Clone, spec: &BayesSpec) -> impl Fn(f64) -> f64 {
    let log = log_share(others.clone(), spec.alpha.max(1e-100));
    let divisor =
        if spec.norm { others.map(&log).sum::<f64>().min(-f64::MIN_POSITIVE) } else { -1.0 };
    move |count| log(count) / divisor
}

/// Every term starts absent, in `empty`, and an occurrence swaps that for present.
fn bernoulli(
    counts: impl Iterator<Item = f64>,
    documents: f64,
    alpha: f64,
    empty: &mut f64,
) -> impl Fn(f64) -> f64 {
    let alpha = alpha.max(1e-100);
    let without = move |count: f64| (documents - count).max(0.0) + alpha;
    *empty += counts
        .map(remembered(|count| (without(count) / (documents + 2.0 * alpha)).ln()))
        .sum::<f64>();
    remembered(move |count| ((count + alpha) / without(count)).ln())
}

impl Likelihood for Words {
    fn add(&self, points: &Points, first: usize, logs: &mut [f64]) -> Result<()> {
        for (row, logs) in (first..).zip(logs.chunks_exact_mut(self.empty.len())) {
            add_row(logs, &self.empty, 0, 1.0);
            self.occurrences(points, row)
                .for_each(|(term, times)| add_row(logs, &self.logs, term, times));
        }
        Ok(())
    }

    fn draw(
        &self,
        _: usize,
        _: &mut ChaCha8Rng,
        _: &mut Drawn,
    ) -> std::result::Result<(), &'static str> {
        Err("it knows how often words occur, but not how to write text")
    }

    /// A word is telling by its log odds against the likeliest other class, damped by how rare it
    /// is, so that words seen once do not fill the list.
    fn describe(
        &self,
        classes: &[ClassSummary],
        names: &Names,
        into: &mut Inspection,
    ) -> Option<f64> {
        let mut log_likelihood = 0.0;
        for (class, summary) in classes.iter().enumerate() {
            let rows = self.logs.chunks_exact(classes.len());
            log_likelihood += summary.weight * self.empty[class];
            log_likelihood +=
                weighted_logs(summary.terms.iter().copied(), rows.clone().map(|row| row[class]));
            let rival = |row: &[f64]| {
                (0..row.len())
                    .filter(|&other| other != class)
                    .map(|other| row[other])
                    .fold(f64::MIN, f64::max)
            };
            let odds = rows.map(|row| row[class] - rival(row)).enumerate();
            let mut found: Vec<(usize, f64)> =
                odds.filter(|&(term, odds)| odds > 0.0 && summary.terms[term] > 0.0).collect();
            let strength =
                |&(term, odds): &(usize, f64)| odds.min(1e3) * summary.terms[term].ln_1p();
            found.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
            into.words.extend(found.into_iter().take(TELLING).map(|(term, log_odds)| {
                TellingWord {
                    class: names.classes[class].clone(),
                    word: names.term(term),
                    count: summary.terms[term],
                    log_odds,
                }
            }));
        }
        (self.model != TextModel::Complement).then_some(log_likelihood)
    }

    fn term_evidence(&self, points: &Points, [a, b]: [usize; 2]) -> Vec<(Option<usize>, f64)> {
        let classes = self.empty.len();
        let odds = |(term, times): (usize, f64)| {
            (Some(term), times * (self.logs[term * classes + a] - self.logs[term * classes + b]))
        };
        let found =
            self.occurrences(points, 0).map(odds).chain([(None, self.empty[a] - self.empty[b])]);
        found.filter(|evidence| evidence.1 != 0.0).collect()
    }
}
