//! The back end for rows with missing cells, under the Euclidean distance over shared columns.
//!
//! A sum of squares over the shared columns is screened in single precision. It is stretched by
//! at least all columns over the query's, so a box or a row past the limit at that stretch is out.

use nabe_core::Result;
use nabe_core::features::{Points, UNSEEN};
use nabe_core::monitor::Monitor;
use nabe_core::table::MISSING;
use nabe_kernels::groups::{Cell, GROUP, Group, present_squares, set_bits, transposed};
use nabe_kernels::quantized::{Candidates, LARGEST, SMALLEST};

use super::boxes::{BoxBuilder, BoxTree, Content};
use crate::backend::{Backend, IndexedRows, Plan, QueuedQuery, Request};
use crate::distance::WeightedDistance;
use crate::floats::{finite_median, unit_for};
use crate::refine::{BoundQuality, BoundUnit, Refiner, Shortlist};

/// The number of queries that pass over a leaf while it is in the cache.
const BLOCK: usize = 32;
/// The number of rows that set the centre and the unit.
const SAMPLE: usize = 101;
/// Single precision tells this many category codes apart.
const MAX_CODE: u32 = 1 << 24;

pub(crate) struct Incomplete {
    coordinates: Coordinates,
    tree: BoxTree<Leaf>,
}

struct Leaf {
    rows: Vec<u32>,
    groups: Vec<Group<f32>>,
    /// A mask for each row, with a bit for each column that it has.
    present: Vec<u64>,
}

/// The columns that count, centred, weighted and brought well inside the range of `f32`.
struct Coordinates {
    /// Each number's position, centre and weight.
    numbers: Vec<(usize, f64, f64)>,
    /// Each category's position, and the square of its indicators.
    categories: Vec<(usize, f32)>,
    unit: f64,
}

impl Coordinates {
    fn new(points: &Points, metric: &WeightedDistance) -> Self {
        let median = |cell: &dyn Fn(usize) -> f64| {
            let count = points.rows().min(SAMPLE);
            finite_median((0..count).map(|at| cell(at * points.rows() / count)))
        };
        let (width, counts) = (points.numbers.width(), |at: usize| metric.column_weights[at] > 0.0);
        let number = |at| {
            let centre = median(&|row| points.numbers.get(row, at)).unwrap_or(0.0);
            (at, centre, metric.number_weights[at])
        };
        let numbers = Vec::from_iter((0..width).filter(|&at| counts(at)).map(number));
        let size = |row| {
            let sizes = numbers.iter().map(|&(at, centre, weight)| {
                ((points.numbers.get(row, at) - centre) * weight).abs()
            });
            sizes.chain(metric.category_weights.iter().copied()).fold(0.0, f64::max)
        };
        let unit = unit_for(median(&size).filter(|&size| size > 0.0));
        let categories = metric.category_weights.iter().enumerate();
        let categories = categories.filter(|&(at, _)| counts(width + at));
        let categories =
            categories.map(|(at, weight)| (at, (weight * unit).powi(2) as f32)).collect();
        Self { numbers, categories, unit }
    }

    fn width(&self) -> usize {
        self.numbers.len() + self.categories.len()
    }

    /// A row's numbers as clamped coordinates. Clamping only shortens distances. NaN stays.
    fn numbers_of(&self, points: &Points, row: usize) -> impl Iterator<Item = f64> {
        self.numbers.iter().map(move |&(at, centre, weight)| {
            let half = points.numbers.get(row, at) / 2.0 - centre / 2.0;
            (half * weight * self.unit * 2.0).clamp(-LARGEST, LARGEST)
        })
    }

    fn code(&self, points: &Points, row: usize, category: usize) -> f32 {
        match points.codes_of(row)[self.categories[category].0] {
            MISSING => f32::NAN,
            UNSEEN => -1.0,
            code => code as f32,
        }
    }
}

/// A bit for each cell that is not NaN.
fn present_bits(width: usize, cell: impl Fn(usize) -> f32) -> impl Iterator<Item = u64> {
    (0..width).step_by(64).map(move |start| {
        (start..width.min(start + 64)).fold(0, |bits, at| bits << 1 | u64::from(!cell(at).is_nan()))
    })
}

