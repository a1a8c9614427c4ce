//! Building a graph: choosing each row's edges among its neighbours, and coding them.

use nabe_core::monitor::Monitor;
use nabe_core::{Result, memory};
use nabe_kernels::quantized::stored::{self, FACTORS, PANEL};
use nabe_kernels::quantized::two_bit::Line;
use nabe_kernels::quantized::{ByteMatrix, Int16Matrix, NibbleMatrix, edges};
use nabe_kernels::{Buffer, Isa};
use rayon::prelude::*;

use super::{DEGREE, Graph, Layout, MAX_RANKED, MIN_GRAPH_ROWS, MIN_GRAPH_WIDTH, neighbors};
use crate::approximate::ivf::draw;
use crate::approximate::kmeans::BATCH;
use crate::approximate::projection::{FITTING_ROWS, JUDGING_ROWS, principal_directions};
use crate::approximate::{Corpus, Ivf};

/// The share of nearby rows' differences that the projection may miss, at least and at most.
const MAX_MISSED: [f64; 2] = [0.05, 0.2];
/// Between those it is the stride over this, since a direction costs a query more in wide rows.
const MISSED_STRIDE: f64 = 4000.0;
/// Under an inner product, most rows' squared norms must be this share of the largest. With norms as
/// unequal as those of images, a query's best rows are not each other's neighbours.
const MIN_SQUARE: f32 = 0.8;
/// The number of rows whose edges give the deviations.
const DEVIATION_ROWS: usize = 512;
/// A row looks for its neighbours among this fraction of the rows that a query scans.
const SCANNED_SHARE: f64 = 0.33;
/// The least and the most rows that it scans for them, as multiples of the mean list.
const SCANNED_LISTS: [usize; 2] = [6, 32];

/// The projections of the row at each position, and of the centroids.
pub(super) struct Projected {
    rows: Vec<f32>,
    pub centroids: Vec<f32>,
    pub width: usize,
    /// Under an inner product each row's squared norm before it was centred, and otherwise 0.
    squares: Vec<f32>,
    /// The squared norm of the part of each row's residual that the projection misses.
    missed: Vec<f32>,
}

impl Projected {
    pub fn get(&self, position: usize) -> &[f32] {
        &self.rows[position * self.width..][..self.width]
    }

    /// What a row adds to a squared distance outside the projection, less a constant: the part that
    /// is missed, and its lift.
    fn unseen(&self, position: usize) -> f32 {
        self.missed[position] - self.squares[position]
    }

    pub fn centroid(&self, list: usize) -> &[f32] {
        &self.centroids[list * self.width..][..self.width]
    }

    /// The typical size along each direction of the differences between rows and their `near` ones.
    fn deviations(&self, near: &[Vec<u32>]) -> Vec<f32> {
        let (mut variances, mut count) = (vec![0.0; self.width], 0.0);
        for position in draw(0..near.len(), 0..DEVIATION_ROWS).into_iter().map(|at| at as usize) {
            for &other in &near[position] {
                let pairs = || self.get(position).iter().zip(self.get(other as usize));
                let squares = || pairs().map(|(a, b)| (a - b) * (a - b));
                // At unit length, a wild row counts no more than another.
                let whole = squares().sum::<f32>() + 1e-30;
                variances
                    .iter_mut()
                    .zip(squares())
                    .for_each(|(sum, square)| *sum += square / whole);
                count += 1.0;
            }
        }
        variances.iter().map(|variance| (variance / count).sqrt().max(1e-4)).collect()
    }

    pub fn of_list(&self, ivf: &Ivf, list: usize) -> &[f32] {
        let positions = ivf.occupied(list);
        &self.rows[positions.start * self.width..positions.end * self.width]
    }
}

impl Graph {
    /// Whether a graph might make this inverted file's single queries quicker.
    pub fn may_pay(ivf: &Ivf, recall: f64) -> bool {
        // A compact index has no room for one.
        ivf.codes.rows() >= MIN_GRAPH_ROWS
            && ivf.stride() >= MIN_GRAPH_WIDTH
            && ivf.is_approximate(recall, 1)
    }

