//! Naive Bayes and linear discriminant analysis as SQL.

use nabe_core::stats::{dot, inverse};
use nabe_core::table::MISSING;
use nabe_core::{Error, Result};

use super::categorical::Categorical;
use super::normals::{Covariances, Normals};
use super::{Bayes, Transform};
use crate::sql::{Query, case, column, lookup, number, sum};

/// Integrating missing numbers out takes the cube of this many expressions.
const MAX_INTEGRATED: usize = 32;
/// A row of a database has under 2,000 columns.
const MAX_COLUMNS: usize = 1000;

/// The columns that a density sees, as expressions.
pub(super) struct Inputs {
    pub numbers: Vec<String>,
    /// How many of the numbers, from the first, may be missing.
    pub optional: usize,
    pub codes: Vec<String>,
}

/// The SQL terms of each class's log score.
pub(super) type Terms = [Vec<String>];

pub(super) fn refusal(reason: &str) -> Error {
    Error::unsupported("this model", "be exported", reason)
}

impl Bayes {
    pub(super) fn scores_sql(&self, query: &mut Query) -> Result<Vec<String>> {
        let inputs = self.transform.sql(query.numbers, query.categories);
        let mut terms = Vec::from_iter(self.priors.iter().map(|prior| vec![number(prior.ln())]));
        self.parts.iter().try_for_each(|part| part.sql(query, &inputs, &mut terms))?;
        let scores = query.name(terms.iter().map(|terms| sum(terms)));
        // A row that no class can have gets the priors.
        let none = Vec::from_iter(scores.iter().map(|it| format!("{it} < -1e299"))).join(" AND ");
        let or_prior =
            |(score, prior): (&String, &f64)| case("", [(none.clone(), number(prior.ln()))], score);
        Ok(if self.spec.alpha > 0.0 {
            scores
        } else {
            scores.iter().zip(&self.priors).map(or_prior).collect()
        })
    }
}

impl Transform {
    /// Returns SQL for the columns that [`apply`](Self::apply) gives.
    fn sql(&self, optional: usize, categories: usize) -> Inputs {
        let mut numbers = Vec::from_iter((0..optional).map(column));
        let mut codes = Vec::from_iter((optional..optional + categories).map(column));
        match self {
            Self::Identity => {}
            Self::Bins(edges) => codes.extend(numbers.drain(..).zip(edges).map(|(cell, edges)| {
                let cuts = edges[1..edges.len() - 1]
                    .iter()
                    .map(|&cut| format!("{cell} <= {}", number(cut)));
                let bins = cuts
                    .chain([format!("{cell} IS NOT NULL")])
                    .zip((0..).map(|it: u32| it.to_string()));
                case("", bins, "NULL")
            })),
            Self::Indicators(indicators) => {
                let codes = std::mem::take(&mut codes);
                numbers.extend(indicators.iter().map(|&(at, code)| {
                    format!(
                        "CASE COALESCE({}, {MISSING}) WHEN {code} THEN 1e0 ELSE 0e0 END",
                        codes[at]
                    )
                }));
            }
        }
        Inputs { numbers, optional, codes }
    }
}

impl Categorical {
    pub(super) fn add_sql(&self, inputs: &Inputs, terms: &mut Terms) {
        let classes = terms.len();
        for (class, terms) in terms.iter_mut().enumerate() {
            terms.extend(self.columns.iter().zip(&inputs.codes).map(|(column, code)| {
                let logs = column
                    .known
                    .iter()
                    .map(|&slot| (slot, number(column.logs[slot * classes + class])));
                // An unseen value has the code −1, and must not take the slot of a missing one.
                let slot =
                    format!("CASE WHEN {code} >= 0 THEN {code} + 1 WHEN {code} IS NULL THEN 0 END");
                lookup(&slot, logs, &number(0.0))
            }));
        }
    }
}

impl Normals {
    pub(super) fn add_sql(
        &self,
        query: &mut Query,
        inputs: &Inputs,
        terms: &mut Terms,
    ) -> Result<()> {
        let Covariances::Diagonal(variances) = &self.covariances else {
            return self.add_linear_sql(query, inputs, terms);
        };
        for ((terms, means), variances) in terms.iter_mut().zip(&self.means).zip(variances) {
            terms.extend(self.columns.iter().zip(means).zip(variances).map(
                |((&at, &mean), variance)| {
                    let z = format!(
                        "(({} - {}) / {})",
                        inputs.numbers[at],
                        number(mean),
                        number(variance.sqrt())
                    );
                    format!("COALESCE({} - {z} * {z} / 2, 0e0)", number(-variance.ln() / 2.0))
                },
            ));
        }
        Ok(())
    }

