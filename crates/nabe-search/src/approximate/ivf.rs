//! An inverted file: rows in k-means lists, as 8-bit codes of their residuals from the centroid.

use std::ops::Range;

use nabe_core::monitor::Monitor;
use nabe_core::{Result, memory};
use nabe_kernels::Buffer;
use nabe_kernels::quantized::stored::{self, CodedQueries, FACTORS, PANEL, Panels};
use rayon::prelude::*;

use super::calibration::{Calibration, HELD_OUT};
use super::probe::product;
use super::{Corpus, Frame};
use crate::floats::ordered;

/// Fewer rows than this make one list, which is searched exactly.
const MIN_CLUSTERED_ROWS: usize = 4096;
/// Lists for each root of the rows.
const LIST_RATIO: f64 = 1.25;
const TRAINING_ROWS_PER_LIST: usize = 40;
const ITERATIONS: usize = 5;
const FRAME_ROWS: usize = 63;
const WITNESSES: usize = 8;
/// Codes are kept while a change of scaling moves the witnesses by less than this share.
const MAX_DRIFT: f32 = 0.02;
/// Rows that are scored against the centroids together.
pub(super) const BATCH: usize = 48;

/// It never changes, and is the same on every processor.
#[derive(Clone, Debug)]
pub struct Ivf {
    /// The rows that it holds.
    pub rows: Range<usize>,
    pub frame: Frame,
    /// A stride for each list.
    pub centroids: Buffer<f32>,
    pub centroid_codes: Codes,
    /// Each list's first panel, and its number of rows.
    pub spans: Buffer<[u32; 2]>,
    /// The root mean square of each list's residuals.
    pub spreads: Buffer<f32>,
    /// Each list's largest residual, its largest rounding error, and its centroid's norm.
    pub extents: Buffer<[f32; 3]>,
    pub codes: Codes,
    /// The row at each position of the codes.
    pub members: Buffer<u32>,
    /// The coordinates of a few rows, which show whether the scaling has changed since.
    pub witnesses: Buffer<f32>,
    /// Without one, every search is exact.
    pub calibration: Option<Calibration>,
}

/// Whole panels.
#[derive(Clone, Debug)]
pub struct Codes {
    pub bytes: Buffer<u8>,
    pub factors: Buffer<f32>,
}

impl Codes {
    pub fn rows(&self) -> usize {
        self.factors.len() / FACTORS
    }

    pub fn panels(&self, rows: Range<usize>, stride: usize) -> Panels<'_> {
        Panels {
            codes: self.bytes.part(rows.start * stride..rows.end * stride),
            factors: self.factors.part(rows.start * FACTORS..rows.end * FACTORS),
        }
    }

    pub fn all(&self) -> Panels<'_> {
        Panels { codes: &self.bytes, factors: &self.factors }
    }

    /// Room for `rows`, which `fill` packs. The bytes begin on a cache line.
    fn new(
        rows: usize,
        stride: usize,
        fill: impl FnOnce(&mut [u8], &mut [f32]) -> Result<()>,
    ) -> Result<Self> {
        let (mut bytes, mut factors) = (vec![0; rows * stride + 64], vec![0.0; rows * FACTORS]);
        let start = bytes.as_ptr().addr().wrapping_neg() % 64;
        fill(&mut bytes[start..][..rows * stride], &mut factors)?;
        let bytes = Buffer::from(bytes).slice(start..start + rows * stride);
        Ok(Self { bytes, factors: factors.into() })
    }

    fn of_centroids(corpus: Corpus, centroids: &[f32]) -> Result<Self> {
        let stride = corpus.space.stride();
        Self::new((centroids.len() / stride).next_multiple_of(PANEL), stride, |bytes, factors| {
            stored::pack(corpus.space.isa, centroids, &vec![0.0; stride], bytes, factors);
            Ok(())
        })
    }

    fn has_stride(&self, stride: usize) -> bool {
        self.factors.len().is_multiple_of(FACTORS * PANEL)
            && self.rows().checked_mul(stride) == Some(self.bytes.len())
    }
}

