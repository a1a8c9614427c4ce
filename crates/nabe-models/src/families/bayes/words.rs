//! Bag-of-words models: multinomial, Bernoulli and complement. Each text column has its own
//! distribution.

use std::collections::BTreeSet;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Points, Term, TermCounts, TermKind, Terms, is_dense};
use nabe_core::stats::log_sum;
use nabe_core::{Result, memory};
use nabe_kernels::{Buffer, ForkSafeOnce};
use rand_chacha::ChaCha8Rng;

use super::{Batch, ClassStats, Drawn, Likelihood, SampledRow, add_row};
use crate::families::bayes::{BayesSpec, TextModel};
use crate::inspection::{Inspection, Names, TellingWord};

/// How many words `inspect` lists for each class.
const TOP_WORDS: usize = 20;

pub(super) struct Words {
    spec: BayesSpec,
    terms: Terms,
    /// Each class's weight and counts.
    classes: Vec<(f64, TermCounts)>,
    /// Each class's weight of the rows in which a term is missing.
    missing: Vec<TermCounts>,
    /// The stated array `alpha`, which has the smoothing of each of the first terms.
    alphas: Vec<f64>,
    /// The table of logarithms. It is built at first use, so that a run of updates pays only for
    /// the counts.
    table: ForkSafeOnce<LogTable>,
}

struct LogTable {
    /// An index of the seen terms, or `None` if every term has a row. With an index, the terms that
    /// were seen have one each, and after them each sparse column has one for all its other terms.
    seen: Option<TermIndex>,
    values: WordLogs,
}

#[derive(Clone, Debug, Default)]
pub struct WordLogs {
    /// The score that one occurrence adds, indexed by row and class. It is 0 for terms that are not
    /// known.
    pub logs: Buffer<f64>,
    /// Each class's log-likelihood of a document with no known term.
    pub empty: Vec<f64>,
}

/// Finds a term's position in an ascending list, starting from its leading bits.
struct TermIndex {
    terms: Vec<u32>,
    shift: u32,
    starts: Vec<u32>,
}

