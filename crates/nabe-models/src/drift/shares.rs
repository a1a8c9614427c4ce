//! Compares two profiles by shares of rows, such as the share whose income is under 100.
//!
//! A share has moved if its change is both beyond chance and large enough to matter. So few rows raise
//! no false alarm, and neither do very many.

use statrs::distribution::{ContinuousCDF, Normal};

use super::pairs::LEVELS;
use super::{Change, ColumnDrift, Distribution, Histogram, Profile};
use crate::inspection::Names;

/// The chance of any false alarm, among the columns and again among the pairs.
const FALSE_ALARMS: f64 = 0.004;
/// Cohen's h for a small effect: from 50% to 60%, or from 1% to 4%.
const MIN_SIZE: f64 = 0.2;
/// The least effect size within a level of another column, where two changes too small to count
/// might add up.
const MIN_PAIRED_SIZE: f64 = 0.3;
/// The number of a column's commonest categories that are compared one by one.
const MAX_VALUES: usize = 30;

/// Some rows' share of the training rows and of the new ones.
struct Share<T> {
    of: T,
    shares: [f64; 2],
    /// The number of independent rows behind each share.
    rows: [f64; 2],
}

impl<T> Share<T> {
    /// Cohen's h, with Anscombe's correction for few rows.
    fn size(&self) -> f64 {
        let angle = |at: usize| {
            let rows = self.rows[at];
            ((self.shares[at].clamp(0.0, 1.0) * rows + 0.375) / (rows + 0.75)).sqrt().asin()
        };
        // The correction alone would set two equal shares of unequal samples apart.
        let plain = self.shares.map(|share| share.clamp(0.0, 1.0).sqrt().asin());
        2.0 * (angle(1) - angle(0)).abs().min((plain[1] - plain[0]).abs())
    }

    fn z(&self) -> f64 {
        self.size() / self.rows.iter().map(|rows| (rows + 0.5).recip()).sum::<f64>().sqrt()
    }
}

/// The effect size and z-score beyond which a share has moved.
#[derive(Clone, Copy)]
struct Limits {
    size: f64,
    z: f64,
}

impl Limits {
    /// Creates limits with Bonferroni's correction for this many shares.
    fn new(size: f64, shares: usize) -> Self {
        Self { size, z: -Normal::standard().inverse_cdf(FALSE_ALARMS / 2.0 / shares.max(1) as f64) }
    }

    /// The largest share that has moved, or else the one that is least like chance.
    fn judge<T>(
        self,
        name: String,
        shares: &[Share<T>],
        word: impl Fn(&T) -> String,
    ) -> ColumnDrift {
        let shares = || shares.iter().filter(|it| it.rows.iter().all(|&rows| rows > 0.0));
        let moved = shares().filter(|it| it.size() >= self.size && it.z() > self.z);
        let moved = moved.max_by(|a, b| a.size().total_cmp(&b.size()));
        let shown = moved.or_else(|| shares().max_by(|a, b| a.z().total_cmp(&b.z())));
        let change = |it: &Share<T>| Change {
            rows: word(&it.of),
            training: it.shares[0],
            new: it.shares[1],
        };
        ColumnDrift {
            name,
            drifted: moved.is_some(),
            size: shown.map_or(0.0, Share::size),
            change: shown.map(change),
            distribution: Distribution::Values(Vec::new()),
        }
    }
}

#[derive(Clone, Copy)]
enum Rows {
    Missing,
    Under(f64),
    Value(f64),
    /// Rows with a value that no sampled training row has.
    Novel,
}

fn shares_of(both: [&Histogram; 2], is_time: bool) -> Vec<Share<Rows>> {
    let (rows, [old, new]) = (both.map(|it| it.effective_rows), both);
    let of_all = |of, weights: [f64; 2]| Share {
        of,
        shares: [weights[0] / old.total(), weights[1] / new.total()],
        rows,
    };
    let mut found = vec![of_all(Rows::Missing, both.map(|it| it.missing))];
    // New rows are meant to be later.
    if is_time {
        return found;
    }
    if old.shift > 0 {
        let rows = both.map(|it| it.effective_rows * it.present() / it.total());
        let under = |(edge, shares)| Share { of: Rows::Under(edge), shares, rows };
        found.extend(old.cumulative(new).into_iter().map(under));
        return found;
    }
    // By both samples together, since a choice by one would favour its lucky values.
    let weights = |code: f64| both.map(|it| it.weight_of(code));
    let pooled = |code: f64| both.map(|it| it.effective_rows * it.weight_of(code) / it.total());
    let mut codes =
        Vec::from_iter(old.bins.iter().map(|bin| (pooled(bin[0]).iter().sum::<f64>(), bin[0])));
    codes.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.extend(codes.iter().take(MAX_VALUES).map(|it| of_all(Rows::Value(it.1), weights(it.1))));
    // As Good and Turing showed, values that came once tell how many new ones to expect.
    let once = old.bins.iter().filter(|bin| bin[1] < 1.5 * old.total() / old.effective_rows);
    let novel = new.bins.iter().filter(|bin| old.weight_of(bin[0]) == 0.0);
    let novel = of_all(Rows::Novel, [once.map(|it| it[1]).sum(), novel.map(|it| it[1]).sum()]);
    found.extend((novel.shares[1] > novel.shares[0]).then_some(novel));
    found
}