/// Part of a permutation that steps through the rows by about the golden ratio, which falls in
/// with no period of theirs.
pub(super) fn draw(rows: Range<usize>, turns: Range<usize>) -> Vec<u32> {
    let count = rows.len() as u64;
    let gcd = |mut a: u64, mut b: u64| {
        while b > 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    let step =
        ((count as f64 * 0.618_034) as u64..).find(|&step| gcd(step, count) == 1).unwrap_or(1);
    let turns = turns.start.min(rows.len())..turns.end.min(rows.len());
    turns.map(|turn| (rows.start as u64 + turn as u64 * step % count) as u32).collect()
}

impl Ivf {
    /// Indexes at least one row, and is not yet calibrated.
    pub fn new(corpus: Corpus, rows: Range<usize>, progress: &dyn Monitor) -> Result<Self> {
        let (Corpus { source, space }, stride) = (corpus, corpus.space.stride());
        memory::require(rows.len() as f64 * (stride + 24) as f64, || {
            (format!("an index of {} rows", rows.len()), "split the rows into shards".into())
        })?;
        let frame = space.frame(source, &draw(rows.clone(), 0..FRAME_ROWS));
        let mut lists = vec![Vec::from_iter(rows.start as u32..rows.end as u32)];
        let mut centroids = vec![0.0; stride];
        if rows.len() >= MIN_CLUSTERED_ROWS {
            centroids = train(corpus, rows.clone(), &frame, progress)?;
            let (all, codes) = (lists.remove(0), Codes::of_centroids(corpus, &centroids)?);
            let parts = all.par_chunks(64 * BATCH).map(|rows| {
                let (mut points, mut nearest) = (Vec::new(), Nearest::new(corpus, &codes));
                for rows in rows.chunks(BATCH) {
                    space.coordinates(source, rows, &frame, &mut points);
                    nearest.add(&points);
                }
                progress.check().map(|()| nearest.lists)
            });
            lists.resize(centroids.len() / stride, Vec::new());
            for (list, row) in parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().zip(all) {
                lists[list as usize].push(row);
            }
        }
        let (mut spans, mut members) = (Vec::new(), Vec::new());
        for list in &lists {
            spans.push([(members.len() / PANEL) as u32, list.len() as u32]);
            members.extend(list);
            members.resize(members.len().next_multiple_of(PANEL), 0);
        }
        let codes = Codes::new(members.len(), stride, |mut bytes, mut factors| {
            let mut tasks = Vec::new();
            for (list, centroid) in lists.iter().zip(centroids.chunks_exact(stride)) {
                for rows in list.chunks(4 * PANEL) {
                    let padded = rows.len().next_multiple_of(PANEL);
                    let bytes = bytes.split_off_mut(..padded * stride);
                    tasks.push((
                        rows,
                        centroid,
                        bytes.zip(factors.split_off_mut(..padded * FACTORS)),
                    ));
                }
            }
            tasks.into_par_iter().try_for_each_init(Vec::new, |points, (rows, centroid, room)| {
                space.coordinates(source, rows, &frame, points);
                if let Some((bytes, factors)) = room {
                    stored::pack(space.isa, points, centroid, bytes, factors);
                }
                progress.check()
            })
        })?;
        let describe = |(&[first, count], centroid): (&[u32; 2], &[f32])| {
            let (panels, mut sum, mut most) = (codes.all(), 0.0, [0.0_f32; 2]);
            for at in 0..count as usize {
                let row = panels.rounded(first as usize * PANEL + at);
                sum += f64::from(row.squared_norm);
                most = [most[0].max(row.squared_norm), most[1].max(row.error)];
            }
            let norm = centroid.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
            ((sum / f64::from(count.max(1))).sqrt() as f32, [most[0].sqrt(), most[1], norm as f32])
        };
        let (spreads, extents): (Vec<_>, Vec<_>) =
            spans.iter().zip(centroids.chunks_exact(stride)).map(describe).unzip();
        let mut witnesses = Vec::new();
        space.coordinates(source, &draw(rows.clone(), 0..WITNESSES), &frame, &mut witnesses);
        Ok(Self {
            rows,
            frame,
            centroid_codes: Codes::of_centroids(corpus, &centroids)?,
            centroids: centroids.into(),
            spans: spans.into(),
            spreads: spreads.into(),
            extents: extents.into(),
            codes,
            members: members.into(),
            witnesses: witnesses.into(),
            calibration: None,
        })
    }

    pub fn lists(&self) -> usize {
        self.spans.len()
    }

    pub fn stride(&self) -> usize {
        self.frame.centre.len()
    }

    /// A list's positions among the codes, with the padding.
    pub fn positions(&self, list: usize) -> Range<usize> {
        let [first, count] = self.spans[list].map(|it| it as usize);
        first * PANEL..first * PANEL + count.next_multiple_of(PANEL)
    }

    /// Whether the parts of one from a file fit together, and fit rows of this `stride`.
    pub fn is_valid(&self, stride: usize) -> bool {
        let lists = self.lists();
        lists > 0
            && !self.rows.is_empty()
            && self.stride() == stride
            && [self.spreads.len(), self.extents.len()] == [lists; 2]
            && self.centroids.len() == lists * stride
            && self.codes.has_stride(stride)
            && self.centroid_codes.has_stride(stride)
            && self.centroid_codes.rows() == lists.next_multiple_of(PANEL)
            && self.members.len() == self.codes.rows()
            && (0..lists).all(|list| self.positions(list).end <= self.codes.rows())
            && self.calibration.as_ref().is_none_or(Calibration::is_valid)
    }

    /// Whether its codes still describe these rows, whose scaling may have changed.
    pub fn describes(&self, corpus: Corpus) -> bool {
        if !self.is_valid(corpus.space.stride()) {
            return false;
        }
        let (rows, mut now) = (draw(self.rows.clone(), 0..WITNESSES), Vec::new());
        corpus.space.coordinates(corpus.source, &rows, &self.frame, &mut now);
        let pairs = now.iter().zip(self.witnesses.iter());
        let moved: f32 = pairs.map(|(now, then)| (now - then).powi(2)).sum();
        moved <= MAX_DRIFT.powi(2) * now.iter().map(|value| value * value).sum::<f32>()
    }
}

/// Finds points' nearest centroids.
struct Nearest<'a> {
    corpus: Corpus<'a>,
    centroids: Panels<'a>,
    coded: CodedQueries,
    origin: Vec<f32>,
    scores: Vec<f32>,
    lists: Vec<u32>,
}

