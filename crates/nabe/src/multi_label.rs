//! A model for targets with several labels in a row, by binary relevance.

use std::path::Path;
use std::sync::Arc;

use nabe_core::error::ensure_valid;
use nabe_core::monitor::CancelOnly;
use nabe_core::store::arrays::Section;
use nabe_core::store::{Content, Contents, Opened};
use nabe_core::stored_structs;
use nabe_core::table::Table;
use nabe_core::writer::{Audience, Lock};
use nabe_kernels::Buffer;
use nabe_models::data::{LabelSets, Labelled, Objective, Target};
use nabe_models::scoring::{LabelPredictions, evaluate_labels};

use crate::{
    Code, Dataset, Error, Evaluation, Model, Predictions, Progress, Result, Roles, Settings, Spec,
    Warning,
};

/// A multi-label classifier. It has a [`Model`] of two classes for each label, in which the second
/// class means that a row has the label.
#[derive(Clone, Debug)]
pub struct MultiLabel {
    sets: LabelSets,
    models: Vec<Arc<Model>>,
    audience: Audience,
}

/// The stored parts of a multi-label model. Each model is kept as the bytes of a model file.
pub struct Parts {
    separator: char,
    labels: Vec<String>,
    models: Vec<Buffer<u8>>,
}

stored_structs! {
    pub struct Body <=> Parts {
        separator: char,
        labels: Vec<String>,
        models: Vec<Section>,
    }
}

impl MultiLabel {
    /// Fits a model for each label of a dataset that has a [separator](Roles::separator). The
    /// labels share any time limit.
    pub fn fit(
        data: &Dataset,
        spec: &Spec,
        settings: &Settings,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let refusal = || Error::Setting("a multi-label target needs a separator".into());
        let sets = data.label_sets()?.ok_or_else(refusal)?;
        let mut settings = LabelSets::binary_settings(settings)?;
        settings.time_limit = settings.time_limit.map(|limit| limit / sets.labels.len() as u32);
        let fit = |label: &String| {
            Model::fit(&data.for_label(&sets, label), spec, &settings, progress).map(Arc::new)
        };
        let models = sets.labels.iter().map(fit).collect::<Result<_>>()?;
        Self::from_models(sets.labels, sets.separator, models)
    }

    /// Joins models that were fitted on the same columns, one for each label.
    pub fn from_models(
        labels: Vec<String>,
        separator: char,
        models: Vec<Arc<Model>>,
    ) -> Result<Self> {
        let are_binary = models.iter().all(|model| model.classes().len() == 2);
        if labels.is_empty() || labels.len() != models.len() || !are_binary {
            return Err(Error::Shape("each label needs one model of two classes".into()));
        }
        let audience = models.iter().fold(Audience::Everyone, |all, it| all.and(it.audience()));
        Ok(Self { sets: LabelSets { separator, labels }, models, audience })
    }

    /// Returns the labels, in the order of the models.
    pub fn labels(&self) -> &[String] {
        &self.sets.labels
    }

    /// Returns the character between the labels of a cell.
    pub fn separator(&self) -> char {
        self.sets.separator
    }

    /// Returns the model of each label. There is at least one.
    pub fn models(&self) -> &[Arc<Model>] {
        &self.models
    }

    /// Returns the predictions of each label's model.
    pub fn predict(&self, table: &Table, progress: &dyn Progress) -> Result<Vec<Predictions>> {
        self.models.iter().map(|model| model.predict(table, progress)).collect()
    }

