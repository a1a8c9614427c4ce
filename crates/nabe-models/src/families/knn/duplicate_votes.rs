//! The votes of sets of duplicate rows, summed ahead so that a set costs no more than one row.
//!
//! In leave-one-out, rows in the query's group and later rows may not vote. So the sums are
//! cumulative in time order, and each group has its own sums to subtract.

use std::cmp::Ordering;

use foldhash::HashMap;
use nabe_search::Duplicates;

use crate::data::Examples;

/// The total multiplicity of some rows, and the sum of their targets weighted by multiplicity.
#[derive(Clone, Copy, Default)]
struct Sum {
    multiplicity: f64,
    answer_sum: f64,
}

impl Sum {
    /// Adds the other sum's rows, or subtracts them if `sign` is −1.
    fn plus(self, other: Self, sign: f64) -> Self {
        Self {
            multiplicity: self.multiplicity + sign * other.multiplicity,
            answer_sum: self.answer_sum + sign * other.answer_sum,
        }
    }
}

/// One class's cumulative sums: each time, with the sum of the rows up to and including it.
struct PrefixSums {
    class: usize,
    steps: Vec<(f64, Sum)>,
}

impl PrefixSums {
    fn before(&self, time: f64) -> Sum {
        let earlier = self.steps.partition_point(|step| step.0 < time);
        earlier.checked_sub(1).map_or_else(Sum::default, |last| self.steps[last].1)
    }
}

/// The summed votes of each set of duplicates. A set is named by its first row, and sets of one row
/// are not listed.
#[derive(Default)]
pub(super) struct DuplicateVotes {
    /// The multiplicity of a sample weight of 1.
    weight_scale: f64,
    /// Each row's band of targets within its set, used for a median. Bands are summed as classes
    /// are.
    bands: Vec<u16>,
    by_set: HashMap<u32, Vec<PrefixSums>>,
    by_set_and_group: HashMap<(u32, u32), Vec<PrefixSums>>,
}

impl DuplicateVotes {
    pub fn new(duplicates: &Duplicates, rows: &Examples, weight_scale: f64, median: bool) -> Self {
        /// A median over a larger set of equal rows is placed to within one band.
        const BANDS: usize = 128;
        let has_bands = median && rows.layout.classes == 0;
        let bands = vec![0; if has_bands { rows.rows() } else { 0 }];
        let mut votes = Self { weight_scale, bands, ..Self::default() };
        for set in duplicates.sets() {
            let mut members = Vec::from_iter(duplicates.rows_of(set).map(|row| row as usize));
            if has_bands {
                let key = |row: usize| [rows.targets[row], rows.weight(row)];
                members.sort_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal));
                for (rank, &row) in members.iter().enumerate() {
                    votes.bands[row] = (rank * BANDS / members.len()) as u16;
                }
            }
            votes.by_set.insert(set, votes.prefix_sums(&mut members, rows));
            let Some(groups) = &rows.groups else { continue };
            members.sort_by_key(|&row| groups[row]);
            for same_group in members.chunk_by_mut(|&a, &b| groups[a] == groups[b]) {
                let sums = votes.prefix_sums(same_group, rows);
                votes.by_set_and_group.insert((set, groups[same_group[0]]), sums);
            }
        }
        votes
    }

    fn stratum(&self, row: usize, rows: &Examples) -> usize {
        self.bands.get(row).map_or_else(|| rows.stratum(row), |&band| band.into())
    }

    fn sum_of(&self, row: usize, rows: &Examples) -> Sum {
        let multiplicity = rows.weight(row) * self.weight_scale;
        Sum { multiplicity, answer_sum: rows.targets[row] * multiplicity }
    }

    fn prefix_sums(&self, members: &mut [usize], rows: &Examples) -> Vec<PrefixSums> {
        let time = |row: usize| rows.order.as_ref().map_or(0.0, |order| order[row]);
        members.sort_by(|&a, &b| {
            self.stratum(a, rows).cmp(&self.stratum(b, rows)).then(time(a).total_cmp(&time(b)))
        });
        let of_class = |members: &[usize]| {
            let mut sum = Sum::default();
            let step = |same_time: &[usize]| {
                sum = same_time.iter().fold(sum, |sum, &row| sum.plus(self.sum_of(row, rows), 1.0));
                (time(same_time[0]), sum)
            };
            let steps = members.chunk_by(|&a, &b| time(a) == time(b)).map(step).collect();
            PrefixSums { class: self.stratum(members[0], rows), steps }
        };
        let classes = members.chunk_by(|&a, &b| self.stratum(a, rows) == self.stratum(b, rows));
        classes.map(of_class).collect()
    }

    /// Returns a target and its multiplicity for each class in a set, or `None` if the set is a
    /// single row. Excludes the group of `left_out`, rows that are not earlier than it, and the
    /// rows in `excluded`.
    pub fn of<'a>(
        &'a self,
        set: u32,
        rows: &'a Examples,
        left_out: Option<usize>,
        excluded: &'a [usize],
    ) -> Option<impl Iterator<Item = (f64, f64)> + 'a> {
        /// A remainder below this fraction of the sum is rounding error.
        const ROUNDING: f64 = 1e-12;
        let classes = self.by_set.get(&set)?;
        let now =
            left_out.zip(rows.order.as_ref()).map_or(f64::INFINITY, |(query, all)| all[query]);
        let group = left_out.zip(rows.groups.as_ref()).map(|(query, groups)| groups[query]);
        let own_group = group.and_then(|group| self.by_set_and_group.get(&(set, group)));
        Some(classes.iter().filter_map(move |prefix_sums| {
            let all = prefix_sums.before(now);
            let in_group = own_group.and_then(|sums| {
                let at = sums.binary_search_by_key(&prefix_sums.class, |it| it.class).ok()?;
                Some(sums[at].before(now))
            });
            let named =
                excluded.iter().filter(|&&row| self.stratum(row, rows) == prefix_sums.class);
            let others = all.plus(in_group.unwrap_or_default(), -1.0);
            let remaining = named.fold(others, |sum, &row| sum.plus(self.sum_of(row, rows), -1.0));
            let answer = match rows.layout.classes {
                0 => remaining.answer_sum / remaining.multiplicity,
                _ => prefix_sums.class as f64,
            };
            (remaining.multiplicity > ROUNDING * all.multiplicity)
                .then_some((answer, remaining.multiplicity))
        }))
    }
}
