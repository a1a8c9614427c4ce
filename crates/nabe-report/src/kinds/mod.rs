//! The kinds of picture, and what they share.

mod confusion;
mod curves;
mod density;
mod dimensions;
mod drift;
mod errors;
mod forecast;
mod importance;
mod k;
mod learning;
mod plane;
mod probabilities;
mod regions;
mod series;
mod thresholds;

use std::str::FromStr;

use nabe::advice::{Advice, OptionName};
use nabe::{Dataset, Error, HeldOut, Metric, Progress, Result, Settings, Spec};
use strum::{Display, VariantArray, VariantNames};

pub(crate) use confusion::{Counts, confusion};
pub use drift::drift_picture;
pub(crate) use errors::errors;
pub(crate) use forecast::forecast;
pub(crate) use probabilities::{calibration, roc};
pub(crate) use thresholds::{cost, precision_and_recall};

use crate::Picture;
use crate::draw::{Axis, Figure, text};

/// More classes than this cannot be told apart by colour and shape.
const MAX_CLASSES: usize = 60;
const MAX_MODELS: usize = 12;

/// The kind of a picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, VariantArray, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// The rows, over what each model predicts around them.
    #[default]
    Regions,
    /// The cell of the points that are nearest to each row.
    Voronoi,
    /// Each class's density under a Bayes classifier.
    Density,
    /// Training and validation error against k.
    K,
    /// Error against the number of training rows.
    Learning,
    /// Scores and distance contrast as useless columns are added.
    Dimensions,
    /// The confusion matrix.
    Confusion,
    /// The true positive rate against the false positive rate.
    Roc,
    /// Predicted probabilities or values against observed ones.
    Calibration,
    /// Each column's contribution to a prediction of the additive model.
    Curves,
    /// Permutation importance: what a model loses when each column is shuffled.
    Importance,
    /// Precision and recall against the threshold.
    PrecisionRecall,
    /// The mean cost against the threshold.
    Cost,
    /// Forecasts and the truth against the order.
    Forecast,
}

impl Kind {
    /// Every kind's name.
    pub const NAMES: &[&str] = <Self as VariantNames>::VARIANTS;

    fn default_models(self, has_classes: bool) -> &'static [&'static str] {
        match self {
            Self::Voronoi => &["knn:k=1"],
            Self::Curves => &["additive:pairs=0"],
            Self::Importance | Self::PrecisionRecall | Self::Cost | Self::Forecast => &["auto"],
            Self::Density => &["naive-bayes", "qda"],
            Self::Dimensions if has_classes => &["knn", "knn:relevance=learn", "naive-bayes"],
            Self::Dimensions => &["knn", "knn:relevance=learn"],
            Self::K | Self::Confusion => &["knn"],
            _ if has_classes => &["knn", "naive-bayes"],
            _ => &["knn"],
        }
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = <Self as VariantArray>::VARIANTS.iter().find(|kind| kind.to_string() == name);
        found.copied().ok_or_else(|| {
            Error::Setting(format!("no picture is named {name:?} ({})", Self::NAMES.join(", ")))
        })
    }
}

/// A picture to be drawn. Start from `Plot::default()`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plot {
    /// The kind of picture to draw.
    pub kind: Kind,
    /// The models to show, with one panel or curve for each. If it is empty, models that suit the
    /// kind are used.
    pub models: Vec<Spec>,
    /// The column on the horizontal axis. The default is the most relevant one.
    pub x: Option<String>,
    /// The column on the vertical axis.
    pub y: Option<String>,
}

/// Fits and scores the models, and draws the picture. A kind that does not suit the data is an
/// [`Error::Setting`].
pub fn plot(
    data: &Dataset,
    plot: &Plot,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Picture> {
    data.require_one_label()?;
    Ok(Picture::new(&Context { data, settings, progress }.figure(plot)?))
}

/// The inputs that every picture is made from.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub data: &'a Dataset,
    pub settings: &'a Settings,
    pub progress: &'a dyn Progress,
}

/// A model's name and its held-out predictions.
pub(crate) type Scored<'a> = (String, &'a HeldOut);

