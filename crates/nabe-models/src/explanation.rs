//! Explanations of single predictions.

use std::fmt;

use indexmap::IndexMap;
use nabe_core::features::Points;
use nabe_core::stats::{argmax, rounded_to};
use nabe_search::Hit;
use serde::{Serialize, Serializer};

use crate::data::{DecisionRule, Examples, Objective};
use crate::families::Fitted;
use crate::family::{Estimator, Query};
use crate::inspection::Names;

/// A class or a regression value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Answer {
    /// A label, as it was typed.
    Class(String),
    /// A regression's value.
    Number(f64),
}

impl Answer {
    /// Creates an answer from a regression value, or from a position among `classes`.
    #[doc(hidden)]
    pub fn new(value: f64, classes: &[String]) -> Self {
        match classes {
            [] => Self::Number(value),
            _ => Self::Class(classes.get(value as usize).cloned().unwrap_or_default()),
        }
    }
}

impl Fitted {
    /// Explains the prediction for a single point. The members of a blend weigh their evidence
    /// between the blend's two classes, which are passed as `versus`.
    pub fn explain(
        &self,
        estimator: &dyn Estimator,
        (point, versus): (&Points, Option<[usize; 2]>),
        (names, rows): (&Names, Option<&Examples>),
        objective: &Objective,
    ) -> nabe_core::Result<Explanation> {
        let (output, classes) = (&estimator.predict(point, &())?, names.classes);
        let decided = self.rule(objective).decide(output);
        let versus = versus.or_else(|| {
            let mut others = output.clone();
            others[decided] = -1.0;
            (classes.len() > 1).then(|| [decided, argmax(&others)])
        });
        let mut found = Explanation {
            spec: self.params().to_string(),
            prediction: Answer::new(
                if classes.is_empty() { output[0] } else { decided as f64 },
                classes,
            ),
            probabilities: classes.iter().cloned().zip(output.iter().copied()).collect(),
            versus: versus.map(|pair| pair.map(|class| classes[class].clone())),
            decision: decision((self.rule(objective), objective), output, decided, classes),
            neighbors: Vec::new(),
            evidence: Vec::new(),
            effects: Vec::new(),
            members: Vec::new(),
        };
        estimator.explain(&Query { point, output, versus, names, rows }, &mut found)?;
        if let Self::Auto(_, blend) = self {
            for (member, estimator) in blend.members.iter().zip(estimator.members()) {
                let reasons =
                    member.learned.explain(estimator, (point, versus), (names, rows), objective)?;
                found.members.push(Member { share: member.weight, reasons });
            }
        }
        Ok(found)
    }
}

fn decision(
    (rule, objective): (DecisionRule, &Objective),
    output: &[f64],
    decided: usize,
    classes: &[String],
) -> Option<String> {
    let likeliest = Some(argmax(output)).filter(|&class| output[class] > output[decided])?;
    let [chosen, likelier] = [decided, likeliest].map(|class| &classes[class]);
    let reason = match rule {
        DecisionRule::MostProbable => return None,
        DecisionRule::LeastCost(costs) => {
            let [less, more] = [decided, likeliest].map(|class| {
                let by_truth = output.iter().zip(costs.chunks(output.len()));
                rounded_to(by_truth.map(|(p, row)| p * row[class]).sum(), 3)
            });
            format!("answering {chosen} has an expected cost of {less}, against {more}")
        }
        DecisionRule::Weighted(weights) => format!(
            "the threshold that was tuned for {} counts the probability of {chosen} {} times",
            objective.metric,
            rounded_to(weights[decided] / weights[likeliest], 3)
        ),
    };
    Some(format!("{likelier} is likelier, but {reason}."))
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Class(label) => label.fmt(f),
            Self::Number(amount) => amount.fmt(f),
        }
    }
}

/// A prediction and its reasons. Parts that the model does not have are empty.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The model's spec, with every tuned value filled in.
    pub spec: String,
    /// The predicted class or value.
    pub prediction: Answer,
    /// The probability of each class.
    pub probabilities: IndexMap<String, f64>,
    /// The class that the evidence is for, and the one that it is against: the whole model's
    /// prediction and its runner-up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versus: Option<[String; 2]>,
    /// The reason why the prediction is not the likeliest class, where costs or a tuned threshold
    /// decide.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<String>,
    /// The rows that voted, nearest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub neighbors: Vec<Neighbor>,
    /// The evidence of the prior, and then of the columns and words by size. They add up to the log
    /// odds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
    /// The terms of a regression: the base, and then the columns and words by size. They add up to
    /// the prediction.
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
    /// The row's position among the rows that were read, from 0. JSON has it as `row`, from 1.
    #[serde(rename = "row", serialize_with = "from_one")]
    pub index: usize,
    /// The row's name, if rows have names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The distance from the row that is explained.
    pub distance: f64,
    /// The row's class or regression value.
    pub label: Answer,
    /// The row's share of the vote. In kriging it multiplies the row's residual, and may be
    /// negative.
    pub weight: f64,
    /// The few columns that add most to the distance.
    pub differences: Vec<Difference>,
}

impl Neighbor {
    pub(crate) fn new(
        rows: &Examples,
        (hit, weight): (Hit, f64),
        differences: Vec<Difference>,
        names: &Names,
    ) -> Self {
        let row = hit.row as usize;
        let label = Answer::new(rows.targets[row], names.classes);
        Self {
            index: rows.origins[row],
            id: None,
            distance: hit.distance,
            label,
            weight,
            differences,
        }
    }
}

/// Writes a position as the command numbers rows.
#[doc(hidden)]
pub fn from_one<S: Serializer>(index: &usize, serializer: S) -> Result<S::Ok, S::Error> {
    (index + 1).serialize(serializer)
}

/// A column in which a neighbour differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The column's name.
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
    /// The source of the evidence: `prior`, a column or a word.
    pub feature: String,
    /// The column's cell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The contribution to the log odds, which is above 0 where it favours the prediction.
    pub log_odds: f64,
}

impl Evidence {
    pub(crate) fn new(feature: &str, value: Option<String>, log_odds: f64) -> Self {
        Self { feature: feature.to_owned(), value, log_odds }
    }
}

/// One term of a regression's prediction.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// The source of the term: `base`, a column, a pair of columns, a word or `neighbours`.
    pub feature: String,
    /// The column's cell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The contribution to the prediction, in the target's units.
    pub amount: f64,
}

/// One model in a blend.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Member {
    /// The member's share of the blend.
    pub share: f64,
    /// The member's own prediction and reasons.
    #[serde(flatten)]
    pub reasons: Explanation,
}
