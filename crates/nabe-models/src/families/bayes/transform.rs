//! A fixed change of columns in front of a density: numbers into bins, or categories into
//! indicator numbers.

use nabe_core::Result;
use nabe_core::features::{Layout, Points, UNSEEN};
use nabe_core::monitor::Monitor;
use nabe_core::stats::rounded;
use nabe_core::table::{MISSING, Matrix};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Drawn, SampledRow, bins, slot};
use crate::data::Examples;
use crate::families::bayes::{BayesSpec, Categories, Numeric};
use crate::inspection::Names;

/// Only this many of the most frequent values get an indicator, since a covariance grows as the
/// square of the columns.
const MAX_INDICATORS: usize = 256;
/// The code of a category whose indicators are all missing. An unseen value has them all 0.
const LEFT_OUT: u32 = UNSEEN - 1;

#[derive(Clone, Debug, PartialEq)]
pub enum Transform {
    Identity,
    /// Each number column's minimum, cut points and maximum. The columns of bins come after the
    /// categories.
    Bins(Vec<Vec<f64>>),
    /// The category column and code of each indicator. They come after the numbers.
    Indicators(Vec<(usize, u32)>),
}

impl Transform {
    pub fn new(spec: &BayesSpec, examples: &Examples, progress: &dyn Monitor) -> Result<Self> {
        Ok(if spec.numeric == Numeric::Bins && examples.layout.numbers() > 0 {
            let columns = (0..examples.layout.numbers()).into_par_iter();
            let edges = columns.map(|c| progress.check().map(|()| bins::edges(examples, c)));
            Self::Bins(edges.collect::<Result<_>>()?)
        } else if spec.categories == Categories::Joint && !examples.layout.cardinalities.is_empty()
        {
            Self::Indicators(indicators(examples))
        } else {
            Self::Identity
        })
    }

    /// The number columns that a density sees.
    pub fn numbers(&self, layout: &Layout) -> usize {
        match self {
            Self::Identity => layout.numbers(),
            Self::Bins(_) => 0,
            Self::Indicators(indicators) => layout.numbers() + indicators.len(),
        }
    }

    /// How many values each category column that a density sees has.
    pub fn values(&self, layout: &Layout) -> Vec<usize> {
        match self {
            Self::Identity => layout.cardinalities.clone(),
            Self::Bins(edges) => {
                let bins = edges.iter().map(|edges| edges.len() - 1);
                layout.cardinalities.iter().copied().chain(bins).collect()
            }
            Self::Indicators(_) => Vec::new(),
        }
    }

    pub fn is_valid_for(&self, layout: &Layout) -> bool {
        match self {
            Self::Identity => true,
            Self::Bins(edges) => {
                edges.len() == layout.numbers() && edges.iter().all(|edges| edges.len() >= 2)
            }
            Self::Indicators(indicators) => {
                indicators.iter().all(|&(column, _)| column < layout.cardinalities.len())
            }
        }
    }

    /// The code with which a category is marginalised.
    pub(super) fn left_out(&self) -> u32 {
        if matches!(self, Self::Indicators(_)) { LEFT_OUT } else { UNSEEN }
    }

    pub fn apply(&self, points: &Points) -> Points {
        let (rows, sparse) = (points.rows(), points.sparse.clone());
        match self {
            Self::Identity => points.clone(),
            Self::Bins(edges) => {
                let category_columns = points.category_columns + edges.len();
                let (mut codes, mut scratch) =
                    (Vec::with_capacity(rows * category_columns), Vec::new());
                for row in 0..rows {
                    codes.extend(points.codes_of(row));
                    let cells = points.numbers.block(row..row + 1, &mut scratch);
                    codes.extend(cells.iter().zip(edges).map(|(&x, edges)| bin(edges, x)));
                }
                let numbers = Matrix::owning(Vec::new(), rows, 0);
                Points { numbers, codes: codes.into(), category_columns, sparse }
            }
            Self::Indicators(indicators) => {
                let (original, width) =
                    (points.numbers.width(), points.numbers.width() + indicators.len());
                let numbers = Matrix::filled(rows, width, |first, block| {
                    let mut scratch = Vec::new();
                    for (row, cells) in (first..).zip(block.chunks_exact_mut(width)) {
                        cells[..original]
                            .copy_from_slice(points.numbers.block(row..row + 1, &mut scratch));
                        let codes = points.codes_of(row);
                        for (cell, &(column, code)) in cells[original..].iter_mut().zip(indicators)
                        {
                            *cell = match codes[column] {
                                LEFT_OUT => f64::NAN,
                                own => f64::from(own == code),
                            };
                        }
                    }
                });
                Points { sparse, ..numbers.into() }
            }
        }
    }

