//! The precomputed parts that a k-NN saves, and whether they still serve once rows have been added.

use nabe_core::features::Points;
use nabe_core::table::{MISSING, Matrix};
use nabe_kernels::Isa;
use nabe_search::approximate::{Approximation, RowSource, Space};

use super::{Knn, Preprocessor, is_relevance};
use crate::data::Examples;
use crate::families::knn::{KnnSpec, Scale};
use crate::family::Prebuilt;

/// Training rows that are preprocessed only as they are read.
struct Preprocessed<'a>(&'a Points, &'a Preprocessor);

impl RowSource for Preprocessed<'_> {
    fn with_rows(&self, rows: &[u32], work: &mut dyn FnMut(&Points, &[u32])) {
        let picked = self.0.select(&Vec::from_iter(rows.iter().map(|&row| row as usize)));
        work(&self.1.apply(&picked), &Vec::from_iter(0..rows.len() as u32));
    }
}

impl Knn {
    pub fn prebuilt(&self) -> Prebuilt {
        let index = &self.neighbor_index.index;
        Prebuilt {
            // A count for each word would make opening take time with the vocabulary.
            stats: self.stats.documents.is_empty().then(|| self.stats.clone()),
            index: index.stored().clone(),
            quantiles: self.neighbor_index.preprocessor.quantiles.clone(),
            weighted_terms: index.points().sparse.clone(),
            postings: index.postings().cloned(),
            ..Prebuilt::default()
        }
    }

    /// Whether building would succeed, and add little to `prebuilt`. It reads only a few rows.
    pub fn is_prebuilt(
        spec: &KnnSpec,
        relevance: &[f64],
        rows: &Examples,
        prebuilt: &Prebuilt,
    ) -> bool {
        let Some(stats) = &prebuilt.stats else { return false };
        // Any new row changes the words' weights and the quantiles.
        if rows.layout.has_sparse || matches!(spec.scale, Scale::Robust | Scale::Quantile) {
            return false;
        }
        let reaches_k = (stats.weight * stats.weight_scale()).round() >= spec.k.unwrap_or(1) as f64;
        let is_valid = rows.has_shape()
            && stats.is_valid_for(&rows.layout)
            && is_relevance(relevance, &rows.layout);
        if !(reaches_k && is_valid) {
            return false;
        }
        let Ok(preprocessor) = Preprocessor::new(spec, relevance, rows, stats, &()) else {
            return false;
        };
        // A row with each category's last value has the same space as all the rows.
        let last =
            |seen: &Vec<bool>| seen.iter().rposition(|&it| it).map_or(MISSING, |at| at as u32);
        let widest = Points {
            codes: stats.seen.iter().map(last).collect(),
            category_columns: stats.seen.len(),
            ..Matrix::owning(Vec::new(), 1, 0).into()
        };
        let space = Space::of(&widest, &preprocessor.metric, Isa::current());
        let ((recall, k), stored) = (preprocessor.recall, Some(&prebuilt.index));
        let source = Preprocessed(&rows.points, &preprocessor);
        Approximation { recall, k, stored }.is_nearly_built(&source, rows.rows(), space)
    }
}
