//! What a model learned, in the data's own names and units.

use nabe_core::features::{Encoder, Layout, Points};
use nabe_core::stats::rounded;
use nabe_core::table::{Arrays, Kind, MISSING};
use nabe_kernels::Buffer;
use serde::Serialize;

/// An array of fitted numbers.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Parameter {
    /// What it is, such as `centroids`.
    pub name: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// In row-major order.
    pub values: Vec<f64>,
}

impl Inspection {
    pub(crate) fn show(&mut self, arrays: &Arrays) {
        let parameter = |(name, shape, values): (&str, &[usize], &Buffer<f64>)| Parameter {
            name: name.to_owned(),
            shape: shape.to_vec(),
            values: values.to_vec(),
        };
        self.parameters.extend(arrays.iter().map(parameter));
    }
}

/// What one estimator learned. Parts that it does not have are empty.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The spec with everything that was tuned stated.
    pub spec: String,
    /// How neighbours are found, such as `int8` or `tree`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<&'static str>,
    /// Where a recall below 1 is stated, the share of the true neighbours that held-out rows found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recall: Option<f64>,
    /// What each column counts for in a distance.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub weights: Vec<ColumnWeight>,
    /// The probability of each category or bin in each class.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<ProbabilityTable>,
    /// The terms of an additive model: single columns by size, and then pairs and words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<Curve>,
    /// What the curves are added to, in the order of [`Curve::values`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub intercepts: Vec<f64>,
    /// One for each class, or for each component of its mixture.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaussians: Vec<Gaussian>,
    /// Other parameters, such as centroids or a projection.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
    /// Each class's most indicative words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<TellingWord>,
    /// Of the training rows and their labels, where the model's sums determine it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_likelihood: Option<f64>,
    /// For each class of a mixture, its rows' log-likelihood at each round of EM.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Vec<f64>>,
    /// The members of a blend, the heaviest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
    /// What a tuned threshold multiplies each class's probability by before the largest is taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lean: Option<Vec<f64>>,
}

/// A column's part in a distance.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnWeight {
    /// Its name.
    pub column: String,
    /// Its stated weight times its learned relevance.
    pub weight: f64,
    /// For numbers, the training mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean: Option<f64>,
    /// For numbers, the training standard deviation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviation: Option<f64>,
}

/// P(value | class) for one column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProbabilityTable {
    /// The column's name.
    pub column: String,
    /// Its categories or bins.
    pub values: Vec<String>,
    /// By class, and then by value.
    pub probabilities: Vec<Vec<f64>>,
}

/// What a column, or a pair of them, adds to the log odds or to the amount.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Curve {
    /// One, or two for a pair.
    pub axes: Vec<CurveAxis>,
    /// The standard deviation of its values over the training rows. For words, the least that is
    /// listed.
    pub size: f64,
    /// By class, and then by cell with the last axis running fastest. An amount has one list, and
    /// of two classes only the second has one.
    pub values: Vec<Vec<f64>>,
}

/// The cells of a curve along one column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CurveAxis {
    /// The column's name, with any cycle of a date in brackets.
    pub name: String,
    /// What lies along it.
    pub kind: Kind,
    /// For numbers and dates, the points that the curve joins with straight lines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub knots: Vec<f64>,
    /// One for each cell: the knots or categories, and then any for missing or other values.
    pub labels: Vec<String>,
}

/// The numbers of a class, or of one component of its mixture.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gaussian {
    /// The class.
    pub class: String,
    /// This component's share of the class.
    pub share: f64,
    /// The columns that vary.
    pub columns: Vec<String>,
    /// One for each column.
    pub means: Vec<f64>,
    /// One for each column.
    pub deviations: Vec<f64>,
    /// The strongest few.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub correlations: Vec<Correlation>,
    /// The whole matrix as the model uses it; empty where columns are independent.
    #[serde(skip)]
    pub covariance: Vec<Vec<f64>>,
}

/// How two columns move together within a class.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Correlation {
    /// Their names.
    pub columns: [String; 2],
    /// From −1 to 1.
    pub value: f64,
}

/// A word that is evidence for a class.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TellingWord {
    /// The class.
    pub class: String,
    /// The word, pair or shape.
    pub word: String,
    /// How often the class has it.
    #[serde(serialize_with = "count")]
    pub count: f64,
    /// Against the other class that is likeliest to have it.
    pub log_odds: f64,
}

/// One model in a blend.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Member {
    /// Its share of the blend.
    pub share: f64,
    /// What it learned.
    #[serde(flatten)]
    pub learned: Inspection,
}

/// A weighted count, written without a point when it is whole.
pub struct Count(pub f64);

impl Serialize for Count {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        count(&self.0, serializer)
    }
}

#[doc(hidden)]
pub fn count<S: serde::Serializer>(&count: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if count as u64 as f64 == count {
        serializer.serialize_u64(count as u64)
    } else {
        serializer.serialize_f64(count)
    }
}

/// The data's names for the columns of points.
#[derive(Clone)]
#[doc(hidden)]
pub struct Names<'a> {
    pub classes: &'a [String],
    pub numbers: Vec<String>,
    /// Each column's name and values.
    pub categories: Vec<(String, Vec<String>)>,
    pub layout: &'a Layout,
    encoder: &'a Encoder,
}

impl<'a> Names<'a> {
    pub const MISSING: &'static str = "(missing)";

    pub fn new(encoder: &'a Encoder, layout: &'a Layout, classes: &'a [String]) -> Self {
        let categories = encoder.categories().map(|(field, values)| {
            (field.name.clone(), values.shown().map(String::from).collect())
        });
        Self {
            classes,
            numbers: layout.number_names.clone(),
            categories: categories.collect(),
            layout,
            encoder,
        }
    }

    pub fn term(&self, term: usize) -> String {
        self.encoder.term_name(term)
    }

    /// Dense columns count through the numbers and then the categories.
    pub fn column(&self, column: usize) -> &str {
        self.numbers.get(column).unwrap_or_else(|| &self.categories[column - self.numbers.len()].0)
    }

    /// A number as its column was typed, such as a date or a percentage.
    pub fn number(&self, column: usize, value: f64) -> String {
        let field = self.encoder.fields.iter().find(|field| field.name == self.numbers[column]);
        let typed = field.and_then(|field| field.notation.spell(field.feature().kind, value));
        typed.unwrap_or_else(|| if value.is_nan() { Self::MISSING.into() } else { rounded(value) })
    }

    /// A cell of a dense column, for a person.
    pub fn value(&self, points: &Points, row: usize, column: usize) -> String {
        let Some(category) = column.checked_sub(self.numbers.len()) else {
            let number = points.numbers.get(row, column);
            return self.number(column, number);
        };
        match points.codes_of(row)[category] {
            MISSING => Self::MISSING.into(),
            code => self.categories[category]
                .1
                .get(code as usize)
                .map_or("(unseen)", String::as_str)
                .into(),
        }
    }
}
