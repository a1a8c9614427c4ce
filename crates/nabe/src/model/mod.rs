//! A fitted model: the one thing that the command, Python and the pictures all call.

mod coverage;
mod describe;
mod drift;
mod evaluator;
mod export;
mod exposure;
mod file;
mod forget;
mod impute;
mod neighbors;
mod notes;
mod outliers;
mod radius;
mod reasons;
mod safety;
mod sample;
pub mod shards;
mod state;
mod stored;
mod stream;
mod threshold;
mod update;

use std::sync::{Arc, OnceLock};

use nabe_core::error::ensure_valid;
use nabe_core::features::{Field, Layout, Points};
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::parallel::BuiltOnce;
use nabe_core::store::Source;
use nabe_core::table::{Arrays, Matrix, Table};
use nabe_core::writer::Audience;
use nabe_kernels::Mapping;
use nabe_models::conformal::HeldOutErrors;
use nabe_models::data::{Examples, Objective, Prepared};
use nabe_models::drift::Profile;
use nabe_models::families::knn::{Knn, TrainingStats};
use nabe_models::family::{Estimator, FitContext};

pub use describe::ClassStatistics;
pub use evaluator::Evaluator;
pub use neighbors::Neighbors;
pub use reasons::Reason;
pub use stream::Trainer;
pub use threshold::Threshold;
pub use update::Change;

use crate::{Dataset, Error, Feature, Progress, Result, Roles, Settings, Spec, Task, Warning};
use state::ModelState;

/// A fitted classifier or regressor. It never changes, so threads can share it.
pub struct Model {
    state: ModelState,
    layout: Arc<Layout>,
    objective: Objective,
    prior_ratios: Option<Vec<f64>>,
    /// The estimator. Building it takes longer the more rows are kept, so after opening a large
    /// file or adding rows it is deferred to the first query.
    estimator: BuiltOnce<Box<dyn Estimator>>,
    /// The file that the state's arrays lie in. See [`Self::intact`].
    file: Option<Arc<Mapping>>,
    /// The mapped file from which this model, or one that it was updated from, was opened.
    source: Option<Arc<Source>>,
    /// The users who may read the files that the model came from.
    audience: Audience,
    /// The held-out errors that are measured on first use. See [`HeldOutErrors::Deferred`].
    deferred_errors: coverage::DeferredErrors,
    /// Lists neighbours for a model that keeps its rows but has no k-NN in it.
    plain_knn: OnceLock<Knn>,
    /// The drift profile of a model that keeps its rows. Other models store their profile.
    profile_of_rows: BuiltOnce<Profile>,
}

/// A model's predictions for the rows of a table, in order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predictions {
    /// The outputs in row-major order: a probability for each of [`Model::classes`], or one
    /// regression value.
    pub outputs: Vec<f64>,
    /// Each row's predicted class, as a position in [`Model::classes`]. It is empty for regression.
    pub classes: Vec<usize>,
    /// The lower and upper end of each row's interval. [`Model::predict_covering`] fills it for
    /// regression.
    pub intervals: Vec<[f64; 2]>,
    /// Whether each class is in each row's set, in row-major order. [`Model::predict_covering`]
    /// fills it for classification.
    pub sets: Vec<bool>,
    /// Warnings about the rows, such as values that training never saw or spelt differently.
    pub warnings: Vec<Warning>,
}

impl Predictions {
    /// Puts each row's decision in its set, if there are sets.
    fn include_decisions(&mut self) {
        let classes = self.sets.len().checked_div(self.classes.len()).unwrap_or(0);
        for (set, &class) in self.sets.chunks_exact_mut(classes.max(1)).zip(&self.classes) {
            set[class] = true;
        }
    }
}

