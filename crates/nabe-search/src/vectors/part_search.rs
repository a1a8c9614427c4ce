//! The search of one part: by its lists, by the codes of a filter's own rows, or row by row.

use std::sync::atomic::Ordering::Relaxed;

use nabe_core::Result;
use rayon::prelude::*;

use super::views::View;
use super::{Elements, Part, bits};
use crate::Hit;
use crate::approximate::{Corpus, Ivf, Subset, Task};

/// Measuring a row costs about as much as scanning the long codes of this many.
const MEASURE_COST: usize = 16;
/// Measuring this few rows is quicker than coding a query.
const FEW_ROWS: usize = 32;
/// A filter's rows are searched exactly if their codes take no more than the first of these. They then
/// come from the L2 cache, in less time than it takes to find them among the lists. The second bounds
/// the memory of a filter's own codes.
const NARROW_BYTES: [f32; 2] = [1.05e6, 4.2e6];
/// Between those, the limit is this many times the bytes that a query scans without a filter. With a
/// tenth of the word vectors kept, the lists took twice as long as an exact search.
const NARROW_RATIO: f32 = 3.0;
/// A scan's cost for a row besides its codes, as an equivalent number of bytes of codes.
const ROW_BYTES: usize = 96;
/// Coding a row costs about as much as measuring it for this many queries.
const NARROW_COST: usize = 3;

impl View {
    /// The cost of scanning all its rows, in bytes of codes.
    fn bytes(&self, ivf: &Ivf) -> f32 {
        (self.rows.len() * (ivf.stride() + ROW_BYTES)) as f32
    }

    /// Codes of only its rows, once they are worth making. The task's queries count towards that.
    fn own_codes(&self, ivf: &Ivf, task: Task) -> Option<&Ivf> {
        let most = (NARROW_RATIO * ivf.scanned_bytes()).clamp(NARROW_BYTES[0], NARROW_BYTES[1]);
        let batch = task.queries.rows();
        let pays = self.rows.len() > FEW_ROWS
            && self.bytes(ivf) <= most
            && self.queries.fetch_add(batch, Relaxed) + batch > NARROW_COST;
        let narrow = || ivf.narrowed(task.corpus, &Vec::from_iter(self.rows.iter())).ok();
        pays.then(|| self.narrowed.get_or_init(narrow).as_ref())?
    }
}

impl Part {
    /// Searches this part. `bits` has the queries of a Hamming index.
    pub(super) fn search(
        &self,
        task: Task,
        bits: Option<&Elements>,
        view: Option<&View>,
    ) -> Result<Vec<Vec<Hit>>> {
        let view = view.filter(|it| it.rows.len() < self.rows());
        let allows =
            |row: u32| !self.removed.contains(row) && view.is_none_or(|it| it.rows.contains(row));
        let filter = |_: usize, row: u32| allows(row);
        let filtered = Task { filter: Some(&filter), ..task };
        if let Some(Elements::U8(bits)) = bits {
            let (vectors, width) = (&self.segment.vectors, self.segment.vectors.width());
            return each_query(task, |query| {
                let reach = task.reach.get(query).copied().unwrap_or(f64::INFINITY);
                bits::nearest(vectors, &bits[query * width..][..width], (task.k, reach), allows)
            });
        }
        let passing = |view: &View| Vec::from_iter(view.rows.iter().filter(|&row| allows(row)));
        let rows = match (&self.segment.ivf, view) {
            (Some(ivf), None) => {
                return ivf.search(if self.removed.len() > 0 { filtered } else { task });
            }
            (Some(ivf), Some(view)) => {
                if let Some(narrowed) = view.own_codes(ivf, task) {
                    return narrowed.search(filtered);
                }
                let is_approximate = ivf.is_approximate(task.recall, task.k);
                if view.bytes(ivf) > NARROW_BYTES[0]
                    && (is_approximate || view.rows.len() > self.rows() / MEASURE_COST)
                {
                    let subset = is_approximate
                        .then(|| view.subset.get_or_init(|| Subset::new(ivf, &view.rows)));
                    return ivf.search(Task { subset, ..filtered });
                }
                passing(view)
            }
            (None, Some(view)) => passing(view),
            (None, None) => Vec::from_iter(self.live_rows()),
        };
        each_query(task, |query| {
            let (Corpus { source, space }, mut hits) = (task.corpus, Vec::new());
            for rows in rows.chunks(task.k.max(256)) {
                space.measure((task.queries, query), source, rows, &mut hits);
                task.keep_nearest(query, &mut hits);
            }
            hits
        })
    }
}

fn each_query(task: Task, search: impl Fn(usize) -> Vec<Hit> + Sync) -> Result<Vec<Vec<Hit>>> {
    let answer = |query: usize| {
        let mut hits = search(query);
        hits.shrink_to_fit();
        task.progress.check().map(|()| hits)
    };
    match task.queries.rows() {
        1 => Ok(vec![answer(0)?]),
        count => (0..count).into_par_iter().map(answer).collect(),
    }
}
