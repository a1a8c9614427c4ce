//! The candidates that start from an additive model: that model itself, and kriging.

use nabe_core::Result;
use rayon::prelude::*;

use super::candidates::{Candidate, CandidateSpec};
use crate::data::{Examples, Fold};
use crate::families::additive::{self, AdditiveSpec};
use crate::families::kriging::{self, KrigingFit, KrigingSpec, Trend, Trial};
use crate::family::FitContext;

/// Returns the candidates, with the additive model first. Each fold's is fitted once, and serves
/// them all.
pub(super) fn candidates(
    examples: &Examples,
    folds: &[Fold],
    tested: &Examples,
    trends: &[Trend],
    context: FitContext,
) -> Result<Vec<Candidate>> {
    let link = additive::suitable_link(examples, context)?;
    let spec = AdditiveSpec { pairs: None, link };
    let link = (examples.layout.classes == 0).then_some(link);
    let krigings = Vec::from_iter(trends.iter().map(|&trend| KrigingSpec { k: None, trend, link }));
    let of_fold = |fold: &Fold| {
        let (train, test) = (examples.select(&fold.train), examples.points.select(&fold.test));
        let additive = additive::fit(spec, &train, context)?;
        let krige = |&spec| kriging::try_on(spec, &additive, &train, &test, context);
        let trials = krigings.par_iter().map(krige).collect::<Result<Vec<_>>>()?;
        Ok((additive.predict(&test, context.progress)?, trials))
    };
    type Part = (Vec<f64>, Vec<(KrigingFit, Trial)>);
    let join = |(outputs, trials): Part, (more, others): Part| {
        let trials = trials.into_iter().zip(others).map(|(a, b)| (a.0, a.1.followed_by(b.1)));
        ([outputs, more].concat(), trials.collect())
    };
    let parts = folds.par_iter().map(of_fold).collect::<Result<Vec<_>>>()?;
    let (outputs, trials) = parts.into_iter().reduce(join).unwrap_or_default();
    let kriging = |((params, trial), &spec): ((KrigingFit, Trial), &KrigingSpec)| {
        let (k, correction, outputs) = trial.best(&params.trend, tested);
        let params = KrigingFit { correction, ..params };
        let spec = CandidateSpec::Kriging(KrigingSpec { k: Some(k), ..spec }, params);
        Candidate { spec, outputs, doubts: trial.doubts }
    };
    let additive = Candidate { spec: CandidateSpec::Additive(spec), outputs, doubts: Vec::new() };
    Ok([additive].into_iter().chain(trials.into_iter().zip(&krigings).map(kriging)).collect())
}
