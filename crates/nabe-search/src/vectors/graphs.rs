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
    pub(super) fn without_graphs(&self) -> impl Iterator<Item = &Arc<Segment>> {
        let lacks = |ivf: &Ivf| ivf.graph.get().is_none() && Graph::may_pay(ivf, self.recall);
        self.parts.iter().map(|it| &it.segment).filter(move |it| it.ivf.as_ref().is_some_and(lacks))
    }

    /// Whether any segment has a graph that answers single queries.
    pub fn has_graph(&self) -> bool {
        let mut graphs = self.parts.iter().filter_map(|it| it.segment.ivf.as_ref()?.graph.get());
        graphs.any(|graph| graph.level.is_some())
    }

    /// Starts on each graph that single queries have come to want.
    pub(super) fn build_graphs_behind(&self) {
        let is_wanted = |ivf: &Ivf| ivf.claim_graph(self.recall);
        let segments = self.parts.iter().map(|part| &part.segment);
        for segment in segments.filter(|it| it.ivf.as_ref().is_some_and(is_wanted)) {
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
        state.without_graphs().try_for_each(|segment| {
            let build =
                || self.guarded(|| segment.build_graph(&state.space, state.recall, progress));
            on_new_threads(rayon::current_num_threads(), build)
        })
    }
}
