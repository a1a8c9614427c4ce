//! Fits any spec: tunes what it leaves open, and then learns from all the rows.

use crate::data::Examples;
use crate::eval::tuning;
use crate::models::bayes::BayesStats;
use crate::models::{FitContext, LearnedParams, State};
use crate::spec::Family;
use crate::{Result, auto};

pub(crate) fn fit(
    family: Family,
    examples: &Examples,
    context: FitContext,
) -> Result<LearnedParams> {
    family.check_task(examples.layout.classes)?;
    context.progress.check()?;
    let (family, state) = match family {
        Family::Baseline(_) => (family, State::sum_of(examples)),
        Family::Knn(spec) => {
            let (spec, relevance) = tuning::tune_knn(spec, examples, context)?;
            (Family::Knn(spec), State::Knn(relevance))
        }
        Family::Bayes(spec) => {
            let spec = tuning::tune_bayes(spec, examples, context)?;
            (Family::Bayes(spec), State::Bayes(BayesStats::new(&spec, examples, context)?))
        }
        Family::Auto => (family, State::Ensemble(auto::fit(examples, context)?)),
    };
    Ok(LearnedParams { family, state })
}
