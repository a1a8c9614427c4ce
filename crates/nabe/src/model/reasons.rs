//! The columns that move each row's prediction furthest from that of the typical row.
//!
//! A column is changed twice: to its typical value in the row, and to the row's value in the typical
//! row. Its effect is the mean of the two changes in the score. Where the score is a sum over columns
//! and pairs of columns, that is its Shapley value.

use std::ops::Range;

use nabe_core::features::{Points, TermKind};
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::stats::argmax;
use nabe_core::table::{Matrix, SparseMatrix, Table};
use nabe_models::drift::Profile;
use nabe_models::families::Fitted;
use nabe_models::families::additive::Link;
use nabe_models::families::bayes::Bayes;
use nabe_models::inspection::Names;

use super::{Model, Predictions};
use crate::{Error, Progress, Result};

/// The changed rows that are predicted together hold about this many cells.
const BATCH_CELLS: usize = 1 << 21;
/// The constant added to each class's fraction of a vote, so that a unanimous vote has finite log
/// odds.
const VOTE_FLOOR: f64 = 0.01;

/// A column or a word that moved a prediction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reason {
    /// The column's name, or the word.
    pub column: String,
    /// The contribution to the predicted value, or to the log odds of the predicted class against
    /// the likeliest other class.
    pub effect: f64,
}

/// A part of a row that can be changed.
#[derive(Clone)]
enum Part<'a> {
    /// One dense column, or the features of a file, with the name of their field.
    Columns(Range<usize>, &'a str),
    Word(u32),
}

/// A row or the typical row, with at most one part from the other.
struct Variant<'a> {
    row: usize,
    from_typical: bool,
    part: Option<Part<'a>>,
}

impl Model {
    /// Returns up to `count` reasons for each row's prediction, the largest first. `predicted`
    /// holds this model's predictions for the table. The cost is two more predictions per column or
    /// word of each row.
    pub fn reasons(
        &self,
        table: &Table,
        predicted: &Predictions,
        count: usize,
        progress: &dyn Progress,
    ) -> Result<Vec<Vec<Reason>>> {
        if count == 0 {
            return Err(Error::Setting("the number of reasons is 1 or more".into()));
        }
        let (points, progress) = (self.encode_again(table, predicted)?, &CancelOnly(&progress));
        let (names, mut found) = (self.names(), Vec::new());
        let typical = Profile::typical_row(self.profile(progress)?, &self.layout);
        let (columns, exposures) = (self.dense_parts(&names), self.exposures(table)?);
        while found.len() < points.rows() {
            let (mut variants, mut cells) = (Vec::new(), 0);
            for row in found.len()..points.rows() {
                let is_word = |&term: &u32| {
                    matches!(
                        self.layout.terms.get(term).kind,
                        TermKind::Word | TermKind::SparseInput
                    )
                };
                let words = points.entries(row).map(|it| it.0).filter(is_word).map(Part::Word);
                let parts =
                    [None].into_iter().chain(columns.iter().cloned().chain(words).map(Some));
                let before = variants.len();
                for part in parts {
                    variants.extend([false, true].map(|from_typical| Variant {
                        row,
                        from_typical,
                        part: part.clone(),
                    }));
                }
                let width = self.layout.dense_columns()
                    + self.layout.outputs()
                    + points.entries(row).count();
                cells += (variants.len() - before) * width;
                if cells > BATCH_CELLS {
                    break;
                }
            }
            // One very wide row may itself take several batches.
            let size = (variants.len() * BATCH_CELLS).div_ceil(cells);
            let scores = variants
                .chunks(size)
                .map(|some| self.scores(&changed(some, &points, &typical), progress));
            let scores = self.guarded(|| scores.collect::<Result<Vec<_>>>())?.concat();
            let mut scores = scores.chunks_exact(self.layout.outputs());
            for own in variants.chunk_by(|a, b| a.row == b.row) {
                let scores = scores
                    .by_ref()
                    .take(own.len())
                    .map(|it| self.contrast(it, predicted, own[0].row));
                found.push(self.largest(own, &Vec::from_iter(scores), count, &names));
            }
        }
        for (reasons, exposure) in found.iter_mut().zip(exposures.iter().flatten()) {
            reasons.iter_mut().for_each(|reason| reason.effect *= exposure);
        }
        Ok(found)
    }

