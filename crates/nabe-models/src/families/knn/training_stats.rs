//! Statistics of all training rows that the distance and the vote depend on. They merge over
//! shards.

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::{Layout, Renumbering};
use nabe_core::stats::{ColumnStats, Moments};
use nabe_core::{Result, memory};
use nabe_search::distance::Input;

use crate::data::Examples;
use crate::families::knn::{KnnSpec, Scale};

#[derive(Clone, Debug)]
pub struct TrainingStats {
    /// The column statistics, or `None` if nothing is scaled and no training cell is missing.
    pub column_stats: Option<ColumnStats>,
    /// Each class's moments, if the distance needs a covariance.
    pub moments: Vec<Moments>,
    /// Whether any row has each value of each categorical column.
    pub seen: Vec<Vec<bool>>,
    /// The weight of the rows that have each word.
    pub documents: Vec<f64>,
    pub rows: usize,
    pub weight: f64,
    pub whole_weights: bool,
}

impl TrainingStats {
    pub fn of(spec: &KnnSpec, examples: &Examples) -> Self {
        let needs_scaling =
            spec.scale != Scale::None || matches!(spec.input(), Input::Ranges | Input::Whitened);
        Self::compute(spec, examples, needs_scaling || examples.points.numbers.has_missing())
    }

    /// Fails if the covariances would not fit in memory: one for each class, and a few for
    /// whitening.
    pub fn require_memory(spec: &KnnSpec, layout: &Layout) -> Result<()> {
        let (columns, copies) = (layout.numbers(), 2 * layout.outputs() + 5);
        let cells = if spec.whitens() { (columns as f64).powi(2) * copies as f64 } else { 0.0 };
        memory::require(8.0 * cells, || {
            let fix =
                Advice::new("use ").option(OptionName::Model, "knn").text(", or fewer columns");
            (format!("whitening {columns} columns"), fix)
        })
    }

    /// Computes one shard's statistics. They always include the column statistics, which merging
    /// with other shards may need.
    pub fn of_shard(spec: &KnnSpec, examples: &Examples) -> Self {
        Self::compute(spec, examples, true)
    }

    fn compute(spec: &KnnSpec, examples: &Examples, needs_column_stats: bool) -> Self {
        let Examples { points, layout, .. } = examples;
        let weights = examples.weights.as_deref();
        let moments = |rows: &Vec<usize>| {
            Moments::of(&points.numbers, rows, &|row| examples.weight(row), true)
        };
        let mut seen: Vec<_> =
            layout.cardinalities.iter().map(|&count| vec![false; count]).collect();
        for codes in points.codes.chunks_exact(seen.len().max(1)) {
            let flags =
                seen.iter_mut().zip(codes).filter_map(|(seen, &code)| seen.get_mut(code as usize));
            flags.for_each(|seen| *seen = true);
        }
        let first_word = layout.terms.first_word();
        let mut documents = vec![0.0; layout.terms.words.len()];
        for sparse in points.sparse.iter().filter(|_| !layout.terms.words.is_empty()) {
            for row in 0..sparse.rows() {
                let terms = sparse.row(row).0.iter();
                let words = terms.filter_map(|&it| (it as usize).checked_sub(first_word));
                words.for_each(|word| documents[word] += examples.weight(row));
            }
        }
        let classes = if spec.whitens() { examples.by_class() } else { Vec::new() };
        Self {
            column_stats: needs_column_stats.then(|| examples.column_stats()),
            moments: classes.iter().map(moments).collect(),
            seen,
            documents,
            rows: examples.rows(),
            weight: weights.map_or(examples.rows() as f64, |weights| weights.iter().sum()),
            whole_weights: !examples.layout.has_exposure
                && weights.is_none_or(|weights| weights.iter().all(|weight| weight.fract() == 0.0)),
        }
    }

    /// The multiplicity of a sample weight of 1. Weights that are not all integers are rescaled to
    /// a mean of 1.
    pub fn weight_scale(&self) -> f64 {
        if self.whole_weights { 1.0 } else { self.rows as f64 / self.weight }
    }

    /// Returns the same statistics, renumbered for an extended encoder and target.
    pub fn renumbered(
        &self,
        layout: &Layout,
        renumbering: &Renumbering,
        classes: &[usize],
    ) -> Self {
        let seen = self.seen.iter().zip(&renumbering.values).zip(&layout.cardinalities);
        let empty = Moments::empty(layout.numbers(), !self.moments.is_empty());
        let moments = match (self.moments.is_empty(), layout.classes) {
            (true, _) | (_, 0) => self.moments.clone(),
            (_, count) => Renumbering::scatter(&self.moments, classes, count, empty),
        };
        let words =
            Vec::from_iter(renumbering.words.iter().map(|term| term - renumbering.first_word));
        Self {
            seen: seen
                .map(|((seen, codes), &count)| Renumbering::scatter(seen, codes, count, false))
                .collect(),
            documents: Renumbering::scatter(&self.documents, &words, layout.terms.words.len(), 0.0),
            moments,
            ..self.clone()
        }
    }

    /// The statistics of both sets of rows, which must be numbered alike.
    pub fn merge(mut self, other: &Self) -> Self {
        self.column_stats =
            self.column_stats.zip(other.column_stats.as_ref()).map(|(a, b)| a.merge(b));
        self.moments =
            self.moments.into_iter().zip(&other.moments).map(|(a, b)| a.plus(b, 1.0)).collect();
        self.seen.iter_mut().flatten().zip(other.seen.iter().flatten()).for_each(|(a, b)| *a |= b);
        self.documents.iter_mut().zip(&other.documents).for_each(|(a, b)| *a += b);
        self.rows += other.rows;
        self.weight += other.weight;
        self.whole_weights &= other.whole_weights;
        self
    }

    /// Adds the statistics of more rows. Returns `None` if only the later rows need column
    /// statistics.
    pub fn with_rows(self, spec: &KnnSpec, more: &Examples) -> Option<Self> {
        let has_column_stats = self.column_stats.is_some();
        (has_column_stats || !more.points.numbers.has_missing())
            .then(|| self.merge(&Self::compute(spec, more, has_column_stats)))
    }

    pub fn is_valid_for(&self, layout: &Layout) -> bool {
        let is_whole = |ColumnStats { weight, mean, deviation, low, high, .. }: &ColumnStats| {
            [weight, mean, deviation, low, high].iter().all(|part| part.len() == layout.numbers())
        };
        self.column_stats.as_ref().is_none_or(is_whole)
            && [0, layout.outputs()].contains(&self.moments.len())
            && self.moments.iter().all(|moments| moments.has_shape(layout.numbers(), true))
            && self.seen.iter().map(Vec::len).eq(layout.cardinalities.iter().copied())
            && self.documents.len() == layout.terms.words.len()
    }
}