fn value_name(names: &Names, column: usize, code: f64) -> String {
    let values = &names.categories[column - names.numbers.len()].1;
    values.get(code as usize).cloned().unwrap_or_default()
}

/// Returns the drift of each dense column, and then of each column in `bags`, which names the
/// column of each word.
pub(super) fn columns(
    [old, new]: [&Profile; 2],
    is_time: &dyn Fn(usize) -> bool,
    (names, bags): (&Names, &[String]),
) -> Vec<ColumnDrift> {
    let both = |column: usize| [&old.columns[column], &new.columns[column]];
    let all = Vec::from_iter((0..old.columns.len()).map(|at| shares_of(both(at), is_time(at))));
    let limits = Limits::new(MIN_SIZE, all.iter().map(Vec::len).sum::<usize>() + bags.len());
    let of_column = |(column, shares): (usize, &Vec<Share<Rows>>)| {
        let word = |rows: &Rows| match *rows {
            Rows::Missing => "missing".to_owned(),
            Rows::Under(edge) => format!("under {}", names.number(column, edge)),
            Rows::Value(code) => value_name(names, column, code),
            Rows::Novel => "a rare or new value".to_owned(),
        };
        let under = |it: &Share<Rows>| {
            if let Rows::Under(edge) = it.of { Some((edge, it.shares)) } else { None }
        };
        let found = limits.judge(names.column(column).to_owned(), shares, word);
        let is_of_missing = found.change.as_ref().is_some_and(|it| it.rows == word(&Rows::Missing));
        let distribution = match Vec::from_iter(shares.iter().filter_map(under)) {
            curve if !curve.is_empty() && !is_of_missing => Distribution::Cumulative(curve),
            _ => {
                let listed =
                    shares.iter().filter(|it| under(it).is_none() && it.shares != [0.0; 2]);
                Distribution::Values(listed.map(|it| (word(&it.of), it.shares)).collect())
            }
        };
        ColumnDrift { distribution, ..found }
    };
    let of_bag = |name: &String| {
        let words = old.words.bins.iter().zip(bags).filter(|it| it.1 == name);
        let shares = Vec::from_iter(words.map(|(&[term, weight], _)| Share {
            of: names.term(term as usize),
            shares: [weight / old.total, new.words.weight_of(term) / new.total],
            rows: [old, new].map(|it| it.words.effective_rows),
        }));
        let distribution =
            Distribution::Values(shares.iter().map(|it| (it.of.clone(), it.shares)).collect());
        ColumnDrift {
            distribution,
            ..limits.judge(name.clone(), &shares, |word| format!("with {word:?}"))
        }
    };
    let bags = indexmap::IndexSet::<_>::from_iter(bags);
    all.iter().enumerate().map(of_column).chain(bags.into_iter().map(of_bag)).collect()
}

/// The pairs of `steady` columns that now go together in another way.
pub(super) fn pairs(
    both: [&Profile; 2],
    steady: &dyn Fn(usize) -> bool,
    names: &Names,
) -> Vec<ColumnDrift> {
    let plan = &both[0].pairs;
    let limits = Limits::new(MIN_PAIRED_SIZE, plan.weights.len());
    let level = |at: usize, level: usize| {
        let (column, marks) = &plan.columns[at];
        let number = |at: usize| names.number(*column, marks.get(at).copied().unwrap_or(f64::NAN));
        let words = match (*column < names.numbers.len(), level) {
            (true, 0) => format!("under {}", number(0)),
            (true, 1) => format!("from {} to {}", number(0), number(1)),
            (true, 2) => format!("from {} up", number(1)),
            (true, _) => "missing".into(),
            (false, _) => {
                marks.get(level).map_or("other".into(), |&it| value_name(names, *column, it))
            }
        };
        format!("{} {words}", names.column(*column))
    };
    let of_pair = |(at, [a, b]): (usize, [usize; 2])| {
        let columns = [a, b].map(|it| plan.columns[it].0);
        let line = |it: &'_ Profile, first: usize| -> [f64; LEVELS] {
            std::array::from_fn(|second| it.pairs.weights[(at * LEVELS + first) * LEVELS + second])
        };
        let share = |cell: usize| {
            let (first, second) = (cell / LEVELS, cell % LEVELS);
            let within = |it: &Profile| line(it, first).iter().sum::<f64>();
            let rows = |it: &Profile| columns.map(|column| it.columns[column].effective_rows);
            Share {
                of: (first, second),
                shares: both.map(|it| line(it, first)[second] / within(it)),
                rows: both.map(|it| rows(it)[0].min(rows(it)[1]) * within(it) / it.total),
            }
        };
        let name = columns.map(|it| names.column(it)).join(" × ");
        let word = |it: &(usize, usize)| format!("{}, among {}", level(b, it.1), level(a, it.0));
        let shares = Vec::from_iter((0..LEVELS * LEVELS).map(share));
        columns.into_iter().all(steady).then(|| limits.judge(name, &shares, word))
    };
    plan.each().enumerate().filter_map(of_pair).filter(|it| it.drifted).collect()
}
