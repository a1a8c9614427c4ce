//! The local outlier factor as a model, which judges new rows against known ones.

use std::fmt;

use nabe_core::monitor::CancelOnly;
use nabe_core::stats::argmax;
use nabe_core::table::MISSING;
use nabe_search::distance::Distance;
use rayon::prelude::*;

use crate::families::knn::{Knn, KnnSpec, NeighborLists, Weights, cell, with_distance};
use crate::family::prelude::*;

mod columns;
mod reachability;

pub use reachability::Reachability;

/// The number of donors of a missing cell.
const DONORS: usize = 5;
/// The factor above which a row is an outlier by default, as in Breunig et al. (2000).
const THRESHOLD: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutlierSpec {
    pub search: KnnSpec,
    /// The fraction of the training rows that are outliers. It sets the threshold.
    pub contamination: Option<f64>,
    /// Whether missing cells are first filled from the nearest rows, so that they do not make a row
    /// an outlier.
    pub fills: bool,
}

pub struct OutlierFactor {
    /// The k-NN over the filled rows.
    knn: Knn,
    donors: Option<Knn>,
    reachability: Reachability,
    /// Each training row's factor among the others.
    factors: Vec<f64>,
    threshold: f64,
}

/// The factor above which a row is an outlier, given those of the training rows.
pub fn threshold(factors: &[f64], contamination: Option<f64>) -> f64 {
    let Some(fraction) = contamination else { return THRESHOLD };
    let mut sorted = factors.to_vec();
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));
    let rank = fraction * (sorted.len() - 1) as f64;
    let [above, below] = [rank.floor(), rank.ceil()].map(|at| sorted[at as usize]);
    above + rank.fract() * (below - above)
}

impl fmt::Display for OutlierSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = self.search.writer("outlier-factor", f);
        spec.stated("contamination", self.contamination).always("fill", self.fills).finish(f)
    }
}

impl Family for OutlierSpec {
    const NAMES: &'static [&'static str] = &["outlier-factor"];
    type Learned = ();
    type Stored = ();

    fn read(name: &str, keys: &mut Keys) -> Result<Self> {
        let is_fraction = |it: f64| it > 0.0 && it <= 0.5;
        Ok(Self {
            contamination: keys.number("contamination", "above 0 and at most 0.5", is_fraction)?,
            fills: keys.flag("fill")?,
            search: KnnSpec::of_search(name, keys, Some(20), Weights::Uniform)?,
        })
    }

    fn file_defaults(name: &str, spec: &str) -> Vec<&'static str> {
        KnnSpec::file_defaults(name, spec)
    }

    fn properties(self) -> Properties {
        let Properties { tokens, distance, .. } = self.search.properties();
        Properties { keeps_rows: true, tokens, distance, ..Properties::whole(Targets::Unused) }
    }

    fn fit(self, examples: &Examples, _: FitContext) -> Result<(Self, ())> {
        Ok((Self { search: with_distance(self.search, &examples.layout), ..self }, ()))
    }

    fn build(self, (): &(), training: TrainingInfo, progress: &dyn Monitor) -> Built {
        Ok(Box::new(OutlierFactor::new(self, training, progress)?.0))
    }

    fn arrays(self, (): &(), built: &dyn Estimator, _: TrainingInfo, _: &str) -> Result<Arrays> {
        Ok(built.downcast().map(OutlierFactor::arrays).unwrap_or_default())
    }
}

