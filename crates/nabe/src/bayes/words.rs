//! Bags of words: multinomial, Bernoulli and complement. Each text column is a bag of its own.

use std::collections::BTreeMap;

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
        let mut bags = BTreeMap::<u32, Vec<usize>>::new();
        for (at, term) in terms.iter().enumerate() {
            if term.sort == Sort::Given || spec.tokens.includes(term.sort) && everywhere(at) > 0.0 {
                bags.entry(term.bag).or_default().push(at);
            }
        }
        let (mut logs, mut empty) =
            (vec![0.0; terms.len() * classes.len()], vec![0.0; classes.len()]);
        for (class, ClassSummary { terms: counts, weight, .. }) in classes.iter().enumerate() {
            for bag in bags.values() {
                let own = bag.iter().map(|&term| counts[term]);
                let found = match spec.text {
                    TextModel::Multinomial => log_shares(own, spec.alpha),
                    TextModel::Complement => complement(
                        bag.iter().map(|&term| (everywhere(term) - counts[term]).max(0.0)),
                        spec,
                    ),
                    TextModel::Bernoulli => bernoulli(own, *weight, spec.alpha, &mut empty[class]),
                };
                bag.iter()
                    .zip(found)
                    .for_each(|(term, log)| logs[term * classes.len() + class] = log);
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

fn log_shares(counts: impl Iterator<Item = f64> + Clone, alpha: f64) -> Vec<f64> {
    let total: f64 = counts.clone().map(|count| count + alpha).sum();
    // Most terms are absent from most classes, and so share one logarithm.
    let absent = if total > 0.0 { (alpha / total).ln() } else { f64::NEG_INFINITY };
    counts.map(|count| if count > 0.0 { ((count + alpha) / total).ln() } else { absent }).collect()
}

/// A term speaks for a class as far as it is rare in all the others.
fn complement(others: impl Iterator<Item = f64> + Clone, spec: &BayesSpec) -> Vec<f64> {
    let logs = log_shares(others, spec.alpha.max(1e-100));
    let divisor = if spec.norm { logs.iter().sum::<f64>().min(-f64::MIN_POSITIVE) } else { -1.0 };
    logs.iter().map(|log| log / divisor).collect()
}

/// Every term starts absent, in `empty`, and an occurrence swaps that for present.
fn bernoulli(
    counts: impl Iterator<Item = f64>,
    documents: f64,
    alpha: f64,
    empty: &mut f64,
) -> Vec<f64> {
    let alpha = alpha.max(1e-100);
    let odds = |count: f64| {
        let without = (documents - count).max(0.0) + alpha;
        *empty += (without / (documents + 2.0 * alpha)).ln();
        ((count + alpha) / without).ln()
    };
    counts.map(odds).collect()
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
