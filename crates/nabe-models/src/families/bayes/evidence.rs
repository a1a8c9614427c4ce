//! Each column's contribution to the log odds between two classes.
//!
//! Every density can marginalise a column, so columns are added one at a time, in order of their
//! evidence alone, and each is credited with the change that it makes. The changes sum to the
//! total. For independent columns the order makes no difference.

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::table::{Matrix, SparseMatrix};

use super::Bayes;
use crate::explanation::Evidence;
use crate::families::bayes::{Categories, Density};
use crate::inspection::Names;

/// Dependent columns past these are credited together, since each costs a factorisation.
const MAX_SEPARATE_COLUMNS: usize = 64;

impl Bayes {
    /// Returns the evidence for a single row, with the prior first and the rest by size.
    pub fn evidence(
        &self,
        point: &Points,
        classes: [usize; 2],
        names: &Names,
    ) -> Result<Vec<Evidence>> {
        let columns = point.numbers.width() + point.category_columns;
        let singles: Vec<Vec<usize>> = (0..columns).map(|column| vec![column]).collect();
        let baseline = self.log_odds(point, &[Vec::new()], classes)?[0];
        let alone = self.log_odds(point, &singles, classes)?;
        let mut found = Vec::from_iter(alone.iter().map(|odds| odds - baseline).enumerate());
        found.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let mut evidence = Vec::new();
        if self.spec.density != Density::NaiveBayes || self.spec.categories == Categories::Joint {
            let order: Vec<usize> = found.iter().map(|found| found.0).collect();
            found.truncate(MAX_SEPARATE_COLUMNS);
            let subsets: Vec<Vec<usize>> =
                (0..=found.len()).chain([columns]).map(|count| order[..count].to_vec()).collect();
            let odds = self.log_odds(point, &subsets, classes)?;
            let steps = Vec::from_iter(odds.windows(2).map(|pair| pair[1] - pair[0]));
            found.iter_mut().zip(&steps).for_each(|(found, step)| found.1 = *step);
            if columns > found.len() {
                evidence.push(Evidence::new("other columns", None, steps[found.len()]));
            }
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
            let name = term.map_or("absent words".into(), |term| names.term(term));
            evidence.push(Evidence::new(&name, None, log_odds));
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
            let mut numbers = vec![f64::NAN; subsets.len() * width];
            let mut codes = vec![self.transform.left_out(); subsets.len() * category_columns];
            for (row, columns) in subsets.iter().enumerate() {
                for &column in columns {
                    match column.checked_sub(width) {
                        None => numbers[row * width + column] = point.numbers.get(0, column),
                        Some(at) => codes[row * category_columns + at] = point.codes[at],
                    }
                }
            }
            let no_words = |like: &SparseMatrix| {
                SparseMatrix::from_rows(like.width(), subsets.iter().map(|_| []))
            };
            let numbers = Matrix::owning(numbers, subsets.len(), width);
            let sparse = point.sparse.as_ref().map(no_words);
            let points = Points { numbers, codes: codes.into(), category_columns, sparse };
            let logs = self.for_blocks(&points, &(), |_| {})?;
            odds.extend(logs.chunks_exact(self.priors.len()).map(|logs| logs[a] - logs[b]));
        }
        Ok(odds)
    }
}
