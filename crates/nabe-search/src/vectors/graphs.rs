//! Building the segments' graphs. A graph changes no snapshot, so merges go on meanwhile.

use std::sync::Arc;

use nabe_core::Result;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::parallel::on_new_threads;

use super::{Segment, Shared, State};
use crate::approximate::{Corpus, Graph, Ivf, Space, build_behind};

impl Segment {
    fn build_graph(&self, space: &Space, recall: f64, progress: &dyn Monitor) -> Result<()> {
        let corpus = Corpus { source: &self.vectors, space };
        self.ivf.iter().try_for_each(|ivf| ivf.build_graph(corpus, recall, progress))
    }
}

impl State {
    /// The segments whose single queries might gain from a graph, which none has been built for.
    pub(super) fn without_graphs(&self) -> impl Iterator<Item = (&Arc<Segment>, &Ivf)> {
        let indexed =
            self.parts.iter().filter_map(|it| Some((&it.segment, it.segment.ivf.as_ref()?)));
        indexed.filter(|(_, ivf)| ivf.graph.get().is_none() && Graph::may_pay(ivf, self.recall))
    }

    /// Starts on each graph that single queries have come to want.
    pub(super) fn build_graphs_behind(&self) {
        for (segment, _) in self.without_graphs().filter(|(_, ivf)| ivf.claim_graph()) {
            let (space, recall) = (self.space.clone(), self.recall);
            build_behind(segment, move |segment, progress| {
                segment.build_graph(&space, recall, progress)
            });
        }
    }
}

impl Shared {
    /// Builds every graph that is missing, on as many threads as the current pool has.
    pub(super) fn build_graphs(&self, progress: &dyn Monitor) -> Result<()> {
        let (state, progress) = (self.state.load_full(), &CancelOnly(progress));
        state.without_graphs().try_for_each(|(segment, _)| {
            let build =
                || self.guarded(|| segment.build_graph(&state.space, state.recall, progress));
            on_new_threads(rayon::current_num_threads(), build)
        })
    }
}