impl OutlierFactor {
    /// Builds the model. Also returns the training rows' neighbours, unless their densities were
    /// saved.
    pub fn new(
        spec: OutlierSpec,
        training: TrainingInfo,
        progress: &dyn Monitor,
    ) -> Result<(Self, NeighborLists)> {
        let (mut rows, count) = (training.rows()?.clone(), training.rows()?.rows());
        if count < 2 {
            return Err(Error::Shape(
                "there is only one row, and so nothing to compare it with".into(),
            ));
        }
        let k = spec.search.k.unwrap_or(1).min(count - 1);
        // A training row finds itself too.
        let search = KnnSpec { k: Some(k + 1), ..spec.search };
        let donors = KnnSpec { distance: Some(Distance::NanEuclidean), ..search };
        let donors = (spec.fills && rows.points.sparse.is_none() && !search.whitens())
            .then(|| Knn::new(&donors, &[], TrainingInfo { prebuilt: &[], ..training }, progress))
            .transpose()?;
        rows.points = filled(donors.as_ref(), &rows.points, progress)?;
        let knn = Knn::new(&search, &[], TrainingInfo { rows: Some(&rows), ..training }, progress)?;
        let saved =
            training.prebuilt.first().map(|it| &it.arrays).filter(|it| it.rows("factors") > 0);
        let (reachability, factors, lists) = if let Some(saved) = saved {
            let read = |name| saved.required(name, &[count]).map(<[f64]>::to_vec);
            let (k_distances, mean_distances) = (read("k_distances")?, read("mean_distances")?);
            (Reachability { k, k_distances, mean_distances }, read("factors")?, Default::default())
        } else {
            let index = &knn.neighbor_index;
            let (reachability, lists) = Reachability::new(count, k, &mut |some, wanted| {
                let all = &rows.points;
                let queries = if some.len() == count { all.clone() } else { all.select(some) };
                index.lists(&index.preprocessor.apply(&queries), wanted, progress)
            })?;
            let factors = reachability.factors(&lists);
            (reachability, factors, lists)
        };
        let threshold = threshold(&factors, spec.contamination);
        Ok((Self { knn, donors, reachability, factors, threshold }, lists))
    }

    fn arrays(&self) -> Arrays {
        self.reachability.arrays(&self.factors, self.threshold)
    }

    /// The points as they are searched, and their neighbours.
    fn search(&self, points: &Points, progress: &dyn Monitor) -> Result<(Points, NeighborLists)> {
        let index = &self.knn.neighbor_index;
        let queries = index.preprocessor.apply(&filled(self.donors.as_ref(), points, progress)?);
        index.lists(&queries, self.reachability.k, progress).map(|lists| (queries, lists))
    }

    /// Each point's factor, and the column that adds most to its distances unless all are 0. The
    /// columns are the dense ones and then the fields. `own` has the lists from [`Self::new`] if
    /// the points are the training rows.
    pub fn judge(
        &self,
        points: &Points,
        own: Option<NeighborLists>,
        progress: &dyn Monitor,
    ) -> Result<Vec<(f64, Option<usize>)>> {
        let (index, k) = (&self.knn.neighbor_index, self.reachability.k);
        let (queries, lists) = match own {
            Some(lists) => (index.index.points().clone(), lists),
            None => self.search(points, progress)?,
        };
        let factors = self.reachability.factors(&lists);
        let judge = |row: usize| {
            let mut sums =
                columns::squares_by_column(index, (&queries, row), &lists.0[row * k..][..k]);
            let dense = 0..index.rows.layout.dense_columns();
            dense.filter(|&at| cell(points, row, at).is_nan()).for_each(|at| sums[at] = 0.0);
            (factors[row], Some(argmax(&sums)).filter(|&at| sums[at] > 0.0))
        };
        Ok((0..points.rows()).into_par_iter().map(judge).collect())
    }
}

fn filled(donors: Option<&Knn>, points: &Points, progress: &dyn Monitor) -> Result<Points> {
    match donors.filter(|_| points.numbers.has_missing() || points.codes.contains(&MISSING)) {
        Some(it) => {
            it.neighbor_index.impute(points, DONORS, Weights::Uniform, &CancelOnly(progress))
        }
        None => Ok(points.clone()),
    }
}

impl Estimator for OutlierFactor {
    /// Returns −1 for an outlier, and 1 for any other row.
    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let factors = self.score_rows(points, progress)?.into_iter();
        Ok(factors.map(|factor| if factor > self.threshold { -1.0 } else { 1.0 }).collect())
    }

    fn score_rows(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        Ok(self.reachability.factors(&self.search(points, progress)?.1))
    }

    fn describe(&self, _: &Names, into: &mut Inspection) {
        into.show(&Arrays::default().with("threshold", &[], vec![self.threshold]));
    }

    fn knn(&self) -> Option<&Knn> {
        Some(&self.knn)
    }

    fn prebuilt(&self, _: bool) -> Prebuilt {
        Prebuilt { arrays: self.arrays(), ..self.knn.prebuilt() }
    }
}
