//! The back end for the Hamming and Jaccard distances, on rows packed into bits.
//!
//! Jaccard needs a bit for each column. For Hamming each column's values are numbered, and the
//! bits of those numbers lie in separate words, so that one XOR compares 64 columns.

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_kernels::dense::Line;
use nabe_kernels::groups::{GROUP, Group, jaccard_distances, set_bits, unequal_columns};
use nabe_kernels::quantized::Candidates;
use rayon::prelude::*;

use crate::backend::{Backend, IndexedRows, Plan, Request};
use crate::distance::Bounds;
use crate::refine::{BoundQuality, BoundUnit, Refiner, Shortlist};

/// With more values in a column than this, numbering them costs more than it saves.
const MAX_VALUES: usize = 256;
/// A wider sparse row would take more room as bits than it does as entries.
const MAX_SPARSE_WIDTH: usize = 1 << 13;

pub(crate) struct Bits {
    packing: Packing,
    groups: Vec<Group<u64>>,
    /// Each row's count of set bits.
    sizes: Vec<Group<f32>>,
}

struct Packing {
    /// Whether each dense column counts.
    counts: Vec<bool>,
    /// The number of columns, dense and sparse.
    width: usize,
    /// Each column's values other than zero, ascending, for Hamming distance. They are numbered
    /// from 1.
    values: Option<Vec<Vec<u64>>>,
    planes: usize,
}

impl Packing {
    fn words(&self) -> usize {
        self.width.div_ceil(64) * self.planes
    }

    /// Gives `visit` the column and value of each cell that counts and is not zero.
    fn each_cell(&self, points: &Points, row: usize, mut visit: impl FnMut(usize, u64)) {
        let key = |number: f64| match number.is_nan() {
            true => u64::from(self.values.is_some()) * u64::MAX,
            false => (number + 0.0).to_bits(),
        };
        let (numbers, width) = (points.numbers.floats(), points.numbers.width());
        let numbers = (row * width..(row + 1) * width).map(|at| key(numbers.get(at)));
        let dense = numbers.chain(points.codes_of(row).iter().map(|&code| code.into())).enumerate();
        dense
            .filter(|cell| self.counts[cell.0])
            .chain(points.entries(row).map(|(at, it)| (self.counts.len() + at as usize, key(it))))
            .filter(|cell| cell.1 != 0)
            .for_each(|(column, value)| visit(column, value));
    }

    /// Packs a row into `words`, and marks in `unequal` the columns whose value no indexed row has.
    fn pack(&self, points: &Points, row: usize, words: &mut [u64], unequal: &mut [u64]) {
        words.fill(0);
        unequal.fill(0);
        self.each_cell(points, row, |column, value| {
            let found = self.values.as_ref().map_or(Ok(0), |all| all[column].binary_search(&value));
            let (word, bit) = (column / 64, 1 << (column % 64));
            match found {
                Ok(at) => set_bits(at as u64 + 1)
                    .for_each(|plane| words[word * self.planes + plane] |= bit),
                Err(_) => unequal[word] |= bit,
            }
        });
    }
}

