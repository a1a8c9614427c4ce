//! Prepares rows for distances: imputes missing values, scales columns and weights words.
//!
//! A scaling that only multiplies a column becomes a weight of the [`WeightedDistance`], so the
//! usual cases never copy the rows.

use std::sync::OnceLock;

use nabe_core::features::{Points, Term, UNSEEN};
use nabe_core::monitor::Monitor;
use nabe_core::stats::Ranks;
use nabe_core::table::{Matrix, SparseMatrix};
use nabe_core::{Error, Result, memory};
use nabe_kernels::dense::transform_rows;
use nabe_kernels::{Buffer, Isa};
use nabe_search::distance::{Input, WeightedDistance};
use rayon::prelude::*;

use super::row_transform::RowTransform;
use super::{TrainingStats, whiten};
use crate::data::Examples;
use crate::families::knn::{KnnSpec, Scale};

/// The values kept of each column for `scale=quantile`.
const QUANTILE_KNOTS: usize = 1000;

/// The order statistics that a scaling finds by sorting each column. A list is empty where it is
/// not known.
#[derive(Clone, Debug, Default)]
pub struct Quantiles {
    pub quartiles: Vec<[f64; 3]>,
    /// The knots of each column's ranks. See [`Ranks::knots`].
    pub knots: Vec<Buffer<[f64; 2]>>,
}

pub struct Preprocessor {
    pub metric: WeightedDistance,
    pub quantiles: Quantiles,
    /// The recall to search at, and the k to measure it at.
    pub recall: (f64, usize),
    /// Whether the votes make a median, so that equal rows cannot vote as their mean.
    pub median: bool,
    /// The column means, for imputation. If the training statistics lack them, they are computed at
    /// the first query with a missing value.
    means: OnceLock<Vec<f64>>,
    rows: Examples,
    transform: NumberTransform,
    row_transform: RowTransform,
    /// Whether each category value occurs in training. `None` if all that the encoder knows do.
    seen: Option<Vec<Vec<bool>>>,
    /// Each word's inverse document frequency, or 0 for one that is not used.
    idf: Vec<f64>,
}

enum NumberTransform {
    None,
    Shift(Vec<f64>),
    Ranks(Vec<Ranks>),
    Whiten {
        centre: Vec<f64>,
        matrix: Vec<f64>,
    },
    /// Precomputed distances to the rows that were kept.
    Columns(Buffer<usize>),
}

impl Preprocessor {
    /// Creates a preprocessor. `relevance` multiplies the numbers' and then the categories'
    /// weights, unless it is empty.
    pub fn new(
        spec: &KnnSpec,
        relevance: &[f64],
        rows: &Examples,
        stats: &TrainingStats,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        Self::reusing(Quantiles::default(), spec, relevance, rows, stats, progress)
    }

    /// Creates a preprocessor that reuses the quantiles found for these rows.
    pub fn reusing(
        mut quantiles: Quantiles,
        spec: &KnnSpec,
        relevance: &[f64],
        rows: &Examples,
        stats: &TrainingStats,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (layout, distance) = (&rows.layout, spec.distance.unwrap_or_default());
        let input = distance.input();
        let is_weighted = |term: &Term| layout.field_weights[term.field_index as usize] != 1.0;
        let mut terms =
            layout.terms.sparse_inputs.iter().map(|run| &run.1).chain(layout.terms.words.iter());
        let refused = match input {
            Input::Ranges | Input::Incomplete => {
                layout.has_sparse.then_some("measure text or sparse columns")
            }
            Input::Unscaled => terms.any(is_weighted).then_some("weight text or sparse columns"),
            Input::Scaled | Input::Centred | Input::Whitened | Input::Distances => None,
            Input::Profiles | Input::Angles => None,
        };
        if let Some(action) = refused {
            return Err(Error::unsupported(format!("distance={distance}"), action, "use cosine"));
        }
        let learned = relevance.iter().copied().chain(std::iter::repeat(1.0));
        let stated = layout.number_weights.iter().chain(&layout.category_weights);
        let mut number_weights: Vec<f64> =
            stated.zip(learned).map(|(stated, learned)| stated * learned).collect();
        let column_weights = number_weights.clone();
        let category_weights = number_weights.split_off(layout.numbers());
        if input == Input::Ranges {
            number_weights.fill(1.0);
        }
        let (transform, mut spreads) = scaling(spec, rows, stats, &mut quantiles, progress)?;
        for span in layout.vectors.iter().filter(|_| layout.has_media) {
            spreads.get_mut(span.clone()).into_iter().for_each(widen_narrow_features);
        }
        for (weight, [low, high]) in number_weights.iter_mut().zip(spreads) {
            *weight = match high - low {
                f64::INFINITY => *weight / 2.0 / (high / 2.0 - low / 2.0),
                spread if spread > 0.0 => (*weight / spread).min(f64::MAX),
                _ => 0.0,
            };
        }
        let idf = |(term, &documents): (&Term, &f64)| {
            let known = documents > 0.0 && spec.tokens.includes(term.kind);
            if known { ((1.0 + stats.weight) / (1.0 + documents)).ln() + 1.0 } else { 0.0 }
        };
        let means = stats.column_stats.as_ref().map(|it| it.mean.clone());
        let mut metric =
            WeightedDistance { distance, number_weights, category_weights, column_weights };
        Ok(Self {
            row_transform: RowTransform::new(&mut metric, layout)?,
            metric,
            quantiles,
            recall: (spec.recall.0, spec.k.unwrap_or(10)),
            median: spec.median,
            means: means.map_or_else(OnceLock::new, OnceLock::from),
            rows: rows.clone(),
            transform,
            seen: stats.seen.iter().flatten().any(|seen| !seen).then(|| stats.seen.clone()),
            idf: layout.terms.words.iter().zip(&stats.documents).map(idf).collect(),
        })
    }

