//! What every model family implements.
//!
//! A model takes two steps. [`Family::fit`] tunes its parameters and learns plain data from rows.
//! [`Family::build`] makes an [`Estimator`] from that data. Only the plain data is saved or merged.

mod context;
mod estimator;
mod keys;
mod prebuilt;
pub mod prelude;
mod registry;
pub mod stored;
mod stored_spec;

use std::any::Any;
use std::fmt::{Debug, Display};

use nabe_core::Result;
use nabe_core::features::{Layout, Renumbering, TokenizerOptions};
use nabe_core::monitor::Monitor;
use nabe_core::store::Stored;
use nabe_core::table::Arrays;
use nabe_search::distance::Distance;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use context::{FitContext, TrainingInfo};
pub use estimator::{Estimator, Query, WithPriors};
pub use keys::{Keys, SpecWriter};
pub use prebuilt::Prebuilt;
pub(crate) use registry::registry;
pub use stored_spec::{StoredSpec, value_in};

use crate::data::Examples;
use crate::families::additive::Additive;
use crate::inspection::{Inspection, Names};

/// The result of [`Family::build`].
pub type Built = Result<Box<dyn Estimator>>;

/// The targets that a model can learn from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Targets {
    Classes,
    Numbers,
    #[default]
    Either,
    /// The model describes the rows, and ignores any target.
    Unused,
}

/// The properties of a model that other code must know before it is fitted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Properties {
    pub targets: Targets,
    /// Whether the model needs the training rows, to predict or to be updated.
    pub keeps_rows: bool,
    /// Whether fitting in batches gives the same model, in memory that does not grow with the rows.
    pub streams: bool,
    /// The reason why rows cannot be added or removed, if they cannot.
    pub not_updatable: Option<&'static str>,
    /// Whether a change of its rows takes a [`Family::refit`] on all of them.
    pub refits: bool,
    /// Whether fitting always counts related rows as one row. Tuning finds them for itself.
    pub needs_twins: bool,
    /// Whether the model can be refitted on its stored rows to measure intervals and sets.
    pub has_coverage: bool,
    /// Whether the predictions keep to [`Layout::monotone`].
    pub is_monotone: bool,
    /// Whether the model has an [`Estimator::sql`], given columns of numbers, dates and categories.
    pub has_sql: bool,
    /// The kinds of term that text must be split into.
    pub tokens: TokenizerOptions,
    /// The distance that must be able to measure its rows.
    pub distance: Distance,
}

impl Properties {
    /// Returns the properties of a model that keeps its rows, and is fitted again when they change.
    pub fn refitted() -> Self {
        Self {
            keeps_rows: true,
            refits: true,
            needs_twins: true,
            has_coverage: true,
            ..Self::default()
        }
    }

    /// Returns the properties of a model that is fitted to all its rows at once.
    pub fn whole(targets: Targets) -> Self {
        Self { targets, not_updatable: Some("it takes all the rows at once"), ..Self::default() }
    }
}

/// The parameters of one family of models. They display as a spec, and `{:#}` shows defaults too.
pub trait Family: Copy + Debug + Display + PartialEq + Send + Sync + 'static {
    /// The names that a spec of this family may start with.
    const NAMES: &'static [&'static str];
    /// The learned data. If it is [`Arrays`], it is shown, handed out and assigned with no further
    /// code.
    type Learned: Any + Clone + Debug + Send + Sync;
    /// The frozen form of [`Self::Learned`] in a model file.
    type Stored: Stored<Self::Learned> + Serialize + DeserializeOwned;

    /// Reads a spec that starts with one of [`Self::NAMES`].
    fn read(name: &str, keys: &mut Keys) -> Result<Self>;

    /// Lists of `key=value` that say what a key means where a file's spec leaves it out. New models
    /// may get other defaults, but these never change. A key that is always displayed needs none.
    fn file_defaults(_name: &str, _spec: &str) -> Vec<&'static str> {
        Vec::new()
    }

    fn properties(self) -> Properties;

    /// The models that `compare` runs on these rows when none is named.
    fn compared(_examples: &Examples) -> Vec<Self> {
        Vec::new()
    }

    /// Returns the parameters with everything that was tuned stated, and what was learned.
    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, Self::Learned)>;

    /// Builds the estimator. `learned` may come from a damaged file, so this checks that it fits
    /// the layout. A classifier applies [`TrainingInfo::prior_ratios`] itself.
    fn build(
        self,
        learned: &Self::Learned,
        training: TrainingInfo,
        progress: &dyn Monitor,
    ) -> Built;

    /// Writes what [`Estimator::describe`] does not: any k-NN's distance, and the learned data.
    fn describe(
        learned: &Self::Learned,
        built: &dyn Estimator,
        names: &Names,
        into: &mut Inspection,
    ) {
        built.knn().inspect(|knn| knn.describe_distance(names, into));
        (learned as &dyn Any).downcast_ref().inspect(|arrays| into.show(arrays));
    }

    /// Returns what the model learned, as arrays. Those that are costly to compute come in named
    /// groups.
    fn arrays(
        self,
        learned: &Self::Learned,
        _: &dyn Estimator,
        training: TrainingInfo,
        _group: &str,
    ) -> Result<Arrays> {
        let of_rows = || training.rows.map(Examples::targets_and_weights);
        Ok((learned as &dyn Any).downcast_ref().cloned().or_else(of_rows).unwrap_or_default())
    }

    /// Returns what these rows alone add to a model, with every setting, cut point and weight kept.
    fn learn_more(
        self,
        learned: &Self::Learned,
        _: &Examples,
        _: FitContext,
    ) -> Result<Self::Learned> {
        Ok(learned.clone())
    }

    /// Adds what [`Self::learn_more`] gave, or takes it away if `sign` is −1. Returns false if the
    /// two do not go together.
    fn add(_learned: &mut Self::Learned, _more: &Self::Learned, _sign: f64) -> Result<bool> {
        Ok(true)
    }

    /// Renumbers for an extended encoder and target. `classes` has each old class's new index.
    fn renumber(_learned: &mut Self::Learned, _: &Layout, _: &Renumbering, _classes: &[usize]) {}

    /// Returns the additive model that the learned data contains, if any.
    fn curves(_learned: &Self::Learned) -> Option<&Additive> {
        None
    }

    /// Fits again on all the rows what does not merge as sums do, with every setting kept. The
    /// members of a blend pass one fit of their [`Self::curves`] on through `shared`.
    fn refit(
        self,
        _learned: &mut Self::Learned,
        _shared: &mut Option<Additive>,
        _rows: &Examples,
        _: FitContext,
    ) -> Result<()> {
        Ok(())
    }
}
