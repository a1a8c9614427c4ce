//! The answer to one query, before sets of duplicates are expanded into rows.

use std::borrow::Cow;

use crate::Hit;
use crate::duplicates::Duplicates;

/// The answer to one query. Every row within reach is either in `same_rare_value`, or else in a set
/// that `hits` names.
#[derive(Clone, Copy)]
pub struct SearchResult<'a> {
    /// Sets of duplicates, each under its first row, by distance and then by row. A row with no
    /// duplicate is a set of one.
    pub hits: &'a [Hit],
    /// Rows that share a rare category value with the query, and so are nearer than their sets.
    /// They ascend by set and then by row, and are listed whether or not they are allowed.
    pub same_rare_value: &'a [Hit],
    pub(crate) duplicates: &'a Duplicates,
}

impl<'a> SearchResult<'a> {
    /// The hits of `same_rare_value` that belong to the set with this first row.
    pub fn same_rare_value_in(&self, set: u32) -> &'a [Hit] {
        let set_of = |hit: &Hit| self.duplicates.set_of(hit.row);
        let start = self.same_rare_value.partition_point(|hit| set_of(hit) < set);
        let count = self.same_rare_value[start..].partition_point(|hit| set_of(hit) == set);
        &self.same_rare_value[start..][..count]
    }

    /// The number of rows.
    #[inline]
    pub fn count(&self) -> usize {
        let others =
            |hit: &Hit| self.duplicates.size_of(hit.row) - self.same_rare_value_in(hit.row).len();
        self.same_rare_value.len() + self.hits.iter().map(others).sum::<usize>()
    }

    /// The first `most` rows, by distance and then by row.
    #[inline]
    pub fn rows(&self, most: usize) -> Cow<'a, [Hit]> {
        if self.duplicates.is_empty() && self.same_rare_value.is_empty() {
            return self.hits[..most.min(self.hits.len())].into();
        }
        let mut all = self.same_rare_value.to_vec();
        for &hit in self.hits {
            let nearer = self.same_rare_value_in(hit.row);
            let is_listed = |row: &u32| nearer.binary_search_by_key(row, |hit| hit.row).is_ok();
            let rows = self.duplicates.rows_of(hit.row).filter(|row| !is_listed(row));
            all.extend(rows.take(most).map(|row| Hit { row, ..hit }));
        }
        all.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(a.row.cmp(&b.row)));
        all.truncate(most);
        all.into()
    }
}