impl TermIndex {
    fn new(terms: Vec<u32>, width: usize) -> Self {
        let shift = (width / (4 * terms.len() + 1)).max(1).ilog2();
        let mut starts = vec![0; (width >> shift) + 2];
        terms.iter().for_each(|&term| starts[(term as usize >> shift) + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        Self { terms, shift, starts }
    }

    fn find(&self, term: u32) -> Option<usize> {
        let &[start, end] = self.starts.get(term as usize >> self.shift..)?.first_chunk()?;
        Some(start as usize + self.terms[start as usize..end as usize].binary_search(&term).ok()?)
    }
}

impl Words {
    /// Creates the model. `saved` is a stored table of logarithms, with a row for every term.
    pub fn new(
        spec: &BayesSpec,
        classes: &[ClassStats],
        layout: &Layout,
        saved: Option<&WordLogs>,
    ) -> Result<Self> {
        let (table, terms) = (ForkSafeOnce::default(), &layout.terms);
        let alphas =
            layout.stated.shaped("alpha", &[terms.first_word()])?.unwrap_or_default().to_vec();
        let missing = Vec::from_iter(classes.iter().map(|class| class.missing_terms.clone()));
        if let Some(values) = saved {
            let has_shape = Some(values.logs.len()) == terms.len().checked_mul(classes.len());
            ensure_valid(has_shape && values.empty.len() == classes.len(), "words")?;
            table.get_or_init(|| LogTable { seen: None, values: values.clone() });
        } else {
            let entries: usize = classes.iter().map(|class| class.terms.entries().len()).sum();
            let rows = if is_dense(terms.len(), entries) { terms.len() } else { entries };
            memory::require(8.0 * rows as f64 * classes.len() as f64, || {
                let context = format!("a table of {rows} terms by {} classes", classes.len());
                (context, Advice::new("use fewer classes, or ").option(OptionName::Model, "knn"))
            })?;
        }
        let classes = classes.iter().map(|class| (class.weight, class.terms.clone())).collect();
        Ok(Self { spec: *spec, terms: terms.clone(), classes, missing, alphas, table })
    }

    fn table(&self) -> &LogTable {
        self.table.get_or_init(|| self.tabulate())
    }

    /// Whether terms with equal counts may still have different probabilities.
    fn differs_by_term(&self) -> bool {
        !self.alphas.is_empty() || self.missing.iter().any(|counts| !counts.entries().is_empty())
    }

    /// Each row's kind of term with the number of terms that it stands for, and any index.
    fn rows(&self) -> (Vec<(Term, f64)>, Option<TermIndex>) {
        let entries = || self.classes.iter().map(|class| class.1.entries());
        if self.differs_by_term() || is_dense(self.terms.len(), entries().map(<[_]>::len).sum()) {
            return (self.terms.iter().map(|&term| (term, 1.0)).collect(), None);
        }
        let mut seen: Vec<u32> = entries().flatten().map(|entry| entry.0).collect();
        seen.sort();
        seen.dedup();
        let mut rows: Vec<_> = seen.iter().map(|&term| (self.terms.get(term), 1.0)).collect();
        let before = |end: usize| seen.partition_point(|&term| (term as usize) < end);
        rows.extend(self.terms.sparse_inputs.iter().map(|(span, term)| {
            (*term, (span.len() - (before(span.end) - before(span.start))) as f64)
        }));
        (rows, Some(TermIndex::new(seen, self.terms.len())))
    }

    fn tabulate(&self) -> LogTable {
        let (spec, classes, (rows, seen)) = (&self.spec, self.classes.len(), self.rows());
        let (mut logs, mut empty) = (vec![0.0; rows.len() * classes], vec![0.0; classes]);
        let table = LogTable { seen, values: WordLogs::default() };
        let add_counts = |table: &LogTable, counts: &TermCounts, sums: &mut [f64]| {
            for &(term, count) in counts.entries() {
                table.row(&self.terms, term).into_iter().for_each(|row| sums[row] += count);
            }
        };
        let mut totals = vec![0.0; rows.len()];
        self.classes.iter().for_each(|class| add_counts(&table, &class.1, &mut totals));
        let runs = rows.chunk_by(|a, b| a.0.field_index == b.0.field_index);
        let fields = BTreeSet::from_iter(runs.map(|run| run[0].0.field_index));
        let known_rows = |field_index: u32| -> Vec<usize> {
            let is_known = |&row: &usize| {
                let (term, size) = rows[row];
                let counted = spec.tokens.includes(term.kind) && totals[row] > 0.0;
                term.field_index == field_index
                    && size > 0.0
                    && (counted || term.kind == TermKind::SparseInput)
            };
            (0..rows.len()).filter(is_known).collect()
        };
        let (fields, mut class_counts) =
            (fields.into_iter().map(known_rows).collect::<Vec<_>>(), vec![0.0; rows.len()]);
        for (class, (weight, counts)) in self.classes.iter().enumerate() {
            class_counts.fill(0.0);
            add_counts(&table, counts, &mut class_counts);
            let mut missing = vec![0.0; if self.differs_by_term() { rows.len() } else { 0 }];
            add_counts(&table, &self.missing[class], &mut missing);
            // A term's own smoothing is added to its count, less that which all terms get.
            let extra = |row: usize| self.alphas.get(row).map_or(0.0, |alpha| alpha - spec.alpha);
            let count = |row: usize| {
                extra(row)
                    + match spec.text {
                        TextModel::Complement => (totals[row] - class_counts[row]).max(0.0),
                        TextModel::Multinomial | TextModel::Bernoulli => class_counts[row],
                    }
            };
            for known in &fields {
                let counts = known.iter().map(|&row| (count(row), rows[row].1));
                let empty = &mut empty[class];
                let mut fill = |log: &dyn Fn(f64) -> f64| {
                    known.iter().for_each(|&row| logs[row * classes + class] = log(count(row)));
                };
                match spec.text {
                    TextModel::Multinomial => fill(&multinomial(counts, spec.alpha)),
                    TextModel::Complement => fill(&complement(counts, spec)),
                    TextModel::Bernoulli if !missing.is_empty() => {
                        for &row in known {
                            let documents = weight - missing[row] + 2.0 * extra(row);
                            let [present, absent] = flag_logs(count(row), documents, spec.alpha);
                            logs[row * classes + class] = present - absent;
                            *empty += absent;
                        }
                    }
                    TextModel::Bernoulli => fill(&bernoulli(counts, *weight, spec.alpha, empty)),
                }
            }
        }
        LogTable { values: WordLogs { logs: logs.into(), empty }, ..table }
    }

    /// The terms of a row of the points, each with its row in the table and how often it counts.
    fn occurrences(&self, points: &Points, row: usize) -> impl Iterator<Item = (u32, usize, f64)> {
        let (table, binary) = (self.table(), self.spec.counts_once());
        let entries = points.sparse.iter().flat_map(move |sparse| sparse.entries(row));
        let least = if binary { self.spec.threshold } else { 0.0 };
        entries.filter(move |entry| entry.1 > least).filter_map(move |(term, count)| {
            Some((term, table.row(&self.terms, term)?, if binary { 1.0 } else { count }))
        })
    }

    /// The table's rows for a point's missing flags. Each is summed over present and absent.
    fn unknown_flags(&self, points: &Points, row: usize) -> impl Iterator<Item = usize> {
        let flags = points.sparse.iter().filter(|_| self.spec.text == TextModel::Bernoulli);
        let missing = flags.flat_map(move |sparse| sparse.entries(row)).filter(|it| it.1.is_nan());
        missing.filter_map(|(term, _)| self.table().row(&self.terms, term))
    }

    /// Returns the score that one occurrence of a row's term adds for each class.
    fn logs(&self, row: usize) -> &[f64] {
        self.table().values.logs.part(row * self.classes.len()..(row + 1) * self.classes.len())
    }
}

impl LogTable {
    #[inline]
    fn row(&self, terms: &Terms, term: u32) -> Option<usize> {
        let Some(seen) = &self.seen else { return Some(term as usize) };
        seen.find(term).or_else(|| Some(seen.terms.len() + terms.sparse_input_of(term)?))
    }
}

/// Caches `log` for small counts, since most terms are rare and so share a few logarithms.
fn memoised(log: impl Fn(f64) -> f64) -> impl Fn(f64) -> f64 {
    let rare: [f64; 64] = std::array::from_fn(|count| log(count as f64));
    move |count| match rare.get(count as usize) {
        Some(&known) if f64::from(count as u32) == count => known,
        _ => log(count),
    }
}

/// Returns the function from a term's count to what an occurrence adds. Like `complement` and
/// `bernoulli`, it takes one column's counts, each with the number of terms that have it.
fn multinomial(counts: impl Iterator<Item = (f64, f64)>, alpha: f64) -> impl Fn(f64) -> f64 {
    let total: f64 = counts.map(|(count, terms)| terms * (count + alpha)).sum();
    memoised(
        move |count| if total > 0.0 { ((count + alpha) / total).ln() } else { f64::NEG_INFINITY },
    )
}

/// Returns the complement model's weights. A term is evidence for a class to the extent that it is
/// rare in all the other classes.
fn complement(
    others: impl Iterator<Item = (f64, f64)> + Clone,
    spec: &BayesSpec,
) -> impl Fn(f64) -> f64 {
    let log = multinomial(others.clone(), spec.alpha.max(1e-100));
    let sum = || others.map(|(count, terms)| terms * log(count)).sum::<f64>();
    let divisor = if spec.norm { sum().min(-f64::MIN_POSITIVE) } else { -1.0 };
    move |count| log(count) / divisor
}

/// Returns the Bernoulli model's weights. Every term starts absent, in `empty`, and an occurrence
/// swaps that for present.
fn bernoulli(
    counts: impl Iterator<Item = (f64, f64)>,
    documents: f64,
    alpha: f64,
    empty: &mut f64,
) -> impl Fn(f64) -> f64 {
    let absent = memoised(|count| flag_logs(count, documents, alpha)[1]);
    *empty += counts.map(|(count, terms)| terms * absent(count)).sum::<f64>();
    memoised(move |count| {
        let [present, absent] = flag_logs(count, documents, alpha);
        present - absent
    })
}

/// The logarithms of the probabilities that a term is present and absent.
fn flag_logs(count: f64, documents: f64, alpha: f64) -> [f64; 2] {
    let counts = [count + alpha, documents - count + alpha].map(|count| count.max(1e-100));
    counts.map(|count| (count / (counts[0] + counts[1])).ln())
}

impl Likelihood for Words {
    fn add(&self, Batch { points, first, .. }: Batch, logs: &mut [f64]) -> Result<()> {
        let table = self.table();
        for (row, logs) in (first..).zip(logs.chunks_exact_mut(self.classes.len())) {
            add_row(logs, &table.values.empty, 0, 1.0);
            self.occurrences(points, row)
                .for_each(|(_, row, times)| add_row(logs, self.logs(row), 0, times));
            for row in self.unknown_flags(points, row) {
                logs.iter_mut()
                    .zip(self.logs(row))
                    .for_each(|(log, &odds)| *log += log_sum(&[0.0, odds]));
            }
        }
        Ok(())
    }

    fn draw(&self, _: usize, _: &mut ChaCha8Rng, _: &mut SampledRow) -> Drawn {
        Err("it knows how often words occur, but not how to write text")
    }

    /// Words are ranked by their log odds against the likeliest other class times the logarithm
    /// of their count, so that words seen once do not fill the list.
    fn describe(&self, _: &[ClassStats], names: &Names, into: &mut Inspection) -> Option<f64> {
        let (table, mut log_likelihood) = (self.table(), 0.0);
        for (class, (weight, counts)) in self.classes.iter().enumerate() {
            log_likelihood += weight * table.values.empty[class];
            let mut found = Vec::new();
            for &(term, count) in counts.entries() {
                let logs = self.logs(table.row(&self.terms, term)?);
                log_likelihood += count * logs[class];
                let others = logs[..class].iter().chain(&logs[class + 1..]);
                let log_odds = logs[class] - others.copied().fold(f64::MIN, f64::max);
                if log_odds > 0.0 {
                    found.push((log_odds.min(1e3) * count.ln_1p(), term, count, log_odds));
                }
            }
            found.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (_, term, count, log_odds) in found.into_iter().take(TOP_WORDS) {
                let (class, word) = (names.classes[class].clone(), names.term(term as usize));
                into.words.push(TellingWord { class, word, count, log_odds });
            }
        }
        (self.spec.text != TextModel::Complement).then_some(log_likelihood)
    }

    fn word_logs(&self) -> Option<WordLogs> {
        let table = (!self.terms.words.is_empty()).then(|| self.table())?;
        table.seen.is_none().then(|| table.values.clone())
    }

    fn term_evidence(&self, points: &Points, [a, b]: [usize; 2]) -> Vec<(Option<usize>, f64)> {
        let odds = |(term, row, times): (u32, usize, f64)| {
            (Some(term as usize), times * (self.logs(row)[a] - self.logs(row)[b]))
        };
        let empty = &self.table().values.empty;
        let unknown = |class: usize| {
            self.unknown_flags(points, 0)
                .map(|row| log_sum(&[0.0, self.logs(row)[class]]))
                .sum::<f64>()
        };
        let rest = empty[a] + unknown(a) - empty[b] - unknown(b);
        let found = self.occurrences(points, 0).map(odds).chain([(None, rest)]);
        found.filter(|evidence| evidence.1 != 0.0).collect()
    }
}