impl Context<'_> {
    pub fn figure(self, plot: &Plot) -> Result<Figure> {
        self.check(plot)?;
        let defaults = plot.kind.default_models(!self.data.classes().is_empty());
        let models = match plot.models.is_empty() {
            true => defaults.iter().map(|name| name.parse()).collect::<Result<_>>()?,
            false => plot.models.clone(),
        };
        let from_held_out = |draw: fn(&Dataset, &[Scored]) -> Figure| {
            let scores = models.iter().map(|spec| self.score(spec)).collect::<Result<Vec<_>>>()?;
            Ok(draw(self.data, &Vec::from_iter(models.iter().map(Spec::to_string).zip(&scores))))
        };
        let of_one = |draw: &dyn Fn(&Scored) -> Result<Figure>| match &models[..] {
            [spec] => draw(&(spec.to_string(), &self.score(spec)?)),
            _ => Err(Error::Setting(format!("the {} picture has room for one model", plot.kind))),
        };
        match plot.kind {
            Kind::Importance => importance::importance(self, &models),
            Kind::PrecisionRecall => of_one(&|scored| precision_and_recall(self.data, scored)),
            Kind::Cost => of_one(&|scored| cost(self.data, scored, self.settings)),
            Kind::Forecast => of_one(&|scored| forecast(self.data, scored)),
            Kind::Regions => regions::regions(self, plot, &models),
            Kind::Voronoi => regions::voronoi(self, plot, &models),
            Kind::Density => density::density(self, plot, &models),
            Kind::Curves => curves::curves(self, plot.x.as_deref(), &models),
            Kind::K => k::against_k(self, &models),
            Kind::Learning => learning::learning(self, &models),
            Kind::Dimensions => dimensions::dimensions(self, &models),
            Kind::Confusion => from_held_out(confusion::of_held_out),
            Kind::Roc => from_held_out(roc),
            Kind::Calibration => from_held_out(calibration),
        }
    }

    fn check(self, Plot { kind, models, x, y }: &Plot) -> Result<()> {
        let (target, classes) = (self.data.target(), self.data.classes().len());
        let has_plane = matches!(kind, Kind::Regions | Kind::Voronoi | Kind::Density);
        let about_axes = |fault: &str| {
            let advice = Advice::new(format!("the {kind} picture {fault}"));
            Error::Options(advice.name(OptionName::X).text(" and ").name(OptionName::Y))
        };
        let fault = match kind {
            _ if classes == 1 => return Err(Error::OneClass(self.data.classes()[0].clone())),
            _ if !has_plane && (x.is_some() && *kind != Kind::Curves || y.is_some()) => {
                return Err(about_axes("has axes of its own; leave out "));
            }
            _ if x.is_some() && x == y => {
                return Err(about_axes("needs two different columns for "));
            }
            _ if models.len() > MAX_MODELS => format!("has room for {MAX_MODELS} models"),
            Kind::Density | Kind::Confusion | Kind::Roc | Kind::PrecisionRecall | Kind::Cost
                if classes == 0 =>
            {
                format!(
                    "needs classes, and {target:?} holds amounts; try the kind regions or calibration"
                )
            }
            _ if (has_plane || matches!(kind, Kind::Roc | Kind::Curves))
                && classes > MAX_CLASSES =>
            {
                format!(
                    "has room for {MAX_CLASSES} classes, and {target:?} has {classes}; try the kind confusion"
                )
            }
            _ => return Ok(()),
        };
        Err(Error::Setting(format!("the {kind} picture {fault}")))
    }

    fn score(self, spec: &Spec) -> Result<HeldOut> {
        nabe::score(self.data, spec, self.settings, self.progress)
    }

    fn metric(self) -> Metric {
        self.settings.metric_for(&self.data.target)
    }

    /// Up to `max_rows` of the rows, drawn at random and kept in their order.
    pub fn sample(self, max_rows: usize, draw: u64) -> Result<Dataset> {
        let seed = self.settings.seed.wrapping_add(draw);
        let mut rows = crate::view::sample(self.data.rows(), max_rows, seed);
        rows.sort_unstable();
        self.data.select(&rows)
    }

    /// A sentence for a caption, where a sample is not the whole.
    pub fn note_sample(self, sample: &Dataset) -> Option<String> {
        let [part, whole] = [sample, self.data].map(|data| text::count(data.rows()));
        (part != whole).then(|| format!("This is a random {part} of the {whole} rows."))
    }
}

fn require_knn(kind: Kind, models: &[Spec]) -> Result<()> {
    let other = models.iter().find(|spec| spec.name() != "knn");
    other.map_or(Ok(()), |spec| {
        Err(Error::Setting(format!("the {kind} picture needs knn, not {spec}")))
    })
}

/// Returns `None` for a fit that has too few rows, so that the picture is drawn without it.
fn if_rows_suffice<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::TooFewRows { .. } | Error::TooFewToFold(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// The size of each of `count` square panels.
fn square(count: usize) -> [f64; 2] {
    [if count == 1 { 600.0 } else { 400.0 }; 2]
}

/// The size of each of `count` panels of curves.
fn oblong(count: usize) -> [f64; 2] {
    if count == 1 { [640.0, 380.0] } else { [440.0, 340.0] }
}

/// The first of `count` positions that has the highest value.
fn highest(count: usize, value: impl Fn(usize) -> f64) -> usize {
    (0..count).fold(0, |best, at| if value(at) > value(best) { at } else { best })
}

/// Returns up to `most` of the `count` positions: those with the largest sizes, in their own order.
fn largest(count: usize, most: usize, size: impl Fn(usize) -> f64) -> Vec<usize> {
    let mut kept = Vec::from_iter(0..count);
    kept.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
    kept.truncate(most);
    kept.sort_unstable();
    kept
}

fn is_percentage(metric: Metric) -> bool {
    matches!(metric, Metric::Accuracy | Metric::BalancedAccuracy)
}

/// Converts accuracy to error rate, which is what the Bayes error bounds. Other scores are
/// unchanged.
fn as_error(metric: Metric, score: f64) -> f64 {
    if metric == Metric::Accuracy { 1.0 - score } else { score }
}

fn score_axis(metric: Metric, range: [f64; 2]) -> Axis {
    let axis = if is_percentage(metric) { Axis::percentages } else { Axis::numbers };
    axis(&metric.to_string(), range)
}

/// An axis for scores that went through [`as_error`].
fn error_axis(metric: Metric, scores: impl IntoIterator<Item = f64>) -> Axis {
    let zero = (metric == Metric::Accuracy).then_some(0.0);
    let range = Axis::span(scores.into_iter().chain(zero), 0.05);
    match metric {
        Metric::Accuracy => Axis::percentages("error", [range[0].max(-0.02 * range[1]), range[1]]),
        _ => score_axis(metric, range),
    }
}

/// A score, or its standard error, to the digits that suit the size of `score`.
pub(crate) fn written(metric: Metric, value: f64, score: f64) -> String {
    match metric {
        _ if is_percentage(metric) => text::percent(value),
        Metric::Rmse | Metric::Mae if score > 0.0 => text::number(value, score / 1000.0),
        _ => text::number(value, 0.001),
    }
}