    /// Turns a drawn row back into the table's own columns: a bin into a number within it.
    pub(super) fn invert(&self, row: &mut SampledRow, rng: &mut ChaCha8Rng) -> Drawn {
        match self {
            Self::Identity => {}
            Self::Indicators(_) => {
                return Err("a Gaussian over indicators gives no whole categories");
            }
            Self::Bins(edges) => {
                let bins = row.codes.split_off(row.codes.len() - edges.len());
                let within = |(bin, edges): (u32, &Vec<f64>)| match edges.get(bin as usize..) {
                    Some([low, high, ..]) => low + (high - low) * rng.random::<f64>(),
                    _ => f64::NAN,
                };
                row.numbers = bins.into_iter().zip(edges).map(within).collect();
            }
        }
        Ok(())
    }

    /// The names of the columns that a density sees.
    pub fn names<'a>(&self, names: &Names<'a>) -> Names<'a> {
        let mut seen = names.clone();
        match self {
            Self::Identity => {}
            Self::Bins(edges) => {
                let numbers = std::mem::take(&mut seen.numbers);
                seen.categories
                    .extend(numbers.into_iter().zip(edges.iter().map(|edges| bin_names(edges))));
            }
            Self::Indicators(indicators) => {
                let categories = std::mem::take(&mut seen.categories);
                seen.numbers.extend(indicators.iter().map(|&(column, code)| {
                    let (name, values) = &categories[column];
                    let value = values.get(code as usize).map_or(Names::MISSING, String::as_str);
                    format!("{name}={value}")
                }));
            }
        }
        seen
    }
}

fn bin(edges: &[f64], x: f64) -> u32 {
    if x.is_nan() {
        MISSING
    } else {
        edges[1..edges.len() - 1].partition_point(|&cut| cut < x) as u32
    }
}

fn bin_names(edges: &[f64]) -> Vec<String> {
    let name = |at: usize| match (at == 0, at + 2 == edges.len()) {
        (true, true) => "any".to_owned(),
        (true, false) => format!("≤ {}", rounded(edges[1])),
        (false, true) => format!("> {}", rounded(edges[at])),
        (false, false) => format!("{} to {}", rounded(edges[at]), rounded(edges[at + 1])),
    };
    (0..edges.len() - 1).map(name).collect()
}

/// The values to one-hot encode. A column of two values needs only one indicator.
fn indicators(examples: &Examples) -> Vec<(usize, u32)> {
    let mut found = Vec::new();
    for (column, &size) in examples.layout.cardinalities.iter().enumerate() {
        let mut counts = vec![0usize; size + 1];
        (0..examples.rows())
            .for_each(|row| counts[slot(examples.points.codes_of(row)[column])] += 1);
        let used: Vec<usize> = (0..=size).filter(|&slot| counts[slot] > 0).collect();
        let needed = &used[usize::from(used.len() <= 2)..];
        for &slot in needed {
            let rarer = counts[slot].min(examples.rows() - counts[slot]);
            found.push((rarer, (column, (slot as u32).wrapping_sub(1))));
        }
    }
    found.sort_by_key(|found| std::cmp::Reverse(found.0));
    found.truncate(MAX_INDICATORS);
    let mut indicators = Vec::from_iter(found.into_iter().map(|found| found.1));
    indicators.sort_unstable();
    indicators
}
