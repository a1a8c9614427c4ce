//! What an estimator needs to know about the columns of its points.

use std::ops::Range;

use super::{Encoder, FieldType, TermKind};
use crate::advice::{Advice, OptionName};
use crate::deferred::Deferred;
use crate::features::Points;
use crate::table::Arrays;
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The number of classes, or 0 for regression.
    pub classes: usize,
    pub number_names: Vec<String>,
    pub number_weights: Vec<f64>,
    /// The positions of the numbers that are dates, in days.
    pub dates: Vec<usize>,
    /// The positions of the numbers of each column of vectors.
    pub vectors: Vec<Range<usize>>,
    /// Whether some numbers were extracted from sound, pictures or encoded text.
    pub has_media: bool,
    /// Whether the rows' weights are exposures, which say how precise each rate is.
    pub has_exposure: bool,
    pub category_weights: Vec<f64>,
    /// The number of values in each category column.
    pub cardinalities: Vec<usize>,
    pub terms: Terms,
    /// The column weight of each field, by its position.
    pub field_weights: Vec<f64>,
    /// Whether there is a sparse part, even one that has no columns yet.
    pub has_sparse: bool,
    /// The stated inverse covariance of the numbers. It is empty if none was stated.
    pub precision: Vec<f64>,
    /// The arrays that the settings state for a family.
    pub stated: Arrays,
    /// The positions of the numbers with which a prediction may only rise (1) or only fall (−1).
    pub monotone: Vec<(usize, f64)>,
}

/// The origin of a sparse column.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// The position of the term's field. Each such field is a separate bag of words.
    pub field_index: u32,
    pub kind: TermKind,
}

/// The columns of the sparse part: those that came sparse, and then the words.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// One run for each field that came sparse, so that its width costs nothing.
    pub sparse_inputs: Vec<(Range<usize>, Term)>,
    pub words: WordTerms,
}

/// A term for each word. The number of terms is known without listing them.
#[derive(Clone, Debug, Default)]
pub struct WordTerms {
    count: usize,
    terms: Deferred<Vec<Term>>,
}

impl WordTerms {
    pub fn new(count: usize, terms: Deferred<Vec<Term>>) -> Self {
        Self { count, terms }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Term> {
        self.terms.iter()
    }
}

impl Terms {
    pub fn len(&self) -> usize {
        self.first_word() + self.words.len()
    }

    #[inline]
    pub fn first_word(&self) -> usize {
        self.sparse_inputs.last().map_or(0, |(span, _)| span.end)
    }

    /// The position in `sparse_inputs` of the run that holds a term.
    pub fn sparse_input_of(&self, term: u32) -> Option<usize> {
        self.sparse_inputs.iter().position(|(span, _)| span.contains(&(term as usize)))
    }

