//! The `Family` and `Estimator` implementations of the Bayes classifiers.

use strum::{VariantArray, VariantNames};

use super::discriminant::Discriminant;
use super::{Bayes, BayesSpec, BayesStats, Density, aode_is_worth_trying, tune_bayes};
use crate::family::prelude::*;
use crate::family::value_in;

impl Family for BayesSpec {
    const NAMES: &'static [&'static str] = <Density as VariantNames>::VARIANTS;
    type Learned = BayesStats;
    type Stored = super::stored::BayesStats;

    fn read(name: &str, keys: &mut Keys) -> Result<Self> {
        Self::from_keys(name.parse().unwrap_or(Density::NaiveBayes), keys)
    }

    fn file_defaults(name: &str, spec: &str) -> Vec<&'static str> {
        const TOKENS: &str = Keys::TOKEN_DEFAULTS;
        const ALL: &str = "alpha=1,gaps=false,declared=false,text=multinomial,presence=false,\
                           fractions=false,norm=false,threshold=0";
        const DISCRIMINANT: &str = "floor=1e-9,categories=independent,spherical=0,identity=0,\
                                    ledoit-wolf=false";
        const MIXTURE: &str = "covariance=full,rounds=100,tolerance=1e-3";
        match name {
            "naive-bayes" => vec![TOKENS, ALL, "floor=1e-9,numeric=gaussian"],
            "aode" => vec![TOKENS, ALL, "floor=1e-9,backoff=0"],
            "lda" => vec![TOKENS, ALL, DISCRIMINANT, "solver=cholesky,tol=1e-4"],
            "qda" => vec![TOKENS, ALL, DISCRIMINANT],
            "gmm" if value_in(spec, "components").is_some_and(|count| count != "auto") => {
                vec![TOKENS, ALL, "floor=1e-6", MIXTURE]
            }
            "gmm" => vec![TOKENS, ALL, "floor=1e-3", MIXTURE],
            _ => vec![TOKENS, ALL, "floor=1e-9,recall=1"],
        }
    }

    fn properties(self) -> Properties {
        Properties {
            targets: Targets::Classes,
            keeps_rows: self.keeps_rows(),
            streams: self.is_counts_and_moments(),
            not_updatable: self.why_not_updatable(),
            has_coverage: self.keeps_rows(),
            has_sql: matches!(self.density, Density::NaiveBayes | Density::Lda)
                && self.numeric != super::Numeric::Kernel,
            tokens: self.tokens,
            ..Properties::default()
        }
    }

    fn compared(examples: &Examples) -> Vec<Self> {
        let layout = &examples.layout;
        let varied = |weights: &[f64]| weights.iter().filter(|&&weight| weight > 0.0).count();
        let (numbers, categories) =
            (varied(&layout.number_weights), varied(&layout.category_weights));
        // A full covariance costs the cube of the columns; k-NN densities and mixtures have too few
        // rows in many dimensions.
        let applies = |density: &Density| match density {
            Density::NaiveBayes => true,
            _ if layout.has_media => false,
            Density::Aode => {
                categories >= 2 && layout.dense_columns() <= 200 && aode_is_worth_trying(examples)
            }
            Density::Lda => (1..=2000).contains(&numbers),
            Density::Qda => (1..=1000).contains(&numbers),
            Density::Gmm | Density::KnnDensity => (1..=100).contains(&numbers),
        };
        let densities = <Density as VariantArray>::VARIANTS.iter().copied();
        densities.filter(|it| layout.classes > 0 && applies(it)).map(Self::new).collect()
    }

    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, BayesStats)> {
        let spec = tune_bayes(self, examples, context)?;
        Ok((spec, BayesStats::new(&spec, examples, context)?))
    }

    fn build(self, stats: &BayesStats, training: TrainingInfo, progress: &dyn Monitor) -> Built {
        Ok(Box::new(Bayes::new(&self, stats, training, progress)?))
    }

    fn describe(stats: &BayesStats, built: &dyn Estimator, names: &Names, into: &mut Inspection) {
        built.downcast::<Bayes>().inspect(|bayes| bayes.describe_classes(stats, names, into));
    }

    fn arrays(
        self,
        stats: &BayesStats,
        estimator: &dyn Estimator,
        _: TrainingInfo,
        group: &str,
    ) -> Result<Arrays> {
        match estimator.downcast::<Bayes>().filter(|_| self.needs_covariance()) {
            Some(bayes) => Discriminant::arrays(self, stats, &bayes.priors, group),
            None => Ok(Arrays::default()),
        }
    }

    fn learn_more(
        self,
        stats: &BayesStats,
        examples: &Examples,
        context: FitContext,
    ) -> Result<BayesStats> {
        stats.refit_on(&self, examples, context)
    }

    fn add(stats: &mut BayesStats, more: &BayesStats, sign: f64) -> Result<bool> {
        if stats.can_add(more) { stats.add(more, sign).map(|()| true) } else { Ok(false) }
    }

    fn renumber(stats: &mut BayesStats, layout: &Layout, change: &Renumbering, classes: &[usize]) {
        stats.renumber(layout, change, classes);
    }
}

impl Estimator for Bayes {
    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        self.posterior(points, progress)
    }

    fn log_joint(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        self.for_blocks(points, progress, |_| {})
    }

    fn sql(&self, query: &mut crate::sql::Query) -> Result<Vec<String>> {
        self.scores_sql(query)
    }

    fn explain(&self, query: &Query, into: &mut Explanation) -> Result<()> {
        if let Some(versus) = query.versus {
            into.evidence = self.evidence(query.point, versus, query.names)?;
        }
        Ok(())
    }

    fn prebuilt(&self, with_words: bool) -> Prebuilt {
        let mut parts = self.parts.iter().filter(|_| with_words);
        Prebuilt {
            class_indexes: self.parts.iter().flat_map(|part| part.class_indexes()).collect(),
            word_logs: parts.find_map(|part| part.word_logs()),
            ..Prebuilt::default()
        }
    }

    fn recall(&self) -> f64 {
        self.parts.iter().map(|part| part.recall()).fold(1.0, f64::min)
    }
}
