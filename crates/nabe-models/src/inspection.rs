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
    /// The array's name, such as `centroids`.
    pub name: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The values in row-major order.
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
    /// The spec with every tuned value filled in.
    pub spec: String,
    /// The search back end, such as `int8` or `tree`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<&'static str>,
    /// The fraction of the true neighbours that held-out rows found, if a recall below 1 is stated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recall: Option<f64>,
    /// Each column's weight in the distance.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub weights: Vec<ColumnWeight>,
    /// The probability of each category or bin in each class.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<ProbabilityTable>,
    /// The terms of an additive model: single columns by size, and then pairs and words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<Curve>,
    /// The intercepts that the curves are added to, in the order of [`Curve::values`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub intercepts: Vec<f64>,
    /// The Gaussian of each class, or of each component of its mixture.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaussians: Vec<Gaussian>,
    /// Other parameters, such as centroids or a projection.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
    /// Each class's most indicative words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<TellingWord>,
    /// The log-likelihood of the training rows and their labels, where the model's sums determine
    /// it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_likelihood: Option<f64>,
    /// The log-likelihood of each class's rows at each round of EM, for a mixture.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Vec<f64>>,
    /// The members of a blend, the heaviest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
    /// The factors by which a tuned threshold multiplies each class's probability before the
    /// largest is taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lean: Option<Vec<f64>>,
}

/// A column's part in a distance.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnWeight {
    /// The column's name.
    pub column: String,
    /// The column's stated weight times its learned relevance.
    pub weight: f64,
    /// The training mean, if the column is numeric.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean: Option<f64>,
    /// The training standard deviation, if the column is numeric.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviation: Option<f64>,
}

/// P(value | class) for one column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProbabilityTable {
    /// The column's name.
    pub column: String,
    /// The column's categories or bins.
    pub values: Vec<String>,
    /// The probabilities, indexed by class and then by value.
    pub probabilities: Vec<Vec<f64>>,
}

/// The contribution of a column, or of a pair of columns, to the log odds or to the regression
/// value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Curve {
    /// The axis of a single column, or the two axes of a pair.
    pub axes: Vec<CurveAxis>,
    /// The standard deviation of the curve's values over the training rows. For words, it is the
    /// smallest effect that is listed.
    pub size: f64,
    /// The values, indexed by class and then by cell, with the last axis running fastest. A
    /// regression has one list, and of two classes only the second has one.
    pub values: Vec<Vec<f64>>,
}

/// The cells of a curve along one column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CurveAxis {
    /// The column's name, with any cycle of a date in brackets.
    pub name: String,
    /// The kind of values along the axis.
    pub kind: Kind,
    /// The points that the curve joins with straight lines, for numbers and dates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub knots: Vec<f64>,
    /// The label of each cell: the knots or categories, and then any for missing or other values.
    pub labels: Vec<String>,
}

/// The distribution of the numeric columns in a class, or in one component of its mixture.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gaussian {
    /// The class.
    pub class: String,
    /// This component's share of the class.
    pub share: f64,
    /// The columns that vary.
    pub columns: Vec<String>,
    /// The mean of each column.
    pub means: Vec<f64>,
    /// The standard deviation of each column.
    pub deviations: Vec<f64>,
    /// The strongest few correlations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub correlations: Vec<Correlation>,
    /// The full covariance matrix as the model uses it. It is empty where columns are independent.
    #[serde(skip)]
    pub covariance: Vec<Vec<f64>>,
}

/// The correlation of two columns within a class.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Correlation {
    /// The two columns' names.
    pub columns: [String; 2],
    /// The correlation coefficient, from −1 to 1.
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
    /// The word's count in the class.
    #[serde(serialize_with = "count")]
    pub count: f64,
    /// The word's log odds against the other class that is likeliest to have it.
    pub log_odds: f64,
}

/// One model in a blend.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Member {
    /// The member's share of the blend.
    pub share: f64,
    /// What the member learned.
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

    /// Returns a dense column's name. Positions count the numeric columns and then the categorical
    /// ones.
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