impl Bits {
    /// Packs the rows, or returns `None` where the columns count unequally or do not pack.
    pub fn new(data: IndexedRows, bounds: Bounds) -> Option<Self> {
        let IndexedRows { points, rows, metric, .. } = data;
        let is_hamming = bounds == Bounds::UnequalColumns;
        let weights = if is_hamming { &metric.column_weights } else { &metric.number_weights };
        let sparse_width = points.sparse.as_ref().map_or(0, |sparse| sparse.width());
        let mut counts = Vec::from_iter(weights.iter().map(|&weight| weight > 0.0));
        counts.resize(points.numbers.width() + points.category_columns, false);
        let width = counts.len() + sparse_width;
        if weights.iter().any(|&weight| weight != 0.0 && weight != 1.0)
            || !is_hamming && metric.category_weights.iter().any(|&weight| weight > 0.0)
            || sparse_width > MAX_SPARSE_WIDTH
            || !(1..1 << 22).contains(&width)
        {
            return None;
        }
        let mut packing = Packing { counts, width, values: is_hamming.then(Vec::new), planes: 1 };
        if is_hamming {
            let (mut values, mut most) = (vec![Vec::new(); width], 1);
            for &row in rows {
                packing.each_cell(points, row as usize, |column, value| {
                    if let Err(at) = values[column].binary_search(&value) {
                        values[column].insert(at, value);
                        most = most.max(values[column].len());
                    }
                });
                if most >= MAX_VALUES {
                    return None;
                }
            }
            (packing.values, packing.planes) = (Some(values), most.ilog2() as usize + 1);
        }
        let (count, length) = (rows.len().div_ceil(GROUP), packing.words());
        let mut groups = vec![Line([0; GROUP]); count * length];
        let mut sizes = vec![Line([0.0; GROUP]); count];
        let parts = groups.par_chunks_mut(length).zip(&mut sizes).zip(rows.par_chunks(GROUP));
        parts.for_each(|((group, sizes), rows)| {
            let (mut words, mut unequal) = (vec![0; length], vec![0; length]);
            for (lane, &row) in rows.iter().enumerate() {
                packing.pack(points, row as usize, &mut words, &mut unequal);
                group.iter_mut().zip(&words).for_each(|(lanes, &word)| lanes[lane] = word);
                sizes[lane] = size(&words);
            }
        });
        Some(Self { packing, groups, sizes })
    }
}

fn size(words: &[u64]) -> f32 {
    words.iter().map(|word| word.count_ones()).sum::<u32>() as f32
}

#[derive(Default)]
struct Query {
    words: Vec<u64>,
    unequal: Vec<u64>,
    size: f32,
    shortlist: Shortlist,
    list: Candidates,
}

impl Backend for Bits {
    fn name(&self) -> &'static str {
        "bits"
    }

    fn plan<'a>(&'a self, request: &'a Request<'a>) -> Result<Plan<'a>> {
        let (packing, IndexedRows { rows, isa, .. }) = (&self.packing, request.data);
        let (length, is_hamming) = (packing.words(), packing.values.is_some());
        let columns = packing.width - packing.counts.iter().filter(|counts| !**counts).count();
        let unit = BoundUnit::Scaled(if is_hamming { columns.max(1) as f64 } else { 1.0 });
        Ok(Plan::unordered(move || {
            let (mut refiner, mut queries) = (Refiner::new(request, unit), Vec::new());
            Box::new(move |block, deliver| {
                queries.resize_with(block.len(), Query::default);
                for (query, queued) in queries.iter_mut().zip(block) {
                    (query.words, query.unequal) = (vec![0; length], vec![0; length]);
                    packing.pack(
                        request.queries,
                        queued.query,
                        &mut query.words,
                        &mut query.unequal,
                    );
                    query.size = size(&query.words);
                    let quality = BoundQuality { tolerance: 0.0, has_upper_bounds: true };
                    refiner.start(queued.query, quality, &mut query.shortlist, &mut query.list);
                }
                let mut out = [0.0; GROUP];
                let groups = self.groups.chunks_exact(length).zip(&self.sizes);
                for (group, rows) in groups.zip(rows.chunks(GROUP)) {
                    for Query { words, unequal, size, shortlist, list } in &mut queries {
                        let lanes = match is_hamming {
                            true => unequal_columns(
                                isa,
                                group.0,
                                packing.planes,
                                (words, unequal),
                                list.limit,
                                &mut out,
                            ),
                            false => {
                                jaccard_distances(isa, group, (words, *size), list.limit, &mut out)
                            }
                        };
                        for lane in set_bits(lanes).take_while(|&lane| lane < rows.len()) {
                            list.push(rows[lane], out[lane], out[lane]);
                        }
                        if list.len() >= list.crowded {
                            refiner.prune(shortlist, list);
                        }
                    }
                }
                for (at, query) in queries.iter_mut().enumerate() {
                    deliver(at, refiner.finish(&mut query.shortlist, &mut query.list));
                }
                Ok(())
            })
        }))
    }
}
