//! A count for each term, in memory proportional to the terms that occur and not to the largest
//! index.

use super::Renumbering;
use crate::deferred::Deferred;

/// A count for each term, stored sparsely. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct TermCounts {
    width: usize,
    /// The (term, count) pairs, by ascending term, without zeros.
    entries: Deferred<Vec<(u32, f64)>>,
}

/// Whether an array over all the terms costs little more than a list of these many entries.
pub fn is_dense(width: usize, entries: usize) -> bool {
    width <= 4096 + 4 * entries
}

impl TermCounts {
    pub fn zeros(width: usize) -> Self {
        Self::new(width, Deferred::default())
    }

    pub fn new(width: usize, entries: Deferred<Vec<(u32, f64)>>) -> Self {
        Self { width, entries }
    }

    /// Adds up about `size` amounts, each for a term below `width`.
    pub fn sum(width: usize, size: usize, amounts: impl Iterator<Item = (u32, f64)>) -> Self {
        if is_dense(width, 4 * size) {
            let mut counts = vec![0.0; width];
            amounts.for_each(|(term, amount)| counts[term as usize] += amount);
            return Self::of_entries(width, (0..).zip(counts));
        }
        let mut amounts: Vec<_> = amounts.collect();
        amounts.sort_by_key(|amount| amount.0);
        let total = |run: &[(u32, f64)]| (run[0].0, run.iter().map(|amount| amount.1).sum());
        Self::of_entries(width, amounts.chunk_by(|a, b| a.0 == b.0).map(total))
    }

    pub fn of_entries(width: usize, ascending: impl Iterator<Item = (u32, f64)>) -> Self {
        Self::new(width, Vec::from_iter(ascending.filter(|entry| entry.1 != 0.0)).into())
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The terms whose count is not zero, ascending.
    pub fn entries(&self) -> &[(u32, f64)] {
        &self.entries
    }

    /// The count of every term in turn.
    pub fn dense(&self) -> impl Iterator<Item = f64> + '_ {
        let mut entries = self.entries.iter().peekable();
        (0..self.width).map(move |term| {
            entries.next_if(|entry| entry.0 as usize == term).map_or(0.0, |entry| entry.1)
        })
    }

    /// Replaces the count of each of the other's terms by `combine(existing count, other count)`.
    pub fn merge<E>(
        &mut self,
        other: &Self,
        combine: impl Fn(f64, f64) -> Result<f64, E>,
    ) -> Result<(), E> {
        if other.entries.is_empty() {
            return Ok(());
        }
        let mut merged = Vec::with_capacity(self.entries.len() + other.entries.len());
        let mut existing = self.entries.iter().copied().peekable();
        for &(term, amount) in other.entries.iter() {
            merged.extend(std::iter::from_fn(|| existing.next_if(|entry| entry.0 < term)));
            let before = existing.next_if(|entry| entry.0 == term).map_or(0.0, |entry| entry.1);
            merged.extend(Some((term, combine(before, amount)?)).filter(|entry| entry.1 != 0.0));
        }
        merged.extend(existing);
        self.entries = merged.into();
        Ok(())
    }

    pub fn renumbered(&self, renumbering: &Renumbering, width: usize) -> Self {
        if renumbering.keeps_terms() {
            return Self { width, ..self.clone() };
        }
        let moved = self.entries.iter().map(|&(term, count)| (renumbering.term(term), count));
        Self::sum(width, self.entries.len(), moved)
    }
}
