//! Each column's contribution to the log odds between two classes.
//!
//! Every density can leave a column out, so columns are shown to it one at a time, the strongest
//! alone first, and each is credited with the change that it makes. The changes add up to the
//! whole. Where columns are independent the order makes no difference.

use std::sync::Arc;

use super::Bayes;
use crate::Result;
use crate::explanation::Evidence;
use crate::features::{Points, UNSEEN};
use crate::inspection::Names;
use crate::spec::{Categories, Density};
use crate::table::{Matrix, SparseMatrix};

/// Dependent columns past these are credited together, since each costs a factorisation.
const MOST_REVEALED: usize = 64;

impl Bayes {
    /// For a single row, with the prior first and the rest by size.
    pub fn evidence(
        &self,
        point: &Points,
        classes: [usize; 2],
        names: &Names,
    ) -> Result<Vec<Evidence>> {
        let columns = point.numbers.width() + point.category_columns;
        let singles: Vec<Vec<usize>> = (0..columns).map(|column| vec![column]).collect();
        let blank = self.log_odds(point, &[Vec::new()], classes)?[0];
        let mut found: Vec<(usize, f64)> = self
            .log_odds(point, &singles, classes)?
            .iter()
            .map(|odds| odds - blank)
            .enumerate()
            .collect();
        found.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let mut evidence = Vec::new();
        let is_independent = match self.spec.density {
            Density::NaiveBayes => self.spec.categories == Categories::Independent,
            Density::Aode | Density::Lda | Density::Qda | Density::Gmm | Density::KnnDensity => {
                false
            }
        };
        if !is_independent {
            let order: Vec<usize> = found.iter().map(|found| found.0).collect();
            found.truncate(MOST_REVEALED);
            let shown: Vec<Vec<usize>> =
                (0..=found.len()).chain([columns]).map(|count| order[..count].to_vec()).collect();
            let steps: Vec<f64> = self
                .log_odds(point, &shown, classes)?
                .windows(2)
                .map(|pair| pair[1] - pair[0])
                .collect();
            found.iter_mut().zip(&steps).for_each(|(found, step)| found.1 = *step);
            evidence.extend(
                (columns > found.len())
                    .then(|| Evidence::new("other columns", None, steps[found.len()])),
            );
        }
        for (column, log_odds) in found {
            let (name, value) = (names.column(column), names.value(point, 0, column));
            evidence.extend((log_odds != 0.0).then(|| Evidence::new(name, Some(value), log_odds)));
        }
        let mut start = blank;
        for (term, log_odds) in
            self.parts.iter().flat_map(|part| part.term_evidence(point, classes))
        {
            start -= if term.is_none() { log_odds } else { 0.0 };
            evidence.push(Evidence::new(
                &term.map_or("absent words".into(), |term| names.term(term)),
                None,
                log_odds,
            ));
        }
        // Once one class is impossible, further steps are ∞ − ∞.
        evidence.retain(|evidence| !evidence.log_odds.is_nan());
        evidence.sort_by(|a, b| b.log_odds.abs().total_cmp(&a.log_odds.abs()));
        evidence.insert(0, Evidence::new("prior", None, start));
        Ok(evidence)
    }

    /// The log odds with only each list's columns shown, and no words.
    fn log_odds(
        &self,
        point: &Points,
        shown: &[Vec<usize>],
        [a, b]: [usize; 2],
    ) -> Result<Vec<f64>> {
        let (width, category_columns) = (point.numbers.width(), point.category_columns);
        let mut odds = Vec::new();
        for shown in shown.chunks(MOST_REVEALED) {
            let (mut numbers, mut codes) =
                (vec![f64::NAN; shown.len() * width], vec![UNSEEN; shown.len() * category_columns]);
            for (row, &column) in shown
                .iter()
                .enumerate()
                .flat_map(|(row, columns)| columns.iter().map(move |column| (row, column)))
            {
                match column.checked_sub(width) {
                    None => numbers[row * width + column] = point.numbers.get(0, column),
                    Some(category) => {
                        codes[row * category_columns + category] = point.codes[category]
                    }
                }
            }
            let sparse = point
                .sparse
                .as_ref()
                .map(|sparse| SparseMatrix::from_rows(sparse.width(), shown.iter().map(|_| [])));
            let points = Points {
                numbers: Matrix::owning(numbers, shown.len(), width),
                codes: Arc::new(codes),
                category_columns,
                sparse,
            };
            odds.extend(
                self.log_joint(&points, &())?
                    .chunks_exact(self.priors.len())
                    .map(|logs| logs[a] - logs[b]),
            );
        }
        Ok(odds)
    }
}
