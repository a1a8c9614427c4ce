//! The plain data of a fitted model.

use std::sync::Arc;

use nabe_core::features::{Encoder, Layout};
use nabe_core::table::StringBuffer;
use nabe_models::conformal::HeldOutErrors;
use nabe_models::data::{Examples, Target};
use nabe_models::drift::Profile;
use nabe_models::families::Fitted;
use nabe_models::families::knn::{Knn, TrainingStats};
use nabe_models::family::{Prebuilt, TrainingInfo};

use crate::{Result, Roles, Settings, Spec};

/// All that a model file holds. The rest of a model is built from it.
#[derive(Clone)]
pub(crate) struct ModelState {
    pub spec: Spec,
    pub roles: Roles,
    pub settings: Settings,
    pub target: Target,
    pub encoder: Encoder,
    /// The weight of each class, or of all rows.
    pub totals: Vec<f64>,
    /// The number of rows read from all tables so far. Later rows are numbered on from there.
    pub rows_read: usize,
    /// The number of rows that the model was tuned on, once updates have changed its stored rows.
    pub rows_tuned: Option<usize>,
    pub learned: Fitted,
    pub errors: HeldOutErrors,
    /// The stored training rows, which only neighbour models keep.
    pub rows: Option<Examples>,
    /// Row names, indexed by original position. It is empty unless rows are kept and have names.
    pub names: StringBuffer,
    /// The drift profile, stored only by a model that keeps no rows.
    pub profile: Option<Profile>,
    /// The statistics of all shards, if the model is one shard of many.
    pub stats: Option<TrainingStats>,
    /// The prebuilt parts of each member. The list may be empty.
    pub prebuilt: Vec<Prebuilt>,
}

impl ModelState {
    pub fn layout(&self) -> Result<Arc<Layout>> {
        self.settings.layout(&self.encoder, &self.target)
    }

    /// Whether the model can be saved, or take more rows, without being built first.
    pub fn is_prebuilt(&self) -> bool {
        match (&self.learned, &self.rows, &self.prebuilt[..]) {
            (Fitted::Knn(spec, relevance), Some(rows), [prebuilt]) => {
                self.stats.is_none() && Knn::is_prebuilt(spec, relevance, rows, prebuilt)
            }
            _ => false,
        }
    }

    pub fn training_info<'a>(
        &'a self,
        layout: &'a Layout,
        prior_ratios: Option<&'a [f64]>,
    ) -> TrainingInfo<'a> {
        TrainingInfo {
            layout,
            rows: self.rows.as_ref(),
            stats: self.stats.as_ref(),
            prebuilt: &self.prebuilt,
            totals: &self.totals,
            prior_ratios,
            seed: self.settings.seed,
        }
    }
}
