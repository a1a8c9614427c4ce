//! The ids of vectors, which are all integers or all strings.

use std::fmt;

use nabe_core::table::StringBuffer;
use nabe_kernels::Buffer;

/// A type that an [`Index`](nabe::Index) takes as ids: `i64`, `&str` or `String`.
pub trait Id: Sized {
    #[doc(hidden)]
    fn list(ids: &[Self]) -> IdList<'_>;
}

impl Id for i64 {
    fn list(ids: &[Self]) -> IdList<'_> {
        IdList::Integers(ids)
    }
}

impl Id for &str {
    fn list(ids: &[Self]) -> IdList<'_> {
        IdList::Strings(ids.to_vec())
    }
}

impl Id for String {
    fn list(ids: &[Self]) -> IdList<'_> {
        IdList::Strings(ids.iter().map(String::as_str).collect())
    }
}

/// Ids that an index gives back.
#[derive(Clone, Debug, PartialEq)]
pub enum Ids {
    /// The ids of an index with integer ids, or with none yet.
    Integers(Vec<i64>),
    /// The ids of an index with string ids.
    Strings(Vec<String>),
}

/// Ids that a caller gives.
#[derive(Clone, Debug)]
pub enum IdList<'a> {
    Integers(&'a [i64]),
    Strings(Vec<&'a str>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IdRef<'a> {
    Integer(i64),
    String(&'a str),
}

impl fmt::Display for IdRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(id) => write!(f, "{id}"),
            Self::String(id) => write!(f, "{id:?}"),
        }
    }
}

impl<'a> IdList<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Integers(ids) => ids.len(),
            Self::Strings(ids) => ids.len(),
        }
    }

    pub(super) fn are_strings(&self) -> bool {
        matches!(self, Self::Strings(_))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = IdRef<'a>> {
        (0..self.len()).map(|at| match self {
            Self::Integers(ids) => IdRef::Integer(ids[at]),
            Self::Strings(ids) => IdRef::String(ids[at]),
        })
    }
}

impl Ids {
    /// Collects string ids or integer ids. Any id of the other kind is left out.
    pub(super) fn of<'a>(are_strings: bool, ids: impl Iterator<Item = IdRef<'a>>) -> Self {
        let mut all = if are_strings {
            Self::Strings(Vec::new())
        } else {
            Self::Integers(Vec::with_capacity(ids.size_hint().0))
        };
        for id in ids {
            match (&mut all, id) {
                (Self::Integers(all), IdRef::Integer(id)) => all.push(id),
                (Self::Strings(all), IdRef::String(id)) => all.push(id.into()),
                _ => {}
            }
        }
        all
    }

    /// The number of ids.
    pub fn len(&self) -> usize {
        match self {
            Self::Integers(ids) => ids.len(),
            Self::Strings(ids) => ids.len(),
        }
    }

    #[doc(hidden)]
    pub fn list(&self) -> IdList<'_> {
        match self {
            Self::Integers(ids) => Id::list(ids),
            Self::Strings(ids) => Id::list(ids),
        }
    }
}

/// Each row's id. One of the two lists is empty.
#[derive(Clone, Default)]
pub struct IdColumn {
    pub integers: Buffer<i64>,
    pub strings: StringBuffer,
    /// The rows by ascending id, unless they are in that order already.
    pub order: Buffer<u32>,
}

impl IdColumn {
    pub fn new<'a>(ids: impl Iterator<Item = IdRef<'a>>) -> Self {
        let (mut integers, mut strings) = (Vec::new(), Vec::new());
        ids.for_each(|id| match id {
            IdRef::Integer(id) => integers.push(id),
            IdRef::String(id) => strings.push(id),
        });
        fn order<T: Ord>(ids: &[T]) -> Vec<u32> {
            let mut order = Vec::from_iter(
                0..if ids.is_sorted_by(|a, b| a < b) { 0 } else { ids.len() as u32 },
            );
            order.sort_by_key(|&row| &ids[row as usize]);
            order
        }
        let order = [order(&integers), order(&strings)].concat().into();
        Self { integers: integers.into(), strings: strings.into_iter().collect(), order }
    }

    pub fn len(&self) -> usize {
        self.integers.len() + self.strings.len()
    }

    pub fn get(&self, row: u32) -> IdRef<'_> {
        match self.integers.is_empty() {
            true => IdRef::String(self.strings.get(row as usize).unwrap_or_default()),
            false => {
                let id = |row: usize| self.integers.part(row..row + 1)[0];
                // Ids that count up need no trip to memory.
                let last = self.integers.len() - 1;
                let counts = self.order.is_empty() && id(last).abs_diff(id(0)) == last as u64;
                IdRef::Integer(if counts {
                    id(0).wrapping_add(row.into())
                } else {
                    id(row as usize)
                })
            }
        }
    }

    /// The row with the id of this rank. A damaged file may name any, so it is kept in range.
    fn ranked(&self, rank: usize) -> u32 {
        let row =
            if self.order.is_empty() { rank as u32 } else { self.order.part(rank..rank + 1)[0] };
        row.min(self.len() as u32 - 1)
    }

    pub fn find(&self, id: IdRef) -> Option<u32> {
        let (mut low, mut high) = (0, self.len().checked_sub(1)?);
        // Distinct integers lie no closer than their ranks, so a run of them is found at once.
        if let (IdRef::Integer(id), IdRef::Integer(first), IdRef::Integer(last)) =
            (id, self.get(self.ranked(low)), self.get(self.ranked(high)))
        {
            let ranks = |gap: u64| usize::try_from(gap).unwrap_or(usize::MAX).min(high);
            (first..=last).contains(&id).then_some(())?;
            (low, high) = (high - ranks(last.abs_diff(id)), ranks(id.abs_diff(first)));
        }
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if self.get(self.ranked(middle)) < id { (middle + 1, high) } else { (low, middle) };
        }
        Some(self.ranked(low)).filter(|&row| self.get(row) == id)
    }

    /// An id that two rows have.
    pub fn repeated(&self) -> Option<IdRef<'_>> {
        let id = |rank| self.get(self.ranked(rank));
        (1..self.len()).find(|&rank| id(rank - 1) == id(rank)).map(id)
    }

    pub fn is_valid(&self, are_strings: bool) -> bool {
        let unused = if are_strings { self.integers.len() } else { self.strings.len() };
        unused == 0 && [0, self.len()].contains(&self.order.len())
    }
}