    fn dense_parts<'a>(&'a self, names: &'a Names) -> Vec<Part<'a>> {
        let (mut parts, mut start) = (Vec::new(), 0);
        let single = |at: usize| Part::Columns(at..at + 1, names.column(at));
        for field in &self.state.encoder.fields {
            let span = start..start + field.numbers();
            start = span.end;
            match field.notation.recipe {
                Some(_) => parts.push(Part::Columns(span, &field.name)),
                None => parts.extend(span.filter(|_| !field.is_constant()).map(single)),
            }
        }
        let categories = (start..).zip(self.state.encoder.categories());
        parts.extend(categories.filter(|it| !it.1.0.is_constant()).map(|it| single(it.0)));
        parts
    }

    fn has_log_link(&self) -> bool {
        matches!(&self.state.learned, Fitted::Additive(_, curves) if curves.link == Link::Log)
    }

    /// Returns the outputs on the scale on which the model is additive: logarithms, except for
    /// regression without a log link.
    fn scores(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let estimator = self.estimator(progress)?;
        if let Some(bayes) = estimator.downcast::<Bayes>() {
            let logs = bayes.log_posterior(points, progress)?;
            return Ok(logs.into_iter().map(|log| log.max(-1e12)).collect());
        }
        let mut outputs = estimator.predict_graded(points, progress)?;
        let is_vote = matches!(self.state.learned, Fitted::Knn(..) | Fitted::Radius(..));
        let floor = if is_vote { VOTE_FLOOR } else { f64::MIN_POSITIVE };
        if self.layout.classes > 0 || self.has_log_link() {
            outputs.iter_mut().for_each(|output| *output = (*output + floor).ln());
        }
        Ok(outputs)
    }

    /// Returns the regression score, or the log odds of a row's predicted class against its
    /// runner-up.
    fn contrast(&self, scores: &[f64], predicted: &Predictions, row: usize) -> f64 {
        let Some(&decided) = predicted.classes.get(row) else { return scores[0] };
        let mut others = predicted.outputs[row * scores.len()..][..scores.len()].to_vec();
        others[decided] = -1.0;
        scores[decided] - scores[argmax(&others)]
    }

    /// One row's reasons, from the scores of its variants.
    fn largest(
        &self,
        variants: &[Variant],
        scores: &[f64],
        count: usize,
        names: &Names,
    ) -> Vec<Reason> {
        let (own, typical) = (scores[0], scores[1]);
        // Factors become amounts by sharing the whole change in proportion to their logarithms.
        let rate = match (self.has_log_link(), own - typical) {
            (false, _) => 1.0,
            (true, 0.0) => own.exp(),
            (true, change) => typical.exp() * change.exp_m1() / change,
        };
        let pairs = variants.iter().step_by(2).zip(scores.as_chunks::<2>().0);
        let effects = pairs.filter_map(|(variant, [without, alone])| {
            Some((variant.part.as_ref()?, rate * (own - without).midpoint(alone - typical)))
        });
        let mut effects = Vec::from_iter(effects.filter(|it| it.1 != 0.0));
        effects.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let reason = |(part, effect): (&Part, f64)| match *part {
            Part::Columns(_, name) => Reason { column: name.to_owned(), effect },
            Part::Word(term) => Reason { column: names.term(term as usize), effect },
        };
        effects.into_iter().take(count).map(reason).collect()
    }
}

/// The rows that these variants stand for.
fn changed(variants: &[Variant], points: &Points, typical: &Points) -> Points {
    let (width, category_columns) = (points.numbers.width(), points.category_columns);
    let (mut numbers, mut codes) = (Vec::new(), Vec::new());
    for Variant { row, from_typical, part } in variants {
        let source = |column: usize| {
            let is_swapped = matches!(part, Some(Part::Columns(span, _)) if span.contains(&column));
            if is_swapped == *from_typical { (points, *row) } else { (typical, 0) }
        };
        numbers.extend((0..width).map(|at| source(at).0.numbers.get(source(at).1, at)));
        codes.extend(
            (0..category_columns).map(|at| source(width + at).0.codes_of(source(width + at).1)[at]),
        );
    }
    let entries = |variant: &Variant| {
        let is_swapped = |term: u32| matches!(variant.part, Some(Part::Word(word)) if word == term);
        Vec::from_iter(
            points.entries(variant.row).filter(|it| is_swapped(it.0) == variant.from_typical),
        )
    };
    Points {
        numbers: Matrix::owning(numbers, variants.len(), width),
        codes: codes.into(),
        category_columns,
        sparse: points
            .sparse
            .as_ref()
            .map(|it| SparseMatrix::from_rows(it.width(), variants.iter().map(entries))),
    }
}
