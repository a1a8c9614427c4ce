//! Each column's contribution to the log odds between two classes.
//!
//! Every density can marginalise a column, so columns are added one at a time, in order of their
//! evidence alone, and each is credited with the change that it makes. The changes sum to the
//! total. For independent columns the order makes no difference.

use nabe_core::Result;
use nabe_core::features::{Points, UNSEEN};
use nabe_core::table::{Matrix, SparseMatrix};

use super::Bayes;
use crate::explanation::Evidence;
use crate::families::bayes::{Categories, Density};
use crate::family::Estimator;
use crate::inspection::Names;

/// Dependent columns past these are credited together, since each costs a factorisation.
const MAX_SEPARATE_COLUMNS: usize = 64;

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
        let baseline = self.log_odds(point, &[Vec::new()], classes)?[0];
        let mut found: Vec<(usize, f64)> = self
            .log_odds(point, &singles, classes)?
            .iter()
            .map(|odds| odds - baseline)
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
            found.truncate(MAX_SEPARATE_COLUMNS);
            let subsets: Vec<Vec<usize>> =
                (0..=found.len()).chain([columns]).map(|count| order[..count].to_vec()).collect();
            let steps: Vec<f64> = self
                .log_odds(point, &subsets, classes)?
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
        let mut start = baseline;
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

    /// The log odds given only each subset of columns, and no words.
    fn log_odds(
        &self,
        point: &Points,
        subsets: &[Vec<usize>],
        [a, b]: [usize; 2],
    ) -> Result<Vec<f64>> {
        let (width, category_columns) = (point.numbers.width(), point.category_columns);
        let mut odds = Vec::new();
        for subsets in subsets.chunks(MAX_SEPARATE_COLUMNS) {
            let (mut numbers, mut codes) = (
                vec![f64::NAN; subsets.len() * width],
                vec![UNSEEN; subsets.len() * category_columns],
            );
            for (row, &column) in subsets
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
                .map(|sparse| SparseMatrix::from_rows(sparse.width(), subsets.iter().map(|_| [])));
            let points = Points {
                numbers: Matrix::owning(numbers, subsets.len(), width),
                codes: codes.into(),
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
