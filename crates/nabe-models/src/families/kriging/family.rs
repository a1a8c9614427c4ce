//! The `Family` and `Estimator` implementations of `kriging`.

use super::{Kriging, KrigingFit, KrigingSpec};
use crate::conformal::Doubt;
use crate::explanation::Neighbor;
use crate::families::additive::{self, Additive};
use crate::family::prelude::*;

impl Family for KrigingSpec {
    const NAMES: &'static [&'static str] = &["kriging"];
    type Learned = KrigingFit;
    type Stored = super::stored::Kriging;

    fn read(_: &str, keys: &mut Keys) -> Result<Self> {
        Self::from_keys(keys)
    }

    fn file_defaults(_: &str, _: &str) -> Vec<&'static str> {
        vec!["trend=additive"]
    }

    fn properties(self) -> Properties {
        Properties { is_monotone: true, ..Properties::refitted() }
    }

    fn compared(examples: &Examples) -> Vec<Self> {
        Vec::from_iter(additive::is_worth_trying(examples).then(Self::default))
    }

    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, KrigingFit)> {
        let link = self.link.map_or_else(|| additive::suitable_link(examples, context), Ok)?;
        additive::check_link(link, examples)?;
        let spec =
            Self { link: (examples.layout.classes == 0).then_some(link).or(self.link), ..self };
        let curves = additive::fit_cached(spec.additive(), examples, context)?;
        let (k, learned) = super::fit(spec, &curves, examples, context)?;
        Ok((Self { k: Some(k), ..spec }, learned))
    }

    fn build(self, learned: &KrigingFit, training: TrainingInfo, progress: &dyn Monitor) -> Built {
        let kriging = Kriging::new(self, learned, training.rows()?, progress)?;
        Ok(Box::new(WithPriors::new(kriging, training)))
    }

    fn curves(learned: &KrigingFit) -> Option<&Additive> {
        Some(&learned.trend)
    }

    /// The metric is kept.
    fn refit(
        self,
        learned: &mut KrigingFit,
        shared: &mut Option<Additive>,
        rows: &Examples,
        context: FitContext,
    ) -> Result<()> {
        self.additive().refit(&mut learned.trend, shared, rows, context)?;
        learned.trend = super::trend(self, &learned.trend, rows);
        Ok(())
    }
}

impl Estimator for WithPriors<Kriging> {
    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        Ok(self.reweigh(self.model.predict(points, progress)?.0))
    }

    fn predict_with_doubts(
        &self,
        points: &Points,
        progress: &dyn Monitor,
    ) -> Result<(Vec<f64>, Vec<Doubt>)> {
        self.model.predict(points, progress)
    }

    fn describe(&self, names: &Names, into: &mut Inspection) {
        self.model.describe(names, names.layout, into);
    }

    fn explain(&self, query: &Query, into: &mut Explanation) -> Result<()> {
        let Query { point, output, versus, names, rows } = *query;
        let odds = (versus, self.ratios.as_deref());
        self.model.params.trend.explain(point, odds, (output, Some("neighbours")), names, into);
        let Some(rows) = rows else { return Ok(()) };
        for voter in self.model.neighbors(point, rows)? {
            let differences = self.model.differences(point, rows, voter.0.row as usize, names);
            into.neighbors.push(Neighbor::new(rows, voter, differences, names));
        }
        Ok(())
    }
}