    /// Builds and calibrates a graph. It is empty where the lists reach this recall as quickly, or
    /// where it would not fit in memory.
    pub(super) fn new(
        ivf: &Ivf,
        corpus: Corpus,
        recall: f64,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        if !Self::may_pay(ivf, recall) {
            return Ok(Self::default());
        }
        let (stride, count, distinct) = (ivf.stride(), ivf.members.len(), ivf.distinct_rows());
        let sample = draw(0..distinct.len(), 0..FITTING_ROWS + JUDGING_ROWS);
        let sample =
            (&Vec::from_iter(sample.iter().map(|&at| distinct[at as usize]))[..], ivf.lists());
        let mut directions = principal_directions(
            (corpus, &ivf.frame),
            sample,
            (stride as f64 / MISSED_STRIDE).clamp(MAX_MISSED[0], MAX_MISSED[1]),
            progress,
        )?;
        let projection = NibbleMatrix::new(&mut directions, stride);
        let (width, layout) = (projection.rows(), Layout::new(ivf, projection.rows()));
        // Beside the nodes there are the projections and their codes, and lists of neighbours.
        if !memory::fits(
            count as f64 * (size_of::<Line>() * layout.lines() + 5 * width + 40 * DEGREE) as f64,
        ) {
            return Ok(Self::default());
        }
        // Rows are projected as queries are, so that the rounding of the directions moves both alike.
        let (mut graph, directions) = (Ok(Self::default()), ByteMatrix::new(&directions, stride));
        let nodes = Buffer::aligned(count * layout.lines(), |nodes| {
            graph = write_codes((ivf, corpus), &directions, nodes, progress)
                .and_then(|points| Self::link(ivf, (corpus.space.isa, &points), nodes, progress));
        });
        let graph = Self { projection, nodes, target: recall, ..graph? };
        if graph.lists.is_empty() {
            return Ok(Self::default());
        }
        let levels = graph.calibrate(ivf, corpus, progress)?;
        Ok(if levels.is_empty() { Self::default() } else { Self { levels, ..graph } })
    }

    /// Gives the nodes their edges, and returns the parts of a graph that go with those. There are
    /// none if the rows' norms rule a graph out.
    fn link(
        ivf: &Ivf,
        (isa, points): (Isa, &Projected),
        nodes: &mut [Line],
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (layout, count) = (Layout::new(ivf, points.width), ivf.members.len());
        let largest = points.squares.iter().copied().fold(0.0, f32::max);
        if 2 * points.squares.iter().filter(|&&square| square < MIN_SQUARE * largest).count()
            > count
        {
            return Ok(Self::default());
        }
        let share = ivf.calibration.as_ref().map_or(1.0, |it| it.share_scanned.into());
        let [least, most] = SCANNED_LISTS.map(|lists| lists * count / ivf.lists());
        let scanned = ((SCANNED_SHARE * share * count as f64) as usize).clamp(least, most);
        let candidates = neighbors::candidates(ivf, (isa, points), scanned, progress)?;
        let deviations = points.deviations(&candidates);
        let nodes = nodes.par_chunks_exact_mut(layout.lines()).zip(candidates).enumerate();
        let linker = || Linker::new(isa, &deviations, points);
        nodes.with_min_len(BATCH).try_for_each_init(linker, |linker, (at, (node, near))| {
            let longest = linker.link(at, &near, &mut node[layout.own..]);
            let [step, square, _] = layout.factors(node);
            layout.set_factors(node, [step, square + (largest - points.squares[at]), longest]);
            progress.check()
        })?;
        let lists = Buffer::aligned(count / PANEL * layout.panel, |lines| {
            let panels = lines.par_chunks_exact_mut(layout.panel).enumerate();
            panels.for_each_init(linker, |linker, (at, panel)| {
                linker.link_centroid(ivf, (at, largest), panel)
            });
        });
        // In these units, 4 bits serve the weak directions as well as the strong.
        let units = &deviations[..points.width.min(MAX_RANKED)];
        let scaled =
            |list| points.centroid(list).iter().zip(units).map(|(value, unit)| value / unit);
        let mut centroids = Vec::from_iter((0..ivf.lists()).flat_map(scaled));
        let ranking = NibbleMatrix::new(&mut centroids, units.len());
        let square =
            |row: &[f32]| row.iter().zip(units).map(|(x, unit)| (x * unit).powi(2)).sum::<f32>();
        Ok(Self {
            ranking,
            squared_norms: centroids.chunks(units.len()).map(square).collect(),
            lists,
            deviations: deviations.into(),
            largest_norm: largest.sqrt(),
            ..Self::default()
        })
    }
}