    /// Fails if [`apply`](Self::apply) would copy these rows, and the copy would not fit in memory.
    pub fn require_memory(&self, points: &Points, has_missing: bool) -> Result<()> {
        let Points { numbers, sparse, .. } = points;
        let copies = match (&self.transform, &self.row_transform) {
            (NumberTransform::None, RowTransform::None) => usize::from(has_missing),
            (_, RowTransform::None) => 1,
            _ => 2,
        };
        // A weighted term is held in a list that doubles as it grows, and again in the index.
        let terms = sparse.as_ref().map_or(0, |sparse| 5 * sparse.columns.len());
        memory::require(8.0 * (copies * numbers.rows() * numbers.width() + terms) as f64, || {
            let fix = "use fewer rows at once, or a distance and a scale that need no copy";
            (format!("a scaled copy of {} rows", numbers.rows()), fix.into())
        })
    }

    pub fn apply(&self, points: &Points) -> Points {
        self.apply_with_missing(points, points.numbers.has_missing())
    }

    /// Whether the distance is a norm in which a missing number, if left so, spoils no other.
    pub fn keeps_columns_apart(&self) -> bool {
        self.metric.distance.input() == Input::Scaled
            && !matches!(self.transform, NumberTransform::Whiten { .. })
    }

    /// Whether a number is changed by more than its column's weight.
    pub fn transforms_numbers(&self) -> bool {
        !matches!(self.transform, NumberTransform::None)
    }

    fn means(&self) -> &[f64] {
        // Computed outside the lock: a thread that waits for the statistics may steal another
        // query.
        self.means.get().unwrap_or_else(|| {
            let means = self.rows.column_stats().mean;
            self.means.get_or_init(|| means)
        })
    }

    /// Runs `apply` where the caller already knows whether any number is missing.
    pub fn apply_with_missing(&self, points: &Points, has_missing: bool) -> Points {
        let mask_unseen = |seen: &Vec<Vec<bool>>| {
            let codes = points.codes.iter().zip(seen.iter().cycle());
            let is_unseen = |code: u32, seen: &[bool]| seen.get(code as usize) == Some(&false);
            codes.map(|(&code, seen)| if is_unseen(code, seen) { UNSEEN } else { code }).collect()
        };
        let imputes = match self.metric.distance.input() {
            Input::Scaled | Input::Centred | Input::Whitened | Input::Distances => has_missing,
            Input::Profiles | Input::Angles => has_missing,
            Input::Ranges | Input::Unscaled | Input::Incomplete => false,
        };
        let fill = imputes.then(|| self.means());
        Points {
            numbers: self.row_transform.apply(self.transform_numbers(&points.numbers, fill)),
            codes: self.seen.as_ref().map_or_else(|| points.codes.clone(), mask_unseen),
            category_columns: points.category_columns,
            sparse: points.sparse.as_ref().map(|sparse| self.weigh_terms(sparse)),
        }
    }

