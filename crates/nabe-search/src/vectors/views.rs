//! The rows that pass a search's filter and its list of ids, kept for the next such search.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use nabe_core::Result;
use nabe_kernels::ForkSafeOnce;

use super::{Filter, IdColumn, IdList, Ids, Segment, State};
use crate::approximate::{Ivf, RowSet, Subset};

/// The restrictions that are kept. Each takes two bits for a row, and perhaps some megabytes of codes,
/// and is compared in turn.
const MAX_KEPT: usize = 64;
/// The cached restrictions' lists of ids may together be this many times as long as the index.
const MAX_LISTED_RATIO: usize = 4;

/// The rows of one segment that pass, whether or not they are removed.
pub(super) struct View {
    pub rows: RowSet,
    /// The rows as a scan needs them, made when a search at a stated recall first needs it.
    pub subset: ForkSafeOnce<Subset>,
    /// Codes of only these rows, if they are few and often searched.
    pub narrowed: ForkSafeOnce<Option<Ivf>>,
    /// The queries that have measured each of the rows.
    pub queries: AtomicUsize,
}

pub(super) struct Restriction {
    among: Option<Ids>,
    /// The ids without repeats, for looking up the few ids of a small segment.
    sorted: ForkSafeOnce<IdColumn>,
    filter: Option<Filter>,
    /// One more than the [`State::removals`] at which the ids were last all in the index.
    checked: AtomicU64,
    views: ArcSwap<Vec<(Weak<Segment>, Arc<View>)>>,
}

/// A cache of restrictions, newest first. Threads may overwrite each other's entries, which only
/// costs their making again.
#[derive(Default)]
pub(super) struct Restrictions(ArcSwap<Vec<Arc<Restriction>>>);

impl Restrictions {
    /// A view for each part. It fails on an id or a field that the index does not have.
    pub fn views(
        &self,
        state: &State,
        among: Option<&IdList>,
        filter: Option<&Filter>,
    ) -> Result<Vec<Arc<View>>> {
        let has_ids = |kept: &Restriction| match (&kept.among, among) {
            (Some(Ids::Integers(own)), Some(IdList::Integers(ids))) => own == ids,
            (Some(Ids::Strings(own)), Some(IdList::Strings(ids))) => own == ids,
            (own, ids) => own.is_none() && ids.is_none(),
        };
        let all = self.0.load();
        if let Some(kept) = all.iter().find(|kept| kept.filter.as_ref() == filter && has_ids(kept))
        {
            return kept.views(state, among);
        }
        let new = Arc::new(Restriction {
            among: among.map(|ids| Ids::of(ids.are_strings(), ids.iter())),
            sorted: ForkSafeOnce::default(),
            filter: filter.cloned(),
            checked: 0.into(),
            views: ArcSwap::default(),
        });
        let (views, mut listed) = (new.views(state, among)?, 0);
        let fits = |kept: &&Arc<Restriction>| {
            listed += kept.among.as_ref().map_or(0, Ids::len);
            listed <= MAX_LISTED_RATIO * state.len()
        };
        self.0.store(Arc::new(
            [&new].into_iter().chain(&**all).take(MAX_KEPT).take_while(fits).cloned().collect(),
        ));
        Ok(views)
    }
}

impl Restriction {
    fn views(&self, state: &State, among: Option<&IdList>) -> Result<Vec<Arc<View>>> {
        if let Some(ids) = among.filter(|_| self.checked.load(Relaxed) != state.removals + 1) {
            state.find_all(ids)?;
            self.checked.store(state.removals + 1, Relaxed);
        }
        let (known, mut is_new) = (self.views.load(), false);
        let mut views = Vec::with_capacity(state.parts.len());
        for part in &state.parts {
            match known.iter().find(|it| it.0.as_ptr() == Arc::as_ptr(&part.segment)) {
                Some(kept) => views.push(kept.1.clone()),
                None => {
                    (views.push(self.view(state, &part.segment, among)?.into()), is_new = true).0
                }
            }
        }
        if is_new {
            let segments = state.parts.iter().map(|part| Arc::downgrade(&part.segment));
            self.views.store(Arc::new(segments.zip(views.iter().cloned()).collect()));
        }
        Ok(views)
    }

    fn view(&self, state: &State, segment: &Segment, among: Option<&IdList>) -> Result<View> {
        let rows = segment.ids.len();
        let mut words = self
            .filter
            .as_ref()
            .map(|it| it.rows(&state.fields, &segment.fields, rows))
            .transpose()?;
        if let Some(ids) = among {
            let mut listed = vec![0_u64; rows.div_ceil(64)];
            let mark = |row: u32| listed[row as usize / 64] |= 1 << (row % 64);
            if 16 * rows < ids.len() {
                let distinct =
                    || IdColumn::new(std::collections::BTreeSet::from_iter(ids.iter()).into_iter());
                let sorted = self.sorted.get_or_init(distinct);
                (0..rows as u32)
                    .filter(|&row| sorted.find(segment.ids.get(row)).is_some())
                    .for_each(mark);
            } else {
                ids.iter().filter_map(|id| segment.ids.find(id)).for_each(mark);
            }
            listed
                .iter_mut()
                .zip(words.iter().flatten())
                .for_each(|(listed, word)| *listed &= word);
            words = Some(listed);
        }
        Ok(View {
            rows: RowSet::from_words(words.unwrap_or_default()),
            subset: ForkSafeOnce::default(),
            narrowed: ForkSafeOnce::default(),
            queries: 0.into(),
        })
    }
}
