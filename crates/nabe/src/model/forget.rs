//! Erasing what only removed rows had: their names, words, category values and classes.

use std::collections::BTreeSet;

use nabe_core::features::Renumbering;
use nabe_models::data::Examples;
use nabe_models::families::Fitted;
use nabe_models::families::bayes::BayesStats;

use crate::Result;
use crate::model::ModelState;

/// A set of terms and of category values, the latter as (column, code).
#[derive(Default)]
struct Strings {
    values: BTreeSet<(usize, u32)>,
    terms: BTreeSet<u32>,
}

impl Strings {
    fn of(rows: &Examples) -> Self {
        Self { values: values_in(rows).collect(), terms: terms_in(rows).collect() }
    }

    fn spare_those_in(&mut self, rows: &Examples) {
        values_in(rows).for_each(|value| _ = self.values.remove(&value));
        terms_in(rows).for_each(|term| _ = self.terms.remove(&term));
    }

    fn spare_those_counted(&mut self, stats: &BayesStats) {
        self.values.retain(|&(column, code)| !stats.may_have_value(column, code));
        let counted = stats.classes.iter().flat_map(|class| class.terms.entries());
        counted.for_each(|(term, _)| _ = self.terms.remove(term));
    }
}

fn values_in(rows: &Examples) -> impl Iterator<Item = (usize, u32)> {
    (0..rows.points.category_columns).cycle().zip(rows.points.codes.iter().copied())
}

fn terms_in(rows: &Examples) -> impl Iterator<Item = u32> {
    rows.points.sparse.iter().flat_map(|sparse| sparse.columns.iter().copied())
}

impl ModelState {
    /// Erases what only `removed` had, once those rows have left the model's rows and sums.
    pub(super) fn forget(&mut self, removed: &Examples) -> Result<()> {
        let mut unused = Strings::of(removed);
        if let Some(rows) = &self.rows {
            unused.spare_those_in(rows);
            self.names = self.names.only(&rows.origins);
        }
        for member in self.learned.members() {
            if let Fitted::Bayes(spec, stats) = member {
                if self.rows.is_none() {
                    unused.spare_those_counted(stats);
                }
                // Declared values take part in smoothing whether or not a row has them.
                unused.values.retain(|_| !spec.declared);
            }
        }
        self.encoder.erase(&unused.values, &unused.terms);
        self.drop_empty_classes()
    }

    /// Drops classes with no rows, except those that were declared or that a setting names.
    fn drop_empty_classes(&mut self) -> Result<()> {
        let settings = &self.settings;
        let priors = settings.priors.iter().map(|prior| &prior.0);
        let costs = settings.costs.iter().flat_map(|cost| [&cost.0, &cost.1]);
        let named = priors.chain(costs).chain(&settings.positive);
        let named = BTreeSet::from_iter(named.filter_map(|name| self.target.find(name).ok()));
        let stays =
            |class| self.target.as_given || self.totals[class] > 0.0 || named.contains(&class);
        let (mut kept, mut positions) = (Vec::new(), Vec::new());
        for (class, name) in self.target.classes.iter().enumerate() {
            positions.push(if stays(class) { kept.len() } else { Renumbering::DROPPED });
            kept.extend(stays(class).then(|| name.clone()));
        }
        self.target.classes = kept;
        let layout = self.layout()?;
        self.renumber(&layout, &Renumbering::none(&layout), &positions);
        Ok(())
    }
}
