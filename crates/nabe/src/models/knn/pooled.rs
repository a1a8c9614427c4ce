//! The votes of sets of duplicate rows, summed ahead so that a set costs no more than one row.
//!
//! A row that is left out may not hear from its own group or from later rows. So the sums are
//! running ones, in order of time, and each group has its own to subtract.

use std::ops::{Add, Sub};

use foldhash::HashMap;

use crate::data::Examples;
use crate::search::Duplicates;

/// The places that some rows fill, and the sum of their answers times those places.
#[derive(Clone, Copy, Default)]
struct Sum {
    multiplicity: f64,
    amount: f64,
}

impl Add for Sum {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            multiplicity: self.multiplicity + other.multiplicity,
            amount: self.amount + other.amount,
        }
    }
}

impl Sub for Sum {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self {
            multiplicity: self.multiplicity - other.multiplicity,
            amount: self.amount - other.amount,
        }
    }
}

/// For one class, each moment with the sum of the rows up to and including it.
struct Running {
    class: usize,
    steps: Vec<(f64, Sum)>,
}

impl Running {
    fn before(&self, moment: f64) -> Sum {
        let earlier = self.steps.partition_point(|step| step.0 < moment);
        earlier.checked_sub(1).map_or_else(Sum::default, |last| self.steps[last].1)
    }
}

/// Sets are named by their first rows. Those of one row are not listed.
#[derive(Default)]
pub(super) struct PooledVotes {
    /// The places that a weight of 1 fills.
    unit: f64,
    by_set: HashMap<u32, Vec<Running>>,
    by_set_and_group: HashMap<(u32, u32), Vec<Running>>,
}

impl PooledVotes {
    pub fn new(duplicates: &Duplicates, rows: &Examples, unit: f64) -> Self {
        let mut votes = Self { unit, ..Self::default() };
        for set in duplicates.sets() {
            let mut members = Vec::from_iter(duplicates.rows_of(set).map(|row| row as usize));
            votes.by_set.insert(set, votes.running(&mut members, rows));
            let Some(groups) = &rows.groups else { continue };
            members.sort_by_key(|&row| groups[row]);
            for alike in members.chunk_by_mut(|&a, &b| groups[a] == groups[b]) {
                votes.by_set_and_group.insert((set, groups[alike[0]]), votes.running(alike, rows));
            }
        }
        votes
    }

    fn sum_of(&self, row: usize, rows: &Examples) -> Sum {
        let multiplicity = rows.weight(row) * self.unit;
        Sum { multiplicity, amount: rows.answers[row] * multiplicity }
    }

    fn running(&self, members: &mut [usize], rows: &Examples) -> Vec<Running> {
        let moment = |row: usize| rows.order.as_ref().map_or(0.0, |order| order[row]);
        members.sort_by(|&a, &b| {
            rows.stratum(a).cmp(&rows.stratum(b)).then(moment(a).total_cmp(&moment(b)))
        });
        let of_class = |members: &[usize]| {
            let mut sum = Sum::default();
            let step = |at_once: &[usize]| {
                sum = at_once.iter().fold(sum, |sum, &row| sum + self.sum_of(row, rows));
                (moment(at_once[0]), sum)
            };
            let steps = members.chunk_by(|&a, &b| moment(a) == moment(b)).map(step).collect();
            Running { class: rows.stratum(members[0]), steps }
        };
        members.chunk_by(|&a, &b| rows.stratum(a) == rows.stratum(b)).map(of_class).collect()
    }

    /// An answer and its mass for each class in a set, or nothing if the set is a single row.
    /// The group and the future of `left_out` do not count, and neither do the rows of `without`.
    pub fn of<'a>(
        &'a self,
        set: u32,
        rows: &'a Examples,
        left_out: Option<usize>,
        without: &'a [usize],
    ) -> Option<impl Iterator<Item = (f64, f64)> + 'a> {
        /// What is left of a sum after subtraction is rounding, if it is under this share.
        const ROUNDING: f64 = 1e-12;
        let classes = self.by_set.get(&set)?;
        let now = left_out.zip(rows.order.as_ref()).map_or(f64::INFINITY, |(own, all)| all[own]);
        let group = left_out.zip(rows.groups.as_ref()).map(|(own, groups)| groups[own]);
        let own_group = group.and_then(|group| self.by_set_and_group.get(&(set, group)));
        Some(classes.iter().filter_map(move |running| {
            let all = running.before(now);
            let in_group = own_group.and_then(|own| {
                Some(own[own.binary_search_by_key(&running.class, |it| it.class).ok()?].before(now))
            });
            let named = without.iter().filter(|&&row| rows.stratum(row) == running.class);
            let left = named
                .fold(all - in_group.unwrap_or_default(), |sum, &row| sum - self.sum_of(row, rows));
            let answer = match rows.layout.classes {
                0 => left.amount / left.multiplicity,
                _ => running.class as f64,
            };
            (left.multiplicity > ROUNDING * all.multiplicity).then_some((answer, left.multiplicity))
        }))
    }
}