impl Model {
    /// Tunes what the spec leaves open, and learns from every row.
    pub fn fit(
        data: &Dataset,
        spec: &Spec,
        settings: &Settings,
        progress: &dyn Progress,
    ) -> Result<Self> {
        data.require_one_label()?;
        spec.params.check_constraints(settings)?;
        let Prepared { mut encoder, mut examples, objective } =
            data.prepare(spec.params.tokens(), settings)?;
        let Examples { layout, points, origins, .. } = &examples;
        points.numbers.check_loan(false)?;
        spec.params.check_rows(layout, points, &|row| origins[row])?;
        let cancel_only = CancelOnly(&progress);
        let context = FitContext::under(settings, &objective, &cancel_only);
        if spec.params.properties().needs_twins {
            examples = examples.with_twins(&cancel_only)?;
        }
        let mut learned = spec.params.fit(&examples, context)?;
        let redundancy = examples.redundancy;
        if data.has_text() && learned.tokens() != spec.params.tokens() {
            // Tuning tried kinds of term that the chosen model does not use.
            Prepared { encoder, examples, .. } = data.prepare(learned.tokens(), settings)?;
            examples.redundancy = redundancy;
            learned = learned.learn_more(&examples, context)?;
            learned.refit(&mut None, &examples, FitContext { deadline: None, ..context })?;
        }
        examples.groups = data.labelled.stored_groups(&data.roles, 0);
        let errors = coverage::errors_at_training(&mut learned);
        let keeps_rows = learned.keeps_rows();
        let keeps_names = keeps_rows && !data.roles.id_is_guess;
        let mut settings = settings.clone();
        settings.arrays.drop_start();
        if !settings.monotone.is_empty() {
            // Later rows may make the other class the rarer.
            settings.positive = objective.positive.map(|class| data.classes()[class].clone());
        }
        let profile =
            if keeps_rows { None } else { drift::profile_to_keep(&examples, None, &cancel_only)? };
        let state = ModelState {
            spec: spec.clone(),
            roles: data.roles.clone(),
            settings,
            target: data.target.clone(),
            encoder,
            totals: examples.totals(),
            rows_read: data.labelled.rows_read,
            rows_tuned: None,
            learned,
            errors,
            names: if keeps_names { data.labelled.kept_names() } else { Default::default() },
            rows: keeps_rows.then_some(examples),
            profile,
            stats: None,
            prebuilt: Vec::new(),
        };
        Self::build(state, &cancel_only)
    }

    fn build(state: ModelState, progress: &dyn Monitor) -> Result<Self> {
        Self::unbuilt(state, None)?.built(progress)
    }

    fn built(self, progress: &dyn Monitor) -> Result<Self> {
        Ok(Self { estimator: self.new_estimator(progress)?.into(), ..self })
    }

    fn unbuilt(mut state: ModelState, file: Option<Arc<Mapping>>) -> Result<Self> {
        let layout = state.layout()?;
        let totals = &state.totals;
        ensure_valid(
            totals.len() == layout.outputs()
                && totals.iter().all(|total| *total >= 0.0 && total.is_finite()),
            "classes",
        )?;
        let is_whole =
            |stats: &TrainingStats| stats.column_stats.is_some() && stats.is_valid_for(&layout);
        ensure_valid(state.stats.as_ref().is_none_or(is_whole), "shards")?;
        if let Some(rows) = &mut state.rows {
            rows.layout = layout.clone();
            rows.points.numbers = rows.points.numbers.clone().kept();
        }
        if let HeldOutErrors::Measured(errors) = &state.errors {
            errors.validate(&layout)?;
        }
        state.profile.iter().try_for_each(|profile| profile.validate(&layout))?;
        let objective = Objective::new(&state.settings, &state.target, totals)?;
        let prior_ratios = objective.prior_ratios(totals);
        Ok(Self {
            state,
            layout,
            objective,
            prior_ratios,
            estimator: BuiltOnce::default(),
            file,
            source: None,
            audience: Audience::Everyone,
            deferred_errors: coverage::DeferredErrors::default(),
            plain_knn: OnceLock::new(),
            profile_of_rows: BuiltOnce::default(),
        })
    }