impl<'a> Nearest<'a> {
    fn new(corpus: Corpus<'a>, centroids: &'a Codes) -> Self {
        let (stride, scores) = (corpus.space.stride(), vec![0.0; BATCH * centroids.rows()]);
        let (coded, origin) =
            (CodedQueries::new(corpus.space.isa, stride, false), vec![0.0; stride]);
        Self { corpus, centroids: centroids.all(), coded, origin, scores, lists: Vec::new() }
    }

    /// At most a [`BATCH`].
    fn add(&mut self, points: &[f32]) {
        let points = points.chunks_exact(self.origin.len());
        let count = points.len();
        self.coded.clear();
        points.for_each(|point| _ = self.coded.push(point, &self.origin, &[]));
        self.coded.scores(self.centroids, &mut self.scores);
        let least = |scores| stored::least(self.corpus.space.isa, scores).unwrap_or(0) as u32;
        self.lists.extend(self.scores.chunks_exact(self.centroids.rows()).take(count).map(least));
    }
}

/// Lloyd's k-means on a sample, without the rows that calibration will hold out.
fn train(
    corpus: Corpus,
    rows: Range<usize>,
    frame: &Frame,
    progress: &dyn Monitor,
) -> Result<Vec<f32>> {
    let (stride, lists) =
        (corpus.space.stride(), (LIST_RATIO * (rows.len() as f64).sqrt()) as usize);
    let sample = draw(rows, HELD_OUT..HELD_OUT + lists * TRAINING_ROWS_PER_LIST);
    let coordinates = |rows: &[u32]| {
        let mut points = Vec::new();
        corpus.space.coordinates(corpus.source, rows, frame, &mut points);
        points
    };
    let parts: Vec<Vec<f32>> = sample.par_chunks(8 * BATCH).map(coordinates).collect();
    let mut centroids = coordinates(&sample[..lists]);
    for iteration in 1..=ITERATIONS {
        progress.check()?;
        let codes = Codes::of_centroids(corpus, &centroids)?;
        let assign = |points: &Vec<f32>| {
            let mut nearest = Nearest::new(corpus, &codes);
            points.chunks(BATCH * stride).for_each(|points| nearest.add(points));
            nearest.lists
        };
        let assigned: Vec<Vec<u32>> = parts.par_iter().map(assign).collect();
        let mut members = vec![Vec::new(); lists];
        let points = parts.iter().flat_map(|points| points.chunks_exact(stride));
        points.zip(assigned.concat()).for_each(|(point, list)| members[list as usize].push(point));
        if iteration < ITERATIONS {
            balance(&mut members);
        }
        // An empty list keeps its centroid.
        centroids.par_chunks_exact_mut(stride).zip(members).for_each(|(centroid, points)| {
            for (count, point) in (1..).zip(points) {
                let share = 1.0 / count as f32;
                centroid.iter_mut().zip(point).for_each(|(mean, x)| *mean += (x - *mean) * share);
            }
        });
    }
    Ok(centroids)
}

/// Gives each of the smallest lists half of one of the largest, which most queries would scan.
fn balance(members: &mut [Vec<&[f32]>]) {
    let mut order = Vec::from_iter(0..members.len());
    order.sort_by_key(|&list| members[list].len());
    for (&small, &large) in order.iter().zip(order.iter().rev()) {
        let sizes = [small, large].map(|list| members[list].len());
        if 2 * sizes[1] < 3 * TRAINING_ROWS_PER_LIST || 6 * sizes[0] > sizes[1] {
            break;
        }
        // The cut is across the line between two of its rows.
        let mut points = std::mem::take(&mut members[large]);
        let direction = Vec::from_iter(points[0].iter().zip(points[1]).map(|(a, b)| a - b));
        points.sort_by_cached_key(|point| {
            ordered(product(point, &direction).to_bits().cast_signed())
        });
        members[small] = points.split_off(points.len() / 2);
        members[large] = points;
    }
}
