//! The `Family` and `Estimator` implementations of `additive`.

use super::{Additive, AdditiveSpec};
use crate::family::prelude::*;

impl Family for AdditiveSpec {
    const NAMES: &'static [&'static str] = &["additive"];
    type Learned = Additive;
    type Stored = super::stored::Additive;

    fn read(_: &str, keys: &mut Keys) -> Result<Self> {
        Self::from_keys(keys)
    }

    fn file_defaults(_: &str, _: &str) -> Vec<&'static str> {
        vec!["link=identity"]
    }

    fn properties(self) -> Properties {
        Properties { is_monotone: true, has_sql: true, ..Properties::refitted() }
    }

    fn compared(examples: &Examples) -> Vec<Self> {
        Vec::from_iter(super::is_worth_trying(examples).then(Self::default))
    }

    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, Additive)> {
        let link = if context.objective.is_poisson() { super::Link::Log } else { self.link };
        super::check_link(link, examples)?;
        let spec = Self { link, ..self };
        Ok((spec, super::fit_cached(spec, examples, context)?))
    }

    fn build(self, curves: &Additive, training: TrainingInfo, _: &dyn Monitor) -> Built {
        curves.validate(training.layout)?;
        Ok(Box::new(WithPriors::new(curves.clone(), training)))
    }

    fn curves(curves: &Additive) -> Option<&Additive> {
        Some(curves)
    }

    fn refit(
        self,
        curves: &mut Additive,
        shared: &mut Option<Additive>,
        rows: &Examples,
        context: FitContext,
    ) -> Result<()> {
        *curves = match shared {
            Some(fitted) => fitted.clone(),
            None => shared.insert(super::fit(self, rows, context)?).clone(),
        };
        Ok(())
    }
}

impl Estimator for WithPriors<Additive> {
    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        Ok(self.reweigh(self.model.predict(points, progress)?))
    }

    fn sql(&self, query: &mut crate::sql::Query) -> Result<Vec<String>> {
        Ok(self.model.sql(query, self.ratios.as_deref()))
    }

    fn describe(&self, names: &Names, into: &mut Inspection) {
        self.model.describe(names, &names.layout.dates, into);
    }

    fn explain(&self, query: &Query, into: &mut Explanation) -> Result<()> {
        let odds = (query.versus, self.ratios.as_deref());
        self.model.explain(query.point, odds, (query.output, None), query.names, into);
        Ok(())
    }
}