/// Gives each node its row's own code, and returns the projections.
fn write_codes(
    (ivf, corpus): (&Ivf, Corpus),
    directions: &ByteMatrix,
    nodes: &mut [Line],
    progress: &dyn Monitor,
) -> Result<Projected> {
    let (isa, width, stride) = (corpus.space.isa, directions.rows(), ivf.stride());
    let (layout, zeros, mut rows) =
        (Layout::new(ivf, width), vec![0.0; stride], vec![0.0; ivf.members.len() * width]);
    let outputs =
        nodes.par_chunks_mut(BATCH * layout.lines()).zip(rows.par_chunks_mut(BATCH * width));
    let (mut squares, is_inner_product) =
        (vec![0.0; ivf.members.len()], corpus.space.is_inner_product);
    let origin =
        Vec::from_iter(ivf.frame.centre.iter().map(|centre| (-centre * ivf.frame.unit) as f32));
    ivf.members.par_chunks(BATCH).zip(outputs).zip(squares.par_chunks_mut(BATCH)).try_for_each(
        |((rows, (nodes, projected)), squares)| {
            let rows = Vec::from_iter(rows.iter().map(|&row| ivf.existing(row)));
            let points = corpus.coordinates(&rows, &ivf.frame);
            projected.copy_from_slice(&corpus.project(&points, directions));
            for (point, node) in points.chunks(stride).zip(nodes.chunks_mut(layout.lines())) {
                let (code, mut factors) = (bytemuck::cast_slice_mut(node), [0.0; FACTORS * PANEL]);
                stored::pack(isa, point, &zeros, code, &mut factors);
                let square = stored::score(isa, (&zeros, false), &zeros, (code, factors[0]));
                layout.set_factors(node, [factors[0], square, 0.0]);
            }
            for (point, square) in points.chunks(stride).zip(squares).filter(|_| is_inner_product) {
                *square = stored::score(isa, (point, false), &origin, (&[], 0.0));
            }
            progress.check()
        },
    )?;
    let (centroids, missed) = (corpus.project(&ivf.centroids, directions), Vec::new());
    let mut points = Projected { rows, centroids, width, squares, missed };
    let of_list = |list: usize| {
        let (points, codes) = (&points, ivf.codes.all());
        ivf.span(list).map(move |position| {
            let seen = stored::score(
                isa,
                (points.centroid(list), false),
                points.get(position),
                (&[], 0.0),
            );
            (codes.rounded(position).squared_norm - seen).max(0.0)
        })
    };
    points.missed = (0..ivf.lists()).flat_map(of_list).collect();
    // A damaged file's lists may leave gaps.
    points.missed.resize(ivf.members.len(), 0.0);
    Ok(points)
}

/// Chooses and codes nodes' edges. Each thread has its own.
struct Linker<'a> {
    isa: Isa,
    deviations: &'a [f32],
    points: &'a Projected,
    differences: Vec<f32>,
    rounded: Int16Matrix,
    products: Vec<f64>,
    origin: edges::Point,
}

impl<'a> Linker<'a> {
    fn new(isa: Isa, deviations: &'a [f32], points: &'a Projected) -> Self {
        let (differences, products, origin) = Default::default();
        let rounded = Int16Matrix::new(isa, points.width);
        Self { isa, deviations, points, differences, rounded, products, origin }
    }

    /// Returns the squared length of the longest edge.
    fn link(&mut self, position: usize, near: &[u32], panels: &mut [Line]) -> f32 {
        let Self { isa, deviations, points, .. } = *self;
        let (origin, chosen) = (points.get(position), self.choose(position, near));
        self.origin.set(isa, origin, deviations);
        for (at, panel) in panels.chunks_exact_mut(panels.len() * PANEL / DEGREE).enumerate() {
            let ends = chosen.iter().skip(at * PANEL).take(PANEL);
            let extra = |end: u32| points.unseen(end as usize) - points.unseen(position);
            let ends = ends.map(|&end| (end, points.get(end as usize), extra(end)));
            self.origin.encode(isa, (origin, deviations), ends, panel);
        }
        let last = near
            .iter()
            .rfind(|it| chosen.contains(it))
            .map_or(origin, |&it| points.get(it as usize));
        stored::score(isa, (origin, false), last, (&[], 0.0))
    }

    /// Codes the edges to the rows of panel `at` from their centroid, which has no lift.
    fn link_centroid(&mut self, ivf: &Ivf, (at, largest): (usize, f32), panel: &mut [Line]) {
        let Self { isa, deviations, points, .. } = *self;
        let list = ivf.short.as_ref().map_or(0, |short| short.home(at * PANEL));
        let origin = points.centroid(list);
        let end = |position: usize| {
            (position as u32, points.get(position), points.unseen(position) + largest)
        };
        self.origin.set(isa, origin, deviations);
        let ends = (at * PANEL..ivf.occupied(list).end).take(PANEL).map(end);
        self.origin.encode(isa, (origin, deviations), ends, panel);
    }

    /// The candidates to which the fewest nearer ones offer a detour, with a shorter second step.
    /// Their edges point in many directions.
    fn choose(&mut self, position: usize, near: &[u32]) -> Vec<u32> {
        let Self { isa, points, differences, rounded, products, .. } = self;
        if near.len() <= DEGREE {
            return near.to_vec();
        }
        differences.clear();
        for &other in near {
            let pairs = points.get(other as usize).iter().zip(points.get(position));
            differences.extend(pairs.map(|(far, own)| far - own));
        }
        rounded.set_rows(differences);
        rounded.products(rounded, products);
        let halves = Vec::from_iter(products.iter().step_by(near.len() + 1).map(|it| it / 2.0));
        let mut ranked = Vec::with_capacity(near.len());
        isa.vectorise(
            #[inline(always)]
            || {
                for (at, products) in products.chunks_exact(near.len()).enumerate() {
                    // |a − b| < |a| where a·b > |b|² / 2.
                    let detours = products.iter().zip(&halves[..at]).filter(|it| it.0 > it.1);
                    ranked.push(detours.count() * near.len() + at);
                }
            },
        );
        ranked.select_nth_unstable(DEGREE);
        ranked[..DEGREE].sort_unstable();
        ranked[..DEGREE].iter().map(|rank| near[rank % near.len()]).collect()
    }
}