    fn transform_numbers(&self, numbers: &Matrix, fill: Option<&[f64]>) -> Matrix {
        let width = numbers.width();
        match (&self.transform, fill) {
            (NumberTransform::None, None) => return numbers.clone(),
            (NumberTransform::Columns(kept), _) => {
                return Matrix::filled(numbers.rows(), kept.len(), |first, block| {
                    for (row, cells) in (first..).zip(block.chunks_exact_mut(kept.len())) {
                        for (cell, &column) in cells.iter_mut().zip(&**kept) {
                            *cell = numbers.get(row, column);
                        }
                    }
                });
            }
            _ => {}
        }
        Matrix::filled(numbers.rows(), width, |first, block| {
            let rows = first..first + block.len() / width;
            block.copy_from_slice(numbers.block(rows, &mut Vec::new()));
            let cells = block.iter_mut().zip(fill.into_iter().flatten().cycle());
            cells.filter(|(cell, _)| cell.is_nan()).for_each(|(cell, mean)| *cell = *mean);
            match &self.transform {
                NumberTransform::None | NumberTransform::Columns(_) => {}
                NumberTransform::Shift(centre) => block
                    .iter_mut()
                    .zip(centre.iter().cycle())
                    .for_each(|(cell, centre)| *cell -= centre),
                NumberTransform::Ranks(ranks) => block
                    .iter_mut()
                    .zip(ranks.iter().cycle())
                    .filter(|(cell, _)| !cell.is_nan())
                    .for_each(|(cell, ranks)| *cell = ranks.rank(*cell)),
                NumberTransform::Whiten { centre, matrix } => {
                    let rows = block.to_vec();
                    transform_rows(Isa::current(), &rows, centre, matrix, block)
                }
            }
        })
    }

    /// Converts words to TF-IDF, with a logarithmic count and unit length, unless only presence
    /// counts.
    pub fn weigh_terms(&self, sparse: &SparseMatrix) -> SparseMatrix {
        let layout = &*self.rows.layout;
        let row = |row| {
            let word = |term: u32, count: f64| {
                let word = (term as usize).checked_sub(layout.terms.first_word())?;
                Some((1.0 + count.ln()) * self.idf[word])
            };
            let words = sparse.entries(row).filter_map(|(term, count)| word(term, count));
            let length = words.map(|x| x * x).sum::<f64>().sqrt();
            let weigh = move |(term, value): (u32, f64)| {
                let value = match word(term, value) {
                    None => value,
                    Some(word) if self.metric.distance.input() == Input::Unscaled => {
                        f64::from(word > 0.0)
                    }
                    Some(word) => word / length.max(f64::MIN_POSITIVE),
                };
                (term, value * layout.field_weights[layout.terms.get(term).field_index as usize])
            };
            sparse.entries(row).map(weigh).filter(|entry| entry.1 != 0.0)
        };
        SparseMatrix::from_rows(sparse.width(), (0..sparse.rows()).map(row))
    }
}

