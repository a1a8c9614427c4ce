//! The vote of all training rows within a radius.

use std::fmt;

use nabe_core::monitor::CancelOnly;
use nabe_core::stats::Ranks;
use nabe_search::{Hit, SearchResult, Selection};
use strum::{Display, EnumString, VariantNames};

use crate::families::knn::{Knn, KnnSpec, Voter, Weights, with_distance};
use crate::family::prelude::*;

/// With `r=auto`, this fraction of the rows have that many others within the radius. A vote of
/// five is scikit-learn's default for k, and the rest of the rows still get their nearest one.
const AUTO: (f64, usize) = (0.9, 5);
const SAMPLE: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RadiusSpec {
    /// The radius. With `None`, it is chosen from the rows.
    radius: Option<f64>,
    outside: Outside,
    search: KnnSpec,
}

/// The treatment of a row with no training row within the radius.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Outside {
    Nearest,
    Error,
}

struct RadiusVote {
    knn: Knn,
    radius: f64,
    outside: Outside,
}

impl fmt::Display for RadiusSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = self.search.writer("radius", f);
        spec.stated("r", self.radius).always("outside", self.outside).finish(f)
    }
}

impl Family for RadiusSpec {
    const NAMES: &'static [&'static str] = &["radius"];
    type Learned = ();
    type Stored = ();

    fn read(name: &str, keys: &mut Keys) -> Result<Self> {
        keys.is_auto("r");
        // Where near rows count for more, too wide a radius does little harm.
        Ok(Self {
            radius: keys.number("r", "auto or a number from 0", |radius| radius >= 0.0)?,
            outside: keys.word("outside")?.unwrap_or(Outside::Nearest),
            search: KnnSpec::of_search(name, keys, None, Weights::InverseSquare)?,
        })
    }

    fn file_defaults(name: &str, spec: &str) -> Vec<&'static str> {
        KnnSpec::file_defaults(name, spec)
    }

    fn properties(self) -> Properties {
        let needs_twins = self.radius.is_none();
        Properties { has_coverage: false, needs_twins, ..self.search.properties() }
    }

    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, ())> {
        let search = with_distance(self.search, &examples.layout);
        let typical = || {
            let totals = examples.totals();
            let knn =
                Knn::new(&search, &[], TrainingInfo::of(examples, &totals), context.progress)?;
            let (index, sample) = (knn.neighbor_index, examples.sample(SAMPLE, context.seed));
            // Each row finds itself too, and copies or a heavy row count as one.
            let k = (AUTO.1 + 1) * examples.k_step();
            let lists = index.collect(&sample.points, k, context.progress)?;
            let furthest = |(row, voters): (usize, &Vec<Voter>)| {
                Some((voters.last()?.distance, sample.weight(row)))
            };
            let last = lists.iter().enumerate().filter_map(furthest);
            Ok::<_, Error>(Ranks::quantiles(last, [AUTO.0])[0])
        };
        Ok((Self { radius: Some(self.radius.map_or_else(typical, Ok)?), search, ..self }, ()))
    }

    fn build(self, (): &(), training: TrainingInfo, progress: &dyn Monitor) -> Built {
        let knn = Knn::new(&self.search, &[], training, progress)?;
        Ok(Box::new(RadiusVote { knn, radius: self.radius.unwrap_or(0.0), outside: self.outside }))
    }
}

impl Estimator for RadiusVote {
    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let width = self.knn.counter.outputs();
        let mut outputs = self.knn.predict_within(points, self.radius, progress)?;
        let alone = Vec::from_iter((0..points.rows()).filter(|row| outputs[row * width].is_nan()));
        if let (Some(row), Outside::Error) = (alone.first(), self.outside) {
            let (row, radius) = (row + 1, self.radius);
            return Err(Error::Setting(format!(
                "row {row} has no training row within {radius}; train with a larger radius"
            )));
        }
        let nearest = self.knn.predict(&points.select(&alone), &CancelOnly(progress))?;
        for (row, output) in alone.iter().zip(nearest.chunks_exact(width)) {
            outputs[row * width..][..width].copy_from_slice(output);
        }
        Ok(outputs)
    }

    fn explain(&self, query: &Query, into: &mut Explanation) -> Result<()> {
        let (index, mut hits) = (&self.knn.neighbor_index, Vec::new());
        let keep =
            |_, found: SearchResult, hits: &mut Vec<Hit>| *hits = found.rows(usize::MAX).into();
        let (point, within) =
            (index.preprocessor.apply(query.point), Selection::Within(self.radius));
        index.index.search(&point, within, None, vec![&mut hits], &keep, &())?;
        if hits.is_empty() {
            return self.knn.explain(query, into);
        }
        into.neighbors = self.knn.neighbors(query, self.knn.votes(hits, usize::MAX));
        Ok(())
    }

    fn knn(&self) -> Option<&Knn> {
        Some(&self.knn)
    }
}
