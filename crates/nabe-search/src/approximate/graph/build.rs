//! Building a graph, from its projection to its calibration.

use nabe_core::monitor::Monitor;
use nabe_core::{Result, memory};
use nabe_kernels::quantized::two_bit::Line;
use nabe_kernels::quantized::{ByteMatrix, NibbleMatrix};
use nabe_kernels::{Buffer, Isa};
use rayon::prelude::*;

use super::linker::Linker;
use super::projected::{Projected, write_codes};
use super::{
    Coding, DEGREE, Factors, Graph, Layout, MAX_K, MAX_RANKED, MIN_GRAPH_ROWS, MIN_GRAPH_WIDTH,
    neighbors,
};
use crate::approximate::ivf::draw;
use crate::approximate::kmeans::BATCH;
use crate::approximate::projection::{FITTING_ROWS, JUDGING_ROWS, principal_directions};
use crate::approximate::{Corpus, Ivf};

/// The share of nearby rows' differences that the projection may miss, at least and at most.
const MAX_MISSED: [f64; 2] = [0.05, 0.25];
/// Between those it is the stride over this, since a direction costs a query more in wide rows.
const MISSED_STRIDE: f64 = 3200.0;
/// Under an inner product, most rows' squared norms must be this share of the largest. With norms as
/// unequal as those of images, a query's best rows are not each other's neighbours.
const MIN_SQUARE: f32 = 0.8;
/// A row looks for its neighbours among this fraction of the rows that a query scans. With half as
/// many, walks among image patches take a tenth longer.
const SCANNED_SHARE: f64 = 0.67;
/// The least and the most rows that it scans for them, as multiples of the mean list.
const SCANNED_LISTS: [usize; 2] = [6, 22];

impl Graph {
    /// Whether a graph might make this inverted file's single queries quicker.
    pub fn may_pay(ivf: &Ivf, recall: f64) -> bool {
        // A compact index has no room for one.
        ivf.codes.rows() >= MIN_GRAPH_ROWS
            && ivf.stride() >= MIN_GRAPH_WIDTH
            && ivf.is_approximate(recall, MAX_K)
    }

    /// Builds and calibrates a graph. It is empty where walks would take `max_cost` of the lists'
    /// time to reach this recall, or where it would not fit in memory.
    pub(super) fn new(
        ivf: &Ivf,
        corpus: Corpus,
        (recall, max_cost): (f64, f32),
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (stride, count, distinct) = (ivf.stride(), ivf.members.len(), ivf.distinct_rows());
        if !Self::may_pay(ivf, recall) || distinct.len() < FITTING_ROWS + JUDGING_ROWS {
            return Ok(Self::default());
        }
        let turns = draw(0..distinct.len(), 0..FITTING_ROWS + JUDGING_ROWS);
        let sample = Vec::from_iter(turns.iter().map(|&at| distinct[at as usize]));
        let missed = (stride as f64 / MISSED_STRIDE).clamp(MAX_MISSED[0], MAX_MISSED[1]);
        let mut directions = principal_directions(
            (corpus, &ivf.frame),
            (&sample, ivf.lists()),
            &|_| missed,
            progress,
        )?;
        let projection = NibbleMatrix::new(&mut directions, stride);
        let (width, layout) = (projection.rows(), Layout::new(ivf, projection.rows()));
        // Beside the nodes there are the lists' edges twice, the projections with their codes, and lists
        // of neighbours.
        let lines = layout.lines() + (2 * layout.list_lines(ivf)).div_ceil(count);
        let bytes = size_of::<Line>() * lines + 5 * width + 40 * DEGREE;
        if !memory::fits(count as f64 * bytes as f64) {
            return Ok(Self::default());
        }
        // Rows are projected as queries are, so that the rounding of the directions moves both alike.
        let (mut graph, directions) = (Ok(Self::default()), ByteMatrix::new(&directions, stride));
        let coding = Coding::new(ivf, corpus, progress);
        let nodes = Buffer::aligned(count * layout.lines(), |nodes| {
            graph = write_codes((ivf, corpus), (&directions, &coding), nodes, progress).and_then(
                |points| Self::link(ivf, (corpus.space.isa, &points, &coding), nodes, progress),
            );
        });
        let graph = Self { projection, coding, nodes, ..graph? };
        if graph.lists.is_empty() {
            return Ok(Self::default());
        }
        let level = graph.calibrate((ivf, corpus), (recall, max_cost), progress)?;
        Ok(if level.is_some() { Self { level, ..graph } } else { Self::default() })
    }

    /// Gives the nodes their edges, and returns the parts of a graph that go with those. There are
    /// none if the rows' norms rule a graph out.
    fn link(
        ivf: &Ivf,
        (isa, points, coding): (Isa, &Projected, &Coding),
        nodes: &mut [Line],
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (layout, count) = (Layout::new(ivf, points.width), ivf.members.len());
        let largest = points.squares.iter().copied().fold(0.0, f32::max);
        let small = points.squares.iter().filter(|&&square| square < MIN_SQUARE * largest);
        let Some(short) = ivf.short.as_ref().filter(|_| 2 * small.count() <= count) else {
            return Ok(Self::default());
        };
        let share = ivf.calibration.as_ref().map_or(1.0, |it| it.share_scanned.into());
        let [least, most] = SCANNED_LISTS.map(|lists| lists * count / ivf.lists());
        let scanned = ((SCANNED_SHARE * share * count as f64) as usize).clamp(least, most);
        let candidates = neighbors::candidates(ivf, (isa, points), scanned, progress)?;
        let deviations = points.deviations(&candidates);
        let nodes = nodes.par_chunks_exact_mut(layout.lines()).zip(candidates).enumerate();
        let linker = || Linker::new(isa, &deviations, points);
        nodes.with_min_len(BATCH).try_for_each_init(linker, |linker, (at, (node, near))| {
            let longest = linker.link(at, &near, &mut node[layout.own..]);
            let (own, list) = (layout.factors(node), short.home(at) as u32);
            let square = own.square + (largest - points.squares[at]);
            layout.set_factors(node, Factors { square, longest, list, ..own });
            progress.check()
        })?;
        let lists = Buffer::aligned(layout.list_lines(ivf), |lines| {
            let all = (0..ivf.lists()).into_par_iter();
            let all = all.map_init(linker, |linker, list| linker.link_list(ivf, list, largest));
            for (list, [to_means, to_rows]) in all.collect::<Vec<_>>().into_iter().enumerate() {
                let [header, panels] = layout.list(ivf, list);
                lines[panels].copy_from_slice(&to_rows);
                coding.write((isa, ivf), layout, ivf.centroid(list), &mut lines[header.clone()]);
                lines[header][layout.own..].copy_from_slice(&to_means);
            }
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
            noisy_lists: points.noisy_lists(ivf),
            deviations: deviations.into(),
            largest_norm: largest.sqrt(),
            ..Self::default()
        })
    }
}