/// The transform, and the ends of the interval whose width then divides each number. The ends are
/// kept separate since their difference may overflow. A width of 0 drops the column.
fn scaling(
    spec: &KnnSpec,
    rows: &Examples,
    stats: &TrainingStats,
    known: &mut Quantiles,
    progress: &dyn Monitor,
) -> Result<(NumberTransform, Vec<[f64; 2]>)> {
    let numbers = &rows.points.numbers;
    let (columns, ones) = (0..numbers.width(), vec![[0.0, 1.0]; numbers.width()]);
    let input = spec.input();
    let column_stats = match (input, &stats.column_stats) {
        (Input::Distances, _) => return Ok((precomputed(rows)?, ones)),
        (_, None) => return Ok((NumberTransform::None, ones)),
        (_, Some(column_stats)) => column_stats,
    };
    let cells = |column| {
        (0..rows.rows())
            .map(move |row| (numbers.get(row, column), rows.weight(row) * stats.weight_scale()))
    };
    let ranges = || columns.clone().map(|c| [column_stats.low[c], column_stats.high[c]]).collect();
    // Only an angle depends on where the origin is.
    let keeps_origin = input == Input::Centred && !spec.centred;
    let centred = |centre: &[f64]| {
        if keeps_origin || !matches!(input, Input::Centred | Input::Profiles) {
            return Ok(NumberTransform::None);
        }
        let overflows = |&c: &usize| {
            (column_stats.high[c] - centre[c]).max(centre[c] - column_stats.low[c]) == f64::INFINITY
        };
        match columns.clone().find(overflows) {
            Some(column) => Err(Error::Magnitude(rows.layout.number_names[column].clone())),
            None => Ok(NumberTransform::Shift(centre.to_vec())),
        }
    };
    let whitened = |within: bool| -> Result<_> {
        let matrix = whiten::matrix(&stats.moments, within, &rows.layout, progress)?;
        let centre =
            if keeps_origin { vec![0.0; columns.len()] } else { column_stats.mean.clone() };
        Ok((NumberTransform::Whiten { centre, matrix }, ones.clone()))
    };
    Ok(match (input, spec.scale) {
        (Input::Unscaled | Input::Distances | Input::Angles, _) => (NumberTransform::None, ones),
        (Input::Ranges, _) => (NumberTransform::None, ranges()),
        (Input::Whitened, _) if !rows.layout.precision.is_empty() => {
            let matrix = whiten::stated(&rows.layout, progress)?;
            (NumberTransform::Whiten { centre: column_stats.mean.clone(), matrix }, ones)
        }
        (Input::Whitened, _) => whitened(false)?,
        (_, Scale::Whiten) => whitened(true)?,
        (_, Scale::None) => (NumberTransform::None, ones),
        (_, Scale::Standard) => (
            centred(&column_stats.mean)?,
            column_stats.deviation.iter().map(|&it| [0.0, it]).collect(),
        ),
        (_, Scale::Range) => (centred(&column_stats.low)?, ranges()),
        (_, Scale::Quantile) if known.knots.len() == columns.len() => {
            let ranks = known.knots.iter().map(|knots| Ranks::from_knots(knots));
            (NumberTransform::Ranks(ranks.collect()), ones)
        }
        (_, Scale::Quantile) => {
            memory::require_column_sorts(rows.rows())?;
            let of_column = |column| Ranks::of(cells(column)).thinned(QUANTILE_KNOTS);
            let ranks: Vec<_> = columns.into_par_iter().map(of_column).collect();
            // With fewer rows, the knots would take much of a file and save little time.
            if rows.rows() >= 10 * QUANTILE_KNOTS {
                known.knots = ranks.iter().map(|ranks| ranks.knots().collect()).collect();
            }
            (NumberTransform::Ranks(ranks), ones)
        }
        (_, Scale::Robust) => {
            if known.quartiles.len() != columns.len() {
                memory::require_column_sorts(rows.rows())?;
                let of_column = |column| Ranks::quantiles(cells(column), [0.25, 0.5, 0.75]);
                known.quartiles = columns.clone().into_par_iter().map(of_column).collect();
            }
            let robust = |(&[low, median, high], &deviation): (&[f64; 3], &f64)| {
                (median, if high > low { [low, high] } else { [0.0, deviation] })
            };
            let (medians, spreads): (Vec<f64>, _) =
                known.quartiles.iter().zip(&column_stats.deviation).map(robust).unzip();
            (centred(&medians)?, spreads)
        }
    })
}

fn precomputed(rows: &Examples) -> Result<NumberTransform> {
    let width = rows.layout.numbers();
    if rows.origins.last().is_some_and(|&last| last >= width)
        || rows.layout.dense_columns() > width
        || rows.layout.has_sparse
    {
        let reason = "it needs one column of distances for each training row, and no others";
        return Err(Error::unsupported("distance=precomputed", "use these columns", reason));
    }
    Ok(if rows.rows() == width {
        NumberTransform::None
    } else {
        NumberTransform::Columns(rows.origins.clone())
    })
}

/// Raises each narrow spread to a minimum. A feature of files may be all but 0 in training, as for
/// a pattern that no picture has. Over its own spread it would outweigh all the others in a file
/// that has it.
fn widen_narrow_features(spreads: &mut [[f64; 2]]) {
    /// The minimum spread, as a fraction of the median spread.
    const MIN_FRACTION: f64 = 0.1;
    let widths = spreads.iter().map(|[low, high]| (high - low, 1.0));
    let least = MIN_FRACTION * nabe_core::stats::median(widths.filter(|it| it.0 > 0.0));
    for [low, high] in spreads.iter_mut().filter(|[low, high]| high > low && high - low < least) {
        *high = *low + least;
    }
}
