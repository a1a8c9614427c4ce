//! The `Family` implementation of `auto`.

use std::fmt;

use super::ensemble::{Ensemble, EnsembleModel};
use crate::families::additive::Additive;
use crate::family::prelude::*;
use crate::inspection::{self};

/// The family `auto`, which has no settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Auto;

impl fmt::Display for Auto {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("auto")
    }
}

impl Family for Auto {
    const NAMES: &'static [&'static str] = &["auto"];
    type Learned = Ensemble;
    type Stored = super::stored::Ensemble;

    fn read(_: &str, _: &mut Keys) -> Result<Self> {
        Ok(Self)
    }

    /// Returns the properties of `auto` itself. Its members say whether it keeps rows and can be
    /// updated.
    fn properties(self) -> Properties {
        let tokens = crate::families::svm::TOKENS;
        Properties {
            keeps_rows: false,
            refits: false,
            is_monotone: true,
            tokens,
            ..Properties::refitted()
        }
    }

    fn compared(_: &Examples) -> Vec<Self> {
        vec![Self]
    }

    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, Ensemble)> {
        super::require_memory(examples)?;
        Ok((self, super::fit(examples, context)?))
    }

    fn build(self, blend: &Ensemble, training: TrainingInfo, progress: &dyn Monitor) -> Built {
        Ok(Box::new(EnsembleModel::new(blend, training, progress)?))
    }

    fn describe(blend: &Ensemble, estimator: &dyn Estimator, names: &Names, into: &mut Inspection) {
        for (member, estimator) in blend.members.iter().zip(estimator.members()) {
            let learned = member.learned.inspect(estimator, names);
            into.members.push(inspection::Member { share: member.weight, learned });
        }
        into.lean.clone_from(&blend.decision_weights);
    }

    fn learn_more(
        self,
        blend: &Ensemble,
        examples: &Examples,
        context: FitContext,
    ) -> Result<Ensemble> {
        blend.map(|member| member.learn_more(examples, context))
    }

    fn add(blend: &mut Ensemble, more: &Ensemble, sign: f64) -> Result<bool> {
        let is_alike = blend.members.len() == more.members.len();
        let mut pairs = blend.members.iter_mut().zip(&more.members).filter(|_| is_alike);
        pairs.try_for_each(|(a, b)| a.learned.add(&b.learned, sign)).map(|()| is_alike)
    }

    fn renumber(blend: &mut Ensemble, layout: &Layout, change: &Renumbering, classes: &[usize]) {
        blend.renumber(layout, change, classes);
    }

    fn refit(
        self,
        blend: &mut Ensemble,
        shared: &mut Option<Additive>,
        rows: &Examples,
        context: FitContext,
    ) -> Result<()> {
        blend.members.iter_mut().try_for_each(|it| it.learned.refit(shared, rows, context))
    }
}
