//! Deciding when a graph is built, so that a job done in batches does not pay for one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use nabe_core::monitor::Monitor;
use nabe_core::parallel::on_new_threads;
use nabe_core::{Error, Result};
use nabe_kernels::ForkSafeOnce;

use super::{Graph, may_walk};
use crate::Hit;
use crate::approximate::{Corpus, Ivf, Task};

/// A graph is worth its memory only if a walk takes less than this share of the lists' time.
const MAX_COST: f32 = 0.85;
/// A walk also visits the rows that a filter refuses. With a third kept, the lists are as quick.
const MIN_KEPT: f32 = 0.45;

/// An inverted file's graph, once it is built.
#[derive(Clone, Debug, Default)]
pub struct LazyGraph {
    graph: ForkSafeOnce<Graph>,
    demand: Arc<Demand>,
}

#[derive(Debug, Default)]
struct Demand {
    /// The single queries that a graph might have answered.
    queries: AtomicUsize,
    /// The id of the process that has claimed the building, or 0. A forked child claims it anew.
    builder: AtomicU32,
}

impl LazyGraph {
    pub fn get(&self) -> Option<&Graph> {
        self.graph.get()
    }

    pub fn set(&self, graph: Graph) {
        self.graph.get_or_init(|| graph);
    }

    /// Searches as [`Graph::search`] does. While there is no graph, the query counts towards one.
    pub(in crate::approximate) fn search(&self, ivf: &Ivf, task: Task) -> Option<Vec<Hit>> {
        if !may_walk(task.recall, task.k) || task.subset.is_some_and(|it| it.share < MIN_KEPT) {
            return None;
        }
        if self.get().is_none() {
            self.demand.queries.fetch_add(1, Relaxed);
        }
        self.get()?.search(ivf, task)
    }
}

impl Ivf {
    pub fn build_graph(&self, corpus: Corpus, recall: f64, progress: &dyn Monitor) -> Result<()> {
        Graph::new(self, corpus, (recall, MAX_COST), progress).map(|graph| self.graph.set(graph))
    }

    /// Returns true to one caller, once as many single queries as there are rows have gone without a
    /// graph. They have then taken about as long as building will, and rows that keep changing get none.
    pub fn claim_graph(&self, recall: f64) -> bool {
        let Demand { queries, builder } = &*self.graph.demand;
        self.graph.get().is_none()
            && queries.load(Relaxed) > self.rows.len()
            && Graph::may_pay(self, recall)
            && builder.swap(std::process::id(), Relaxed) != std::process::id()
    }
}

/// A monitor that stops a job once nothing else holds what it is for.
struct WhileShared<T>(Arc<T>);

impl<T: Send + Sync> Monitor for WhileShared<T> {
    fn check(&self) -> Result<()> {
        if Arc::strong_count(&self.0) > 1 { Ok(()) } else { Err(Error::Cancelled) }
    }
}

/// Builds a graph for `owner` on one new thread. If that fails, the lists go on answering.
pub fn build_behind<T: Send + Sync + 'static>(
    owner: &Arc<T>,
    build: impl FnOnce(&T, &dyn Monitor) -> Result<()> + Send + 'static,
) {
    let owner = WhileShared(owner.clone());
    let job = move || on_new_threads(1, || build(&owner.0, &owner));
    drop(std::thread::Builder::new().name("nabe-graph".into()).spawn(job));
}