    fn new_estimator(&self, progress: &dyn Monitor) -> Result<Box<dyn Estimator>> {
        let state = &self.state;
        std::hint::black_box((&state.names.text[..], &state.names.ends[..]));
        self.intact(state.rows.as_ref().map_or(Ok(()), Examples::validate))?;
        let training = state.training_info(&self.layout, self.prior_ratios.as_deref());
        let estimator = self.intact(state.learned.build(training, progress))?;
        // As in scikit-learn, `partial_fit` may bring more rows, so k is checked when predicting.
        if let (Some(knn), false) = (estimator.downcast::<Knn>(), state.roles.as_given) {
            knn.check_k()?;
        }
        Ok(estimator)
    }

    pub(crate) fn estimator(&self, progress: &dyn Monitor) -> Result<&dyn Estimator> {
        self.check_unchanged()?;
        let build = || self.guarded(|| self.new_estimator(&CancelOnly(progress)));
        Ok(&**self.estimator.get_or_build(build)?)
    }

    /// Returns the fraction of the true neighbours that held-out rows found. It is 1 for exact
    /// search.
    pub fn recall(&self) -> Result<f64> {
        Ok(self.estimator(&())?.recall())
    }

    /// Returns the spec as it was requested, before tuning.
    pub fn spec(&self) -> &Spec {
        &self.state.spec
    }

    /// Returns the spec with every tuned value filled in.
    pub fn tuned_spec(&self) -> Spec {
        self.state.learned.params().into()
    }

    /// Returns the roles that columns had in training, with the target and any row names filled in.
    pub fn roles(&self) -> &Roles {
        &self.state.roles
    }

    /// Returns the settings that the model was fitted with.
    pub fn settings(&self) -> &Settings {
        &self.state.settings
    }

    /// Returns the target column's name.
    pub fn target(&self) -> &str {
        &self.state.target.name
    }

    /// Names the quantity that [`explain`](Self::explain) and the curves measure: the target, or
    /// its rate per unit of exposure.
    pub fn quantity(&self) -> String {
        self.state.target.quantity()
    }

    /// Returns how the target was written in training, where that is known.
    pub fn target_notation(&self) -> Option<&nabe_core::table::Notation> {
        self.state.target.notation.as_ref()
    }

    /// Returns the task: classification or regression.
    pub fn task(&self) -> Task {
        self.state.target.task
    }

    /// Returns the classes in the order of the probabilities. The list is empty for regression.
    pub fn classes(&self) -> &[String] {
        &self.state.target.classes
    }

    /// Returns the columns that a prediction needs.
    pub fn features(&self) -> Vec<Feature> {
        let exposure = self.state.roles.exposure_feature();
        self.state.encoder.features().into_iter().chain(exposure).collect()
    }

    /// Returns the columns that an update reads. These include columns that have been constant so
    /// far, which are optional.
    #[doc(hidden)]
    pub fn training_features(&self) -> Vec<Feature> {
        let exposure = self.state.roles.exposure_feature();
        self.state.encoder.fields.iter().map(Field::feature).chain(exposure).collect()
    }

    /// Predicts each row of the table. Columns are matched by name, and others are ignored.
    /// Progress advances by rows.
    pub fn predict(&self, table: &Table, progress: &dyn Progress) -> Result<Predictions> {
        let mut warnings = Vec::new();
        let outputs = self.outputs_noting(table, &mut warnings, &progress)?;
        Ok(self.decide(outputs, warnings))
    }

    /// Predicts each row, and returns only [`Predictions::outputs`].
    pub fn outputs(&self, table: &Table, progress: &dyn Progress) -> Result<Vec<f64>> {
        self.outputs_noting(table, &mut Vec::new(), &progress)
    }

    fn outputs_noting(
        &self,
        table: &Table,
        warnings: &mut Vec<Warning>,
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        self.check_predicts()?;
        let estimator = self.estimator(progress)?;
        self.layout.require_outputs(estimator.members().len() * table.rows())?;
        self.guarded(|| {
            let points = self.encode_noting(table, warnings)?;
            warnings.extend(self.note_empty_columns(table));
            warnings.extend(self.note_far_dates(&points));
            warnings.extend(self.note_far_numbers(&points, &CancelOnly(progress))?);
            let exposures = self.exposures(table)?;
            warnings.extend(exposures.as_deref().and_then(|all| self.note_exposures(all)));
            let mut outputs = estimator.predict(&points, progress)?;
            for (output, exposure) in outputs.iter_mut().zip(exposures.iter().flatten()) {
                *output = output.max(0.0) * exposure;
            }
            Ok(outputs)
        })
    }

