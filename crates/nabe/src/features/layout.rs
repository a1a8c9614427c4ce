//! What an estimator needs to know about the columns of its points.

use super::{Encoder, Shape, Sort};
use crate::search::Points;
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// 0 for regression.
    pub classes: usize,
    pub number_names: Vec<String>,
    pub number_weights: Vec<f64>,
    pub category_weights: Vec<f64>,
    /// How many values each category column has.
    pub values: Vec<usize>,
    /// One for each sparse column.
    pub terms: Vec<Term>,
    /// The column weight of each field, by its position.
    pub field_weights: Vec<f64>,
    /// Whether there is a sparse part, even one that has no columns yet.
    pub has_sparse: bool,
}

/// Where a sparse column comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    /// The position of its field. Each such field is a bag of its own.
    pub bag: u32,
    pub sort: Sort,
}

/// Where one encoder's category values and terms are in another.
pub(crate) struct Renumbering {
    pub values: Vec<Vec<usize>>,
    pub terms: Vec<usize>,
}

impl Layout {
    pub fn new(
        encoder: &Encoder,
        classes: usize,
        column_weights: &[(String, f64)],
    ) -> Result<Self> {
        let names = encoder.fields.iter().map(|field| field.name.as_str());
        for (name, weight) in column_weights {
            if !names.clone().any(|known| known == name) {
                return Err(Error::unknown_column(name, names));
            }
            if !(weight.is_finite() && *weight >= 0.0) {
                return Err(Error::Setting(format!(
                    "the weight of column {name:?} must be 0 or more"
                )));
            }
        }
        let mut layout = Self { classes, ..Self::default() };
        for (bag, field) in encoder.fields.iter().enumerate() {
            let stated = column_weights.iter().rfind(|(name, _)| *name == field.name);
            let weight =
                if field.is_constant() { 0.0 } else { stated.map_or(1.0, |stated| stated.1) };
            layout.field_weights.push(weight);
            layout.number_weights.extend(vec![weight; field.numbers()]);
            layout.terms.extend(vec![Term { bag: bag as u32, sort: Sort::Given }; field.terms()]);
            match &field.shape {
                Shape::Number | Shape::Date => layout.number_names.push(field.name.clone()),
                Shape::Vector(width) => {
                    layout
                        .number_names
                        .extend((1..=*width).map(|at| format!("{}[{at}]", field.name)));
                }
                Shape::Category(values) => {
                    layout.category_weights.push(weight);
                    layout.values.push(values.len());
                }
                Shape::Text | Shape::Sparse(_) => layout.has_sparse = true,
            }
        }
        encoder.list_words(&mut layout.terms)?;
        Ok(layout)
    }

    pub fn numbers(&self) -> usize {
        self.number_weights.len()
    }

    /// Numbers and categories together.
    pub fn dense_columns(&self) -> usize {
        self.numbers() + self.values.len()
    }

    /// The numbers in a prediction: a probability for each class, or one amount.
    pub fn outputs(&self) -> usize {
        self.classes.max(1)
    }

    /// Whether text or sparse columns are all that varies.
    pub fn is_only_sparse(&self) -> bool {
        let mut dense = self.number_weights.iter().chain(&self.category_weights);
        self.has_sparse && dense.all(|&weight| weight == 0.0)
    }

    /// Whether training points from a file have this shape.
    pub fn fits(&self, points: &Points) -> bool {
        let known = |(at, &code): (usize, &u32)| {
            code == crate::table::MISSING || (code as usize) < self.values[at % self.values.len()]
        };
        let sparse = points.sparse.as_ref().map(|sparse| (sparse.rows(), sparse.width()));
        points.numbers.width() == self.numbers()
            && points.category_columns == self.values.len()
            && points.rows().checked_mul(self.values.len()) == Some(points.codes.len())
            && points.codes.iter().enumerate().all(known)
            && sparse == self.has_sparse.then_some((points.rows(), self.terms.len()))
    }
}

impl Renumbering {
    /// Leaves every value and term where it is.
    pub fn none(layout: &Layout) -> Self {
        let values = layout.values.iter().map(|&count| (0..count).collect()).collect();
        Self { values, terms: (0..layout.terms.len()).collect() }
    }

    /// A list of `count` items, with each old one in its new place and `blank` in the rest.
    pub fn spread<T: Clone>(old: &[T], places: &[usize], count: usize, blank: T) -> Vec<T> {
        let mut new = vec![blank; count];
        old.iter().zip(places).for_each(|(item, &place)| new[place] = item.clone());
        new
    }
}
