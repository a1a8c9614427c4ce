//! The registry of model families. Each has a folder here, and implements [`Family`].

pub mod additive;
pub mod auto;
pub mod baseline;
pub mod bayes;
pub mod centroid;
pub mod density;
pub mod imputer;
pub mod knn;
pub mod kriging;
pub mod mixture;
pub mod nca;
pub mod outlier_factor;
pub mod radius;
pub mod svm;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::TokenizerOptions;
use nabe_core::store::{Opened, Sections, Stored};

use crate::data::{DecisionRule, Metric, Objective, Settings};
use crate::family::prelude::*;
use crate::family::registry;

// `compare` runs them in this order, so that between equal scores the simpler model leads.
registry! {
    Baseline(baseline::Baseline) = "sum",
    Knn(knn::KnnSpec) = "relevance",
    Bayes(bayes::BayesSpec) = "summary",
    Additive(additive::AdditiveSpec) = "additive",
    Kriging(kriging::KrigingSpec) = "kriging",
    Svm(svm::SvmSpec) = "svm",
    Auto(auto::Auto) = "recipe",
    Centroid(centroid::CentroidSpec) = "centroid",
    Radius(radius::RadiusSpec) = "radius",
    OutlierFactor(outlier_factor::OutlierSpec) = "outlier-factor",
    Imputer(imputer::ImputerSpec) = "imputer",
    Density(density::DensitySpec) = "kernel-density",
    Mixture(mixture::MixtureSpec) = "mixture",
    Nca(nca::NcaSpec) = "nca",
}

impl Params {
    pub const AUTO: Self = Self::Auto(auto::Auto);

    pub fn tokens(self) -> TokenizerOptions {
        self.properties().tokens
    }

    /// Fails unless the model honours any monotone constraints of these settings.
    pub fn check_constraints(self, settings: &Settings) -> Result<()> {
        if settings.monotone.is_empty() || self.properties().is_monotone {
            return Ok(());
        }
        let fault = format!(
            "{self} cannot honour a monotone constraint; kriging and auto can, and so can "
        );
        Err(Error::Options(Advice::new(fault).option(OptionName::Model, "additive")))
    }

    /// Fails unless the model can learn this many classes, where 0 means regression.
    pub fn check_task(self, classes: usize) -> Result<()> {
        let (action, reason) = match (self.properties().targets, classes) {
            (Targets::Classes, 0) => (
                "predict amounts",
                "knn, radius, additive, kriging, svm, auto, mean and median do regression",
            ),
            (Targets::Numbers, 1..) => ("predict classes", "zero-r is their baseline"),
            (Targets::Unused, 1..) => ("predict classes", "it learns from rows without a target"),
            _ => return Ok(()),
        };
        Err(Error::unsupported(self, action, reason))
    }
}

impl Fitted {
    /// Builds on the training rows of a fold.
    pub fn built_on(&self, train: &Examples, context: FitContext) -> Built {
        let totals = train.totals();
        let prior_ratios = context.objective.prior_ratios(&totals);
        let training = TrainingInfo {
            prior_ratios: prior_ratios.as_deref(),
            seed: context.seed,
            ..TrainingInfo::of(train, &totals)
        };
        self.build(training, context.progress)
    }

    pub fn predict_from(
        &self,
        train: &Examples,
        queries: &Points,
        context: FitContext,
    ) -> Result<Vec<f64>> {
        self.built_on(train, context)?.predict(queries, context.progress)
    }

    /// This model, or the members of a blend.
    pub fn members(&self) -> Vec<&Self> {
        match self {
            Self::Auto(_, blend) => blend.members.iter().map(|member| &member.learned).collect(),
            _ => vec![self],
        }
    }

    pub fn keeps_rows(&self) -> bool {
        self.members().iter().any(|member| member.params().properties().keeps_rows)
    }

    pub fn refits(&self) -> bool {
        self.members().iter().any(|member| member.params().properties().refits)
    }

    pub fn tokens(&self) -> TokenizerOptions {
        let each = self.members().into_iter().map(|member| member.params().tokens());
        each.fold(TokenizerOptions::default(), TokenizerOptions::union)
    }

    /// Returns the decision rule. A baseline shows what chance or the commonest class gives, so it
    /// uses costs only where cost is the metric.
    pub fn rule<'a>(&'a self, objective: &'a Objective) -> DecisionRule<'a> {
        match self {
            Self::Baseline(baseline::Baseline::ZeroR, _) if objective.metric == Metric::Cost => {
                objective.rule()
            }
            Self::Baseline(..) => DecisionRule::MostProbable,
            Self::Auto(_, auto::Ensemble { decision_weights: Some(weights), .. }) => {
                DecisionRule::Weighted(weights)
            }
            _ => objective.rule(),
        }
    }
}