    #[inline]
    pub fn get(&self, term: u32) -> Term {
        match self.sparse_input_of(term) {
            Some(run) => self.sparse_inputs[run].1,
            None => self.words.terms[term as usize - self.first_word()],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Term> {
        let given =
            self.sparse_inputs.iter().flat_map(|(span, term)| span.clone().map(move |_| term));
        given.chain(self.words.iter())
    }
}

/// Maps one encoder's category codes and terms to another's.
pub struct Renumbering {
    pub values: Vec<Vec<usize>>,
    /// The terms before this one came sparse, and stay where they are.
    pub first_word: usize,
    /// The new term of each word.
    pub words: Vec<usize>,
}

/// The position among the numbers of a name such as `x[1]`.
fn vector_position(encoder: &Encoder, name: &str) -> Option<usize> {
    let (name, position) = name.strip_suffix(']')?.rsplit_once('[')?;
    let position = position.parse::<usize>().ok()?.checked_sub(1)?;
    let at = encoder.fields.iter().position(|field| field.name == name)?;
    let start: usize = encoder.fields[..at].iter().map(|field| field.numbers()).sum();
    matches!(encoder.fields[at].shape, FieldType::Vector(width) if position < width)
        .then(|| start + position)
}

impl Layout {
    pub fn new(
        encoder: &Encoder,
        classes: usize,
        column_weights: &[(String, f64)],
        precision: &[f64],
    ) -> Result<Self> {
        let names = encoder.fields.iter().map(|field| field.name.as_str());
        let mut by_position = Vec::new();
        for (name, weight) in column_weights {
            if !names.clone().any(|known| known == name) {
                let unknown = || Error::unknown_column(name, names.clone());
                by_position.push((vector_position(encoder, name).ok_or_else(unknown)?, weight));
            }
            if !(weight.is_finite() && *weight >= 0.0) {
                return Err(Error::Setting(format!(
                    "the weight of column {name:?} must be 0 or more"
                )));
            }
        }
        let first_count = encoder.fields.iter().position(|field| field.shape == FieldType::Count);
        let has_several =
            encoder.fields.iter().filter(|it| it.notation.recipe.is_some()).count() > 1;
        let mut layout = Self { classes, ..Self::default() };
        for (field_index, field) in encoder.fields.iter().enumerate() {
            let stated = column_weights.iter().rfind(|(name, _)| *name == field.name);
            let weight =
                if field.is_constant() { 0.0 } else { stated.map_or(1.0, |stated| stated.1) };
            layout.field_weights.push(weight);
            layout.number_weights.extend(vec![weight; field.numbers()]);
            if field.terms() > 0 {
                let bag =
                    first_count.filter(|_| field.shape == FieldType::Count).unwrap_or(field_index);
                let (start, term) = (
                    layout.terms.len(),
                    Term { field_index: bag as u32, kind: TermKind::SparseInput },
                );
                layout.terms.sparse_inputs.push((start..start + field.terms(), term));
            }
            match &field.shape {
                FieldType::Number => layout.number_names.push(field.name.clone()),
                FieldType::Date => {
                    layout.dates.push(layout.number_names.len());
                    layout.number_names.push(field.name.clone());
                }
                FieldType::Vector(width) => {
                    let (start, recipe) =
                        (layout.number_names.len(), field.notation.recipe.as_ref());
                    layout.vectors.push(start..start + width);
                    layout.has_media |= recipe.is_some() && weight > 0.0;
                    let own = recipe.into_iter().flat_map(|recipe| recipe.number_names());
                    let own =
                        own.map(
                            |name| {
                                if has_several { format!("{}.{name}", field.name) } else { name }
                            },
                        );
                    let numbered = (1..).map(|at| format!("{}[{at}]", field.name));
                    layout.number_names.extend(own.chain(numbered).take(*width));
                }
                FieldType::Category(values) => {
                    layout.category_weights.push(weight);
                    layout.cardinalities.push(values.len());
                }
                FieldType::Text | FieldType::Sparse(_) | FieldType::Count => {
                    layout.has_sparse = true
                }
            }
        }
        layout.terms.words = encoder.list_words()?;
        by_position.into_iter().for_each(|(at, weight)| layout.number_weights[at] *= weight);
        let width = layout.numbers();
        if ![0, width * width].contains(&precision.len())
            || !precision.iter().all(|it| it.is_finite())
        {
            return Err(Error::Setting(format!(
                "the stated inverse covariance must hold {width} × {width} finite numbers"
            )));
        }
        Ok(Self { precision: precision.to_vec(), ..layout })
    }

    #[inline]
    pub fn numbers(&self) -> usize {
        self.number_weights.len()
    }

    /// Returns 1 if a prediction may only rise with this dense column, and −1 if it may only fall.
    pub fn direction(&self, column: usize) -> Option<f64> {
        self.monotone.iter().find(|it| it.0 == column).map(|it| it.1)
    }

    /// The number of dense columns, numeric and categorical.
    #[inline]
    pub fn dense_columns(&self) -> usize {
        self.numbers() + self.cardinalities.len()
    }

    /// The number of outputs in a prediction: a probability for each class, or one regression
    /// value.
    #[inline]
    pub fn outputs(&self) -> usize {
        self.classes.max(1)
    }

    /// Whether text or sparse columns are all that varies.
    pub fn is_only_sparse(&self) -> bool {
        let mut dense = self.number_weights.iter().chain(&self.category_weights);
        self.has_sparse && dense.all(|&weight| weight == 0.0)
    }

    /// Whether the dense part of points from a file has this shape. It reads none of their cells.
    pub fn has_dense_shape(&self, points: &Points) -> bool {
        points.numbers.width() == self.numbers()
            && points.category_columns == self.cardinalities.len()
            && points.rows().checked_mul(self.cardinalities.len()) == Some(points.codes.len())
    }

    /// Whether training points from a file have this shape.
    pub fn matches(&self, points: &Points) -> bool {
        let known = |(at, &code): (usize, &u32)| {
            code == crate::table::MISSING
                || (code as usize) < self.cardinalities[at % self.cardinalities.len()]
        };
        let sparse = points.sparse.as_ref().map(|sparse| (sparse.rows(), sparse.width()));
        self.has_dense_shape(points)
            && points.codes.iter().enumerate().all(known)
            && points.sparse.as_ref().is_none_or(|sparse| sparse.validate().is_ok())
            && sparse == self.has_sparse.then_some((points.rows(), self.terms.len()))
    }

    /// Fails if the outputs for this many rows would not fit in memory.
    pub fn require_outputs(&self, rows: usize) -> Result<()> {
        crate::memory::require(8.0 * rows as f64 * self.outputs() as f64, || {
            let fix = Advice::new("use fewer rows at once, or check that ")
                .name(OptionName::Target)
                .text(" names the column of labels");
            (format!("a probability for each row and each of {} classes", self.classes), fix)
        })
    }
}

impl Renumbering {
    /// The new index of an item that has none.
    pub const DROPPED: usize = usize::MAX;

    /// The identity renumbering, which leaves every value and term where it is.
    pub fn none(layout: &Layout) -> Self {
        let values = layout.cardinalities.iter().map(|&count| (0..count).collect()).collect();
        let first_word = layout.terms.first_word();
        Self { values, first_word, words: (first_word..layout.terms.len()).collect() }
    }

    pub fn term(&self, old: u32) -> u32 {
        (old as usize).checked_sub(self.first_word).map_or(old, |word| self.words[word] as u32)
    }

    pub fn keeps_terms(&self) -> bool {
        self.words.iter().zip(self.first_word..).all(|(&new, old)| new == old)
    }

    pub fn keeps_values(&self) -> bool {
        self.values.iter().all(|codes| codes.iter().copied().eq(0..codes.len()))
    }

    /// A list of `count` items, with each old one at its new index and `blank` elsewhere.
    pub fn scatter<T: Clone>(old: &[T], new_indices: &[usize], count: usize, blank: T) -> Vec<T> {
        let mut new = vec![blank; count];
        let kept = old.iter().zip(new_indices).filter(|(_, index)| **index != Self::DROPPED);
        kept.for_each(|(item, &index)| new[index] = item.clone());
        new
    }
}
