//! The `Family` and `Estimator` implementations of `svm`.

use super::{Svm, SvmFit, SvmSpec};
use crate::data::Fold;
use crate::families::additive::Additive;
use crate::family::prelude::*;
use crate::scoring::inner_folds;

impl Family for SvmSpec {
    const NAMES: &'static [&'static str] = &["svm"];
    type Learned = SvmFit;
    type Stored = super::stored::Svm;

    fn read(_: &str, keys: &mut Keys) -> Result<Self> {
        Self::from_keys(keys)
    }

    fn properties(self) -> Properties {
        Properties { tokens: super::TOKENS, ..Properties::refitted() }
    }

    fn compared(examples: &Examples) -> Vec<Self> {
        Vec::from_iter(super::is_worth_trying(examples).then(Self::default))
    }

    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, SvmFit)> {
        let folds = inner_folds(examples, context.seed);
        let tested = examples.select(&Fold::tested(&folds)).tamed().into_owned();
        let tuned = super::tune(self, examples, (&folds, &tested), context)?;
        Ok((tuned.spec, super::fit(tuned.spec, tuned.gain, examples, context)?))
    }

    fn build(self, learned: &SvmFit, training: TrainingInfo, _: &dyn Monitor) -> Built {
        Ok(Box::new(WithPriors::new(Svm::new(self, learned, training.rows()?)?, training)))
    }

    fn refit(
        self,
        learned: &mut SvmFit,
        _: &mut Option<Additive>,
        rows: &Examples,
        context: FitContext,
    ) -> Result<()> {
        *learned = super::fit(self, learned.gain, rows, context)?;
        Ok(())
    }
}

impl Estimator for WithPriors<Svm> {
    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        Ok(self.reweigh(self.model.predict(points, progress)?))
    }

    fn describe(&self, names: &Names, into: &mut Inspection) {
        self.model.describe(names, into);
    }

    fn explain(&self, query: &Query, into: &mut Explanation) -> Result<()> {
        self.model.explain(query, self.ratios.as_deref(), into);
        Ok(())
    }
}
