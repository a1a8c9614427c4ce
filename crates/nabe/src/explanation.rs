//! Why one row got its prediction. See [`Model::explain`](crate::Model::explain).

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

/// A class or a regression value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Answer {
    /// A label, as it was typed.
    Class(String),
    /// A regression's value.
    Amount(f64),
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Class(label) => label.fmt(f),
            Self::Amount(amount) => amount.fmt(f),
        }
    }
}

/// A prediction and its reasons. Parts that the model does not have are empty.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The model, with everything that was tuned stated.
    pub spec: String,
    /// What it answers.
    pub prediction: Answer,
    /// By class.
    pub probabilities: IndexMap<String, f64>,
    /// The class that the evidence is for, and the one that it is against: the whole model's
    /// prediction and its runner-up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versus: Option<[String; 2]>,
    /// Why the prediction is not the likeliest class, where costs or a tuned threshold decide.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<String>,
    /// The rows that voted, nearest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub neighbors: Vec<Neighbor>,
    /// The prior, and then the columns and words by size. They add up to the log odds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
    /// For an amount: the base, and then the columns and words by size. They add up to the
    /// prediction.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Effect>,
    /// The members of a blend, the heaviest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
}

/// A training row that voted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Neighbor {
    /// Its position among the rows that were read, from 0.
    #[serde(skip)]
    pub index: usize,
    /// The same from 1, as the command and its JSON number rows.
    #[deprecated = "use `index`, which counts from 0 like every other position"]
    pub row: usize,
    /// Its name, where rows have names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// From the row that is explained.
    pub distance: f64,
    /// Its class or regression value.
    pub label: Answer,
    /// Its share of the vote. In kriging it multiplies the row's residual, and may be negative.
    pub weight: f64,
    /// The few columns that add most to the distance.
    pub differences: Vec<Difference>,
}

/// A column in which a neighbour differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its name.
    pub column: String,
    /// The cell of the row that is explained.
    pub query: String,
    /// The neighbour's cell.
    pub neighbor: String,
}

/// One term of the log odds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    /// `prior`, a column or a word.
    pub feature: String,
    /// The column's cell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Above 0 where it favours the prediction.
    pub log_odds: f64,
}

impl Evidence {
    pub(crate) fn new(feature: &str, value: Option<String>, log_odds: f64) -> Self {
        Self { feature: feature.to_owned(), value, log_odds }
    }
}

/// One term of a predicted amount.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// `base`, a column, a pair of columns, a word or `neighbours`.
    pub feature: String,
    /// The column's cell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// What it adds, in the target's units.
    pub amount: f64,
}

/// One model in a blend.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Member {
    /// Its share of the blend.
    pub share: f64,
    /// Its own prediction and reasons.
    #[serde(flatten)]
    pub reasons: Explanation,
}
