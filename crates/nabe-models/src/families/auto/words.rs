//! Tuning how naive Bayes counts words: smoothing, counts or presence, shapes and pairs.

use nabe_core::Result;
use nabe_core::features::TokenizerOptions;
use nabe_core::stats::rounded_to;

use super::stacking::squared_error;
use crate::data::{Examples, Fold};
use crate::families::bayes::{BayesSpec, CrossValidation, Density, TextModel};
use crate::family::FitContext;

const ALPHAS: [f64; 4] = [0.3, 0.1, 0.03, 0.01];
/// Pairs make a model several times as large, so they must cut the squared error by this fraction,
/// less the noise of the count of mistakes. They usually help, which a few mistakes cannot show.
const PAIRS_GAIN: f64 = 0.1;

/// The best spec over counts and the best over presence, the better first. With no words there is
/// only the default, and with no classes there is none.
pub(super) fn tune(
    examples: &Examples,
    folds: &[Fold],
    tested: &Examples,
    context: FitContext,
) -> Result<Vec<BayesSpec>> {
    // The prior is as strong as one independent row, whatever weight that has.
    let unit = examples.redundancy.map_or(1.0, |it| it.evidence.recip());
    let unit =
        if (0.5..1.5).contains(&unit) { 1.0 } else { rounded_to(unit, 2).parse().unwrap_or(unit) };
    let plain = BayesSpec { alpha: unit, ..BayesSpec::new(Density::NaiveBayes) };
    if examples.layout.classes == 0 || !examples.layout.has_sparse {
        return Ok(Vec::from_iter((examples.layout.classes > 0).then_some(plain)));
    }
    let mut found = Vec::new();
    for (presence, other) in [(false, TextModel::Complement), (true, TextModel::Bernoulli)] {
        let spec = BayesSpec { presence, ..plain };
        let validation = CrossValidation::new(&spec, examples, folds, context)?;
        let error = |spec: &BayesSpec| -> Result<f64> {
            Ok(squared_error(&validation.predict(spec, context)?.concat(), tested))
        };
        let (mut best, mut least) = (spec, error(&spec)?);
        // A confident mistake adds 2 to the squared error.
        let noise = (2.0 * unit / least).sqrt();
        // The better of two specs, where the change must cut the error by over the fraction `gain`.
        let mut better = |best: BayesSpec, changed: BayesSpec, gain: f64| -> Result<BayesSpec> {
            if changed != best && !context.is_past_deadline() {
                let error = error(&changed)?;
                if error < least * (1.0 - gain) {
                    least = error;
                    return Ok(changed);
                }
            }
            Ok(best)
        };
        let has_text = !examples.layout.terms.words.is_empty();
        let tokens = TokenizerOptions { shapes: has_text, ..best.tokens };
        best = better(best, BayesSpec { tokens, ..best }, 0.0)?;
        for alpha in ALPHAS {
            best = better(best, BayesSpec { alpha: alpha * unit, ..best }, 0.0)?;
        }
        best = better(best, BayesSpec { text: other, ..best }, 0.0)?;
        // Once the first model has pairs, they cost the second nothing more.
        let has_pairs = found.iter().any(|it: &(f64, BayesSpec)| it.1.tokens.pairs);
        let tries_pairs = has_text && (found.is_empty() || has_pairs);
        // Pairs multiply the vocabulary, and so may call for less smoothing.
        let less = ALPHAS.map(|alpha| alpha * unit).into_iter().find(|&it| it < best.alpha);
        for alpha in [Some(best.alpha), less].into_iter().flatten().filter(|_| tries_pairs) {
            let gain = if has_pairs || best.tokens.pairs { 0.0 } else { PAIRS_GAIN - noise };
            let tokens = TokenizerOptions { pairs: true, ..best.tokens };
            best = better(best, BayesSpec { tokens, alpha, ..best }, gain)?;
        }
        found.push((least, best));
    }
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(found.into_iter().map(|found| found.1).collect())
}