    /// Under a shared covariance with inverse P, a class with mean m scores mᵀP(x − m/2). The
    /// Gaussian of the present columns has a Schur complement of P for its inverse, so each missing
    /// column is eliminated in a step of its own.
    fn add_linear_sql(&self, query: &mut Query, inputs: &Inputs, terms: &mut Terms) -> Result<()> {
        let size = self.columns.len();
        if size > MAX_COLUMNS {
            return Err(refusal("it has more columns than a database allows"));
        }
        let deviations = Vec::from_iter((0..size).map(|at| self.covariance(0, at, at).sqrt()));
        let correlation = |at: usize| {
            self.covariance(0, at / size, at % size) / deviations[at / size] / deviations[at % size]
        };
        let precision = inverse(&Vec::from_iter((0..size * size).map(correlation)), size, &())?;
        let standardised = |(at, &column): (usize, &usize)| {
            format!(
                "({} - {}) / {}",
                inputs.numbers[column],
                number(self.means[0][at]),
                number(deviations[at])
            )
        };
        let cells = query.name(self.columns.iter().enumerate().map(standardised));
        let combined = |factors: &[f64]| {
            let products = cells
                .iter()
                .zip(factors)
                .map(|(cell, &by)| format!("COALESCE({cell}, 0e0) * {}", number(by)));
            sum(&Vec::from_iter(products))
        };
        let mut slopes = Vec::new();
        for (terms, mean) in terms.iter_mut().zip(&self.means) {
            let mean =
                Vec::from_iter((0..size).map(|at| (mean[at] - self.means[0][at]) / deviations[at]));
            let own = Vec::from_iter(precision.chunks(size.max(1)).map(|row| dot(row, &mean)));
            terms.extend([combined(&own), number(-dot(&own, &mean) / 2.0)]);
            slopes.push(own);
        }
        let optional = self.columns.partition_point(|&column| column < inputs.optional);
        if optional > MAX_INTEGRATED || optional * terms.len() > MAX_COLUMNS / 2 {
            query.refusals.extend(cells[..optional].iter().map(|cell| format!("{cell} IS NULL")));
            return Ok(());
        }
        // Row i holds P from its diagonal rightward, then each class's Pm, and last Px.
        let products = query.name(precision.chunks(size.max(1)).take(optional).map(combined));
        let row = |i: usize| {
            let constants =
                precision[i * size..][i..optional].iter().chain(slopes.iter().map(|it| &it[i]));
            Vec::from_iter(constants.map(|&it| number(it)).chain([products[i].clone()]))
        };
        let (mut rows, mut losses) =
            (Vec::from_iter((0..optional).map(row)), vec![number(0.0); terms.len()]);
        for cell in &cells[..optional] {
            let (pivot, left) = (rows.remove(0), rows.len());
            let less = |value: &String, a: &str, b: &str| {
                format!(
                    "CASE WHEN {cell} IS NULL THEN {value} - {a} * {b} / CAST({} AS DOUBLE PRECISION) ELSE {value} END",
                    pivot[0]
                )
            };
            let loss = |(loss, slope): (&String, &String)| {
                less(loss, slope, &format!("({} - {slope} / 2)", pivot[pivot.len() - 1]))
            };
            let mut values = Vec::from_iter(losses.iter().zip(&pivot[left + 1..]).map(loss));
            for (i, row) in (1..).zip(&rows) {
                values.extend(
                    row.iter().zip(&pivot[i..]).map(|(value, other)| less(value, &pivot[i], other)),
                );
            }
            query.forget(&[&pivot[..], &losses, &rows.concat()].concat());
            let slots = losses.iter_mut().chain(rows.iter_mut().flatten());
            slots.zip(query.name(values)).for_each(|(slot, name)| *slot = name);
        }
        terms.iter_mut().zip(losses).for_each(|(terms, loss)| terms.push(loss));
        Ok(())
    }
}