impl Incomplete {
    /// Creates the back end, or returns `None` where no column counts or single precision cannot
    /// hold the categories.
    pub fn new(data: IndexedRows, progress: &dyn Monitor) -> Result<Option<Self>> {
        let (points, coordinates) = (data.points, Coordinates::new(data.points, data.metric));
        let (width, numbers) = (coordinates.width(), coordinates.numbers.len());
        if width == 0 || points.codes.iter().any(|code| (MAX_CODE..MISSING).contains(code)) {
            return Ok(None);
        }
        let mut cells = Vec::with_capacity(points.rows() * numbers);
        (0..points.rows()).for_each(|row| cells.extend(coordinates.numbers_of(points, row)));
        let cell = |row: usize, column: usize| match column.checked_sub(numbers) {
            None => cells[row * numbers + column] as f32,
            Some(category) => coordinates.code(points, row, category),
        };
        let leaf = |rows: &[u32]| {
            let bits = |&row: &u32| present_bits(width, move |column| cell(row as usize, column));
            let present = rows.iter().flat_map(bits).collect();
            (Leaf { rows: rows.to_vec(), groups: transposed(rows, width, cell), present }, 0.0)
        };
        // With many columns few boxes can be skipped, and small leaves only waste lanes.
        let leaf_rows = (GROUP * numbers / 2).clamp(2 * GROUP, 8 * GROUP);
        let builder =
            BoxBuilder { cells: &cells, width: numbers, leaf_rows, leaf: &leaf, progress };
        let tree = builder.build(&mut data.rows.to_vec())?;
        Ok(Some(Self { coordinates, tree }))
    }
}

impl Backend for Incomplete {
    fn name(&self) -> &'static str {
        "tree"
    }

    fn plan<'a>(&'a self, request: &'a Request<'a>) -> Result<Plan<'a>> {
        let leaf = |query| {
            let point = Vec::from_iter(self.coordinates.numbers_of(request.queries, query));
            self.tree.leaf_of(&point).start
        };
        let worker = move || -> crate::backend::Worker<'a> {
            let refiner = Refiner::new(request, BoundUnit::Scaled(self.coordinates.unit));
            let mut block = Block { index: self, request, refiner, queries: Vec::new() };
            Box::new(move |queued, deliver| {
                block.search(queued)?;
                for (at, query) in block.queries.iter_mut().take(queued.len()).enumerate() {
                    deliver(at, block.refiner.finish(&mut query.shortlist, &mut query.list));
                }
                Ok(())
            })
        };
        let partitions = (0..request.queries.rows()).map(leaf).collect();
        Ok(Plan { partitions, block: BLOCK, worker: Box::new(worker) })
    }
}

#[derive(Default)]
struct Query {
    point: Vec<f64>,
    numbers: Vec<Cell<f32>>,
    categories: Vec<(Cell<f32>, f32)>,
    present: Vec<u64>,
    /// The fraction of the columns that it has, widened for rounding.
    share: f32,
    own_leaf: u32,
    shortlist: Shortlist,
    list: Candidates,
}

impl Query {
    /// The largest sum of squares that may be within its limit.
    fn reach(&self) -> f32 {
        self.list.limit * self.list.limit * self.share
    }
}

/// One thread's queries, whose buffers are kept from block to block.
struct Block<'a> {
    index: &'a Incomplete,
    request: &'a Request<'a>,
    refiner: Refiner<'a>,
    queries: Vec<Query>,
}