    /// Scores the model on labelled rows. `roles` may name another target or weight column than
    /// training had. A label that training never saw counts as missed.
    pub fn evaluate(
        &self,
        table: Table,
        roles: &Roles,
        progress: &dyn Progress,
    ) -> Result<(Evaluation, Vec<Warning>)> {
        let first = &self.models[0];
        let name = roles.target.as_deref().unwrap_or(first.target());
        let (mut read, binary) = (Roles::with_target(name), LabelSets::binary_target(name));
        read.weight = roles.weight.clone().or(first.roles().weight.clone());
        let mut target = Target { classes: Vec::new(), as_given: false, ..binary.clone() };
        let (mut warnings, mut sets) = (Vec::new(), self.sets.clone());
        let rows = Labelled::read(table, &read, &mut target, &mut warnings)?;
        let count = rows.targets.len();
        if count == 0 {
            return Err(Error::NoRows);
        }
        sets.extend(&target.classes);
        warnings.extend(sets.labels.get(self.models.len()).map(|label| {
            let message = format!("training never saw the label {label:?}, so it counts as missed");
            Warning::about(name, Code::Unseen, message)
        }));
        let predicted = self.predict(&rows.table, progress)?;
        warnings.extend_from_slice(&predicted[0].warnings);
        let truth = |label: &String| sets.indicator(label, &target.classes, &rows.targets);
        let truths = Vec::from_iter(sets.labels.iter().map(truth));
        let never = ([1.0, 0.0].repeat(count), vec![0; count]);
        let answers = predicted.iter().map(|it| (&it.outputs, &it.classes));
        let pairs = answers.chain(std::iter::repeat((&never.0, &never.1))).zip(&truths);
        let pairs = Vec::from_iter(pairs.map(|((outputs, decisions), targets)| LabelPredictions {
            outputs,
            decisions,
            targets,
        }));
        let settings = LabelSets::binary_settings(&Settings::default())?;
        let objective = Objective::new(&settings, &binary, &[0.0; 2])?;
        let weights = rows.weights.unwrap_or_else(|| vec![1.0; count]);
        Ok((evaluate_labels(&sets.labels, &pairs, &weights, &objective), warnings))
    }

    /// Limits who may read the files that the model is saved to.
    #[doc(hidden)]
    #[must_use]
    pub fn readable_by(self, audience: Audience) -> Self {
        let limit = |model| match Arc::<Model>::try_unwrap(model) {
            Ok(model) => model.readable_by(audience).into(),
            Err(shared) => shared,
        };
        let models = self.models.into_iter().map(limit).collect();
        Self { audience: self.audience.and(audience), models, ..self }
    }

    /// Writes all the labels' models to one file, in the same way as [`Model::save`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_cancellable(path.as_ref(), &())
    }

    #[doc(hidden)]
    pub fn save_cancellable(&self, path: &Path, progress: &dyn Progress) -> Result<()> {
        let LabelSets { separator, labels } = self.sets.clone();
        let first = &self.models[0];
        let header = serde_json::json!({
            "spec": first.spec(), "target": first.target(), "labels": labels, "columns": first.features(),
        });
        let models = self.models.iter().map(|model| Ok(model.to_bytes()?.into()));
        let parts = Parts { separator, labels, models: models.collect::<Result<_>>()? };
        let contents = Contents::new::<Body, _>(Content::MultiLabel, header.to_string(), &parts)?;
        Lock::save(path, self.audience, &CancelOnly(&progress), |file| {
            contents.write(file).map(drop)
        })
    }

    /// Reads a file that [`save`](Self::save) wrote. [`Model::load`] refuses such a file with
    /// [`Error::HoldsLabels`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(&Opened::from_path(path.as_ref())?)
    }

    /// Reads a model like [`load`](Self::load), from the bytes of its file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::open(&Opened::from_bytes(bytes)?)
    }

    fn open(file: &Opened) -> Result<Self> {
        match file.content {
            Content::MultiLabel => {}
            Content::Index => return Err(Error::HoldsIndex),
            Content::Model => return Err(Error::Shape("this model has one target".into())),
        }
        let Parts { separator, labels, models } = file.body::<Body, _>()?;
        let open = |bytes: &Buffer<u8>| Model::from_bytes(bytes).map(Arc::new);
        let found =
            Self::from_models(labels, separator, models.iter().map(open).collect::<Result<_>>()?);
        ensure_valid(found.is_ok(), "labels")?;
        Ok(found?.readable_by(file.audience))
    }
}