    /// Returns ln P(c) + ln p(row | c) for each row, and each class or mixture component c.
    pub fn log_joint(&self, table: &Table, progress: &dyn Progress) -> Result<Vec<f64>> {
        let estimator = self.estimator(&progress)?;
        self.layout.require_outputs(table.rows())?;
        self.guarded(|| estimator.log_joint(&self.encode(table)?, &progress))
    }

    /// Returns a score for each row: a log density or an outlier factor.
    pub fn score_rows(&self, table: &Table, progress: &dyn Progress) -> Result<Vec<f64>> {
        let estimator = self.estimator(&progress)?;
        self.guarded(|| estimator.score_rows(&self.encode(table)?, &progress))
    }

    /// Applies the learned projection to the rows.
    pub fn transform(&self, table: &Table, progress: &dyn Progress) -> Result<Matrix> {
        let estimator = self.estimator(&progress)?;
        self.guarded(|| estimator.transform(&self.encode(table)?, &progress))
    }

    /// Returns the fitted parameters by name. Those that are costly to compute are in a named
    /// `group`.
    pub fn arrays(&self, group: &str) -> Result<Arrays> {
        let training = self.state.training_info(&self.layout, self.prior_ratios.as_deref());
        self.guarded(|| self.state.learned.arrays(self.estimator(&())?, training, group))
    }

    /// Returns a copy of the model with some of its [`arrays`](Self::arrays) replaced, if its
    /// family allows that.
    pub fn assigned(&self, arrays: &Arrays) -> Result<Self> {
        let mut state = self.state_to_change()?;
        state.learned.assign(arrays)?;
        Ok(Self::build(state, &())?.descended_from(self))
    }

    /// Fails if the model needs a target to predict and was fitted without one.
    pub fn check_predicts(&self) -> Result<()> {
        if self.spec().has_target() { self.require_target("predict") } else { Ok(()) }
    }

    fn require_target(&self, action: &'static str) -> Result<()> {
        let refusal = || Error::unsupported(self.spec(), action, "it was fitted without a target");
        if self.state.roles.unlabelled { Err(refusal()) } else { Ok(()) }
    }

    /// Returns the numeric columns as the model reads them, in the order of
    /// [`ClassStatistics::means`].
    #[doc(hidden)]
    pub fn numbers(&self, table: &Table) -> Result<Matrix> {
        Ok(self.state.encoder.encode(table, &mut Vec::new())?.numbers)
    }

    pub(crate) fn encode(&self, table: &Table) -> Result<Points> {
        self.intact(self.encode_noting(table, &mut Vec::new()))
    }

    /// Encodes the rows that these predictions were made for, after checking that the shapes match.
    fn encode_again(&self, table: &Table, predicted: &Predictions) -> Result<Points> {
        let decisions = if self.layout.classes > 0 { table.rows() } else { 0 };
        let fits = predicted.outputs.len() == table.rows() * self.layout.outputs()
            && predicted.classes.len() == decisions
            && predicted.classes.iter().all(|&class| class < self.layout.classes);
        let refusal =
            || Error::Shape("these predictions are for other rows or another model".into());
        if fits { self.encode(table) } else { Err(refusal()) }
    }

    pub(crate) fn decide(&self, outputs: Vec<f64>, warnings: Vec<Warning>) -> Predictions {
        let rule = self.state.learned.rule(&self.objective);
        let classes = match self.layout.classes {
            0 => Vec::new(),
            classes => outputs.chunks_exact(classes).map(|output| rule.decide(output)).collect(),
        };
        Predictions { outputs, classes, intervals: Vec::new(), sets: Vec::new(), warnings }
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Model({})", self.tuned_spec())
    }
}