impl Block<'_> {
    /// A factor that covers the relative error of a sum in single precision.
    fn margin(&self) -> f32 {
        1.0 + (self.index.coordinates.width() + 8) as f32 * f32::EPSILON
    }

    fn search(&mut self, queued: &[QueuedQuery]) -> Result<()> {
        self.queries.resize_with(queued.len().max(self.queries.len()), Query::default);
        let index = self.index;
        for (at, &queued) in queued.iter().enumerate() {
            self.start(at, queued);
            // Its own leaf sets a tight limit early.
            if let Content::Leaf(leaf) = &index.tree.leaf_of(&self.queries[at].point).content {
                self.scan(leaf, at);
            }
        }
        self.descend(&index.tree, &Vec::from_iter(0..queued.len()))
    }

    fn start(&mut self, at: usize, QueuedQuery { query: row, partition }: QueuedQuery) {
        let (coordinates, points, margin) =
            (&self.index.coordinates, self.request.queries, self.margin());
        let (query, numbers) = (&mut self.queries[at], coordinates.numbers.len());
        query.point = coordinates.numbers_of(points, row).collect();
        let codes = (0..coordinates.categories.len()).map(|at| coordinates.code(points, row, at));
        let cells = Vec::from_iter(query.point.iter().map(|&value| value as f32).chain(codes));
        let present = cells.iter().enumerate().filter(|cell| !cell.1.is_nan());
        let present = present.map(|(column, &value)| Cell { column, value });
        query.numbers = present.clone().filter(|cell| cell.column < numbers).collect();
        // Two values differ in two indicators, but an unseen one has none of its own.
        let with_cost = |cell: Cell<f32>| {
            let square = coordinates.categories[cell.column - numbers].1;
            (cell, if cell.value < 0.0 { square } else { 2.0 * square })
        };
        query.categories = present.clone().skip(query.numbers.len()).map(with_cost).collect();
        query.present = present_bits(cells.len(), |column| cells[column]).collect();
        query.share = present.count().max(1) as f32 / cells.len() as f32 * margin * margin;
        query.own_leaf = partition;
        // A row within reach is about as large as the query, and so are its rounding errors.
        let size: f64 = query.numbers.iter().map(|cell| f64::from(cell.value.abs())).sum();
        let width = cells.len() as f64;
        let tolerance =
            (4.0 * f64::from(f32::EPSILON) * size + 2.0 * SMALLEST * width) * width.sqrt();
        let quality = BoundQuality { tolerance, has_upper_bounds: size < LARGEST / 2.0 };
        self.refiner.start(row, quality, &mut query.shortlist, &mut query.list);
    }

    fn descend(&mut self, node: &BoxTree<Leaf>, active: &[usize]) -> Result<()> {
        let may_reach = |&at: &usize| {
            let query = &self.queries[at];
            let gaps = node.sides.iter().map(|side| side.nearest(query.point[side.column]));
            gaps.map(|gap| gap * gap).sum::<f64>() as f32 <= query.reach()
        };
        let active = Vec::from_iter(active.iter().copied().filter(may_reach));
        let Some(&typical) = active.get(active.len() / 2) else { return Ok(()) };
        match &node.content {
            Content::Leaf(leaf) => {
                self.request.progress.check()?;
                for at in active {
                    if self.queries[at].own_leaf != node.start {
                        self.scan(leaf, at);
                    }
                }
            }
            Content::Split { column, threshold, children } => {
                let near = usize::from(self.queries[typical].point[*column] >= *threshold);
                for child in [near, 1 - near, 2].into_iter().filter_map(|at| children.get(at)) {
                    self.descend(child, &active)?;
                }
            }
        }
        Ok(())
    }

    fn scan(&mut self, leaf: &Leaf, at: usize) {
        let (margin, isa, width) =
            (self.margin(), self.request.data.isa, self.index.coordinates.width());
        let (query, mut sums) = (&mut self.queries[at], [0.0; GROUP]);
        for (first, columns) in (0..).step_by(GROUP).zip(leaf.groups.chunks_exact(width)) {
            let lanes = present_squares(
                isa,
                columns,
                &query.numbers,
                &query.categories,
                query.reach(),
                &mut sums,
            );
            for lane in set_bits(lanes).take_while(|lane| first + lane < leaf.rows.len()) {
                let words = leaf.present[(first + lane) * query.present.len()..].iter();
                let shared: u32 =
                    words.zip(&query.present).map(|(a, b)| (a & b).count_ones()).sum();
                let distance = match shared {
                    0 => f32::INFINITY,
                    _ => sums[lane].min(f32::MAX).sqrt() * (width as f32 / shared as f32).sqrt(),
                };
                if distance / margin <= query.list.limit {
                    query.list.push(leaf.rows[first + lane], distance / margin, distance * margin);
                }
            }
            if query.list.len() >= query.list.crowded {
                self.refiner.prune(&mut query.shortlist, &mut query.list);
            }
        }
    }
}
