//! The body of a model file.

use nabe_core::error::ensure_valid;
use nabe_core::store::arrays::Growing;
use nabe_core::store::encoder::Encoder;
use nabe_core::store::words::Names;
use nabe_core::store::{Content, Contents, Opened};
use nabe_core::stored_structs;
use nabe_models::conformal::stored::HeldOutErrors;
use nabe_models::data::stored::{Examples, Roles, Settings, Target};
use nabe_models::drift::stored::Profile;
use nabe_models::families::knn::KnnSpec;
use nabe_models::families::outlier_factor::OutlierSpec;
use nabe_models::families::{Fitted, StoredFit};
use nabe_models::family::StoredSpec;
use nabe_models::family::stored::{Prebuilt, ShardStats};
use serde_json::Value;

use super::ModelState;
use crate::{Error, Result};

stored_structs! {
    pub struct Body <=> ModelState {
        spec: StoredSpec,
        roles: Roles,
        settings: Settings,
        target: Target,
        encoder: Encoder,
        totals: Vec<f64>,
        rows_read: usize,
        #[serde(default)]
        rows_tuned: Option<usize>,
        learned: StoredFit,
        rows: Option<Growing<Examples>>,
        names: Growing<Names>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        profile: Option<Profile>,
        #[serde(rename = "census")]
        stats: Option<ShardStats>,
        #[serde(default)]
        prebuilt: Vec<Prebuilt>,
        #[serde(default)]
        errors: HeldOutErrors,
    }
}

impl ModelState {
    pub(super) fn contents(&self, header: String) -> Result<Contents> {
        Contents::new::<Body, _>(Content::Model, header, self)
    }

    pub(super) fn read_from(file: &Opened) -> Result<Self> {
        match file.content {
            Content::Model => {}
            Content::Index => return Err(Error::HoldsIndex),
            Content::MultiLabel => return Err(Error::HoldsLabels),
        }
        let mut state: Self = file.body::<Body, _>()?;
        // Some files count documents for the sparse columns too, which come before the words.
        if let Some(stats) = &mut state.stats {
            let words = state.encoder.vocabulary.len();
            stats.documents.drain(..stats.documents.len().saturating_sub(words));
        }
        ensure_valid(state.target.is_valid(), "classes")?;
        state.encoder.validate(file.size())?;
        state.migrate_outlier_factor();
        Ok(state)
    }

    /// In formats 1 and 2, Python saved an outlier factor as a k-NN that lists one more row.
    fn migrate_outlier_factor(&mut self) {
        let (Fitted::Knn(search, _), true) = (&self.learned, self.roles.unlabelled) else { return };
        let note = self.settings.note.as_deref().and_then(|note| note.parse::<Value>().ok());
        let Some(note) = note.filter(|note| note["estimator"] == "LocalOutlierFactor") else {
            return;
        };
        let contamination =
            note["parameters"]["contamination"].as_f64().filter(|it| (0.0..=0.5).contains(it));
        let search = KnnSpec { k: search.k.map(|k| k.max(2) - 1), ..*search };
        self.learned =
            Fitted::OutlierFactor(OutlierSpec { search, contamination, fills: false }, ());
        self.spec = self.learned.params().into();
    }
}
