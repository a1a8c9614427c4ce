//! Fits any spec: tunes what it leaves open, and then learns from all the rows.

use crate::data::Examples;
use crate::eval::tuning;
use crate::models::bayes::BayesStats;
use crate::models::{FitContext, LearnedParams, State, additive, kriging};
use crate::spec::{Baseline, Family, KrigingSpec};
use crate::stats::median;
use crate::{Result, auto};

pub(crate) fn fit(
    family: Family,
    examples: &Examples,
    context: FitContext,
) -> Result<LearnedParams> {
    family.check_task(examples.layout.classes)?;
    context.progress.check()?;
    let (family, state) = match family {
        Family::Baseline(Baseline::Median) => {
            let rows = examples.answers.iter().enumerate();
            (family, State::Baseline(median(rows.map(|(row, &it)| (it, examples.weight(row))))))
        }
        Family::Baseline(_) => (family, State::sum_of(examples)),
        Family::Knn(spec) => {
            let (spec, relevance) = tuning::tune_knn(spec, examples, context)?;
            (Family::Knn(spec), State::Knn(relevance))
        }
        Family::Bayes(spec) => {
            let spec = tuning::tune_bayes(spec, examples, context)?;
            (Family::Bayes(spec), State::Bayes(BayesStats::new(&spec, examples, context)?))
        }
        Family::Additive(spec) => {
            additive::check_link(spec.link, examples)?;
            (family, State::Additive(additive::fit(spec, examples, context)?))
        }
        Family::Kriging(spec) => {
            let link = spec.link.map_or_else(|| additive::suitable_link(examples, context), Ok)?;
            additive::check_link(link, examples)?;
            let link = (examples.layout.classes == 0).then_some(link).or(spec.link);
            let spec = KrigingSpec { link, ..spec };
            let additive = additive::fit(spec.additive(), examples, context)?;
            let (k, params) = kriging::fit(spec, &additive, examples, context)?;
            (Family::Kriging(KrigingSpec { k: Some(k), ..spec }), State::Kriging(params))
        }
        Family::Auto => {
            auto::require_memory(examples)?;
            (family, State::Ensemble(auto::fit(examples, context)?))
        }
    };
    Ok(LearnedParams { family, state })
}
