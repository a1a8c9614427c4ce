//! Building an inverted file.

use std::ops::Range;

use nabe_core::monitor::Monitor;
use nabe_core::{Result, memory};
use nabe_kernels::Buffer;
use nabe_kernels::quantized::stored::{self, FACTORS, PANEL};
use nabe_kernels::quantized::{ByteMatrix, two_bit};
use rayon::prelude::*;

use super::copies::distinct_rows;
use super::held_out::HELD_OUT;
use super::ivf::{WITNESSES, draw};
use super::kmeans::{BATCH, Nearest, TRAINING_ROWS_PER_LIST, cluster, set_mean};
use super::projection::{MAX_DIRECTIONS, principal_directions};
use super::{Codes, Corpus, Frame, Ivf, ShortCodes, Space};

/// Fewer distinct rows than this make one list, which is searched exactly.
pub const MIN_CLUSTERED_ROWS: usize = 2048;
/// An index of n rows has this many times √n lists, and a few more. At 1.25, building takes a fifth
/// longer and a batch is hardly quicker.
const LIST_RATIO: f64 = 0.8;
/// A small index needs these for its rare topics, whose queries found 0.94 without them.
const SPARE_LISTS: f64 = 60.0;
/// The smallest indexes have too few rows to train more lists than this.
const MAX_LIST_RATIO: f64 = 1.25;
/// A compact index has fewer lists, since each has a centroid and pads its last panel.
const SMALL_LIST_RATIO: f64 = 0.625;
/// The share of nearby rows' differences that the projection may miss. At 0.25 a batch of words takes
/// a quarter longer, and at 0.14 building takes as much more as it saves.
const MAX_MISSED: f64 = 0.18;
/// A row's scan costs about this many directions' worth besides, so fewer must miss less. Image
/// patches then get 96 directions, and with 64 a batch takes over 1.4 times as long.
const CHEAP_DIRECTIONS: f64 = 176.0;
const SMALL_MAX_MISSED: f64 = 0.3;
const FRAME_ROWS: usize = 63;

/// The layout of an inverted file.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// One list, which takes a single pass over the rows.
    Flat,
    Fast,
    /// Fewer lists and shorter codes, for a compact index.
    Small,
}

/// The lists' centroids, and what the short codes are taken about.
struct Quantizer {
    centroids: Vec<f32>,
    projection: ByteMatrix,
    projected: Vec<f32>,
    deviations: Vec<f32>,
}

/// A run of rows, each with its list and its short code.
#[derive(Default)]
struct Assigned {
    lists: Vec<u32>,
    words: Vec<u32>,
    rounded: Vec<two_bit::Rounded>,
}

/// The number of rows that one thread assigns at a time.
const RUN: usize = 16 * BATCH;

impl Quantizer {
    /// The rows that calibration will hold out take no part.
    fn train(
        (corpus, frame): (Corpus, &Frame),
        rows: &[u32],
        shape: Shape,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (isa, stride) = (corpus.space.isa, corpus.space.stride());
        let max_missed = |directions: usize| match shape {
            Shape::Small => SMALL_MAX_MISSED,
            Shape::Fast | Shape::Flat => {
                MAX_MISSED * (directions as f64 / CHEAP_DIRECTIONS).min(1.0)
            }
        };
        let root = (rows.len() as f64).sqrt();
        let lists = match shape {
            Shape::Small => SMALL_LIST_RATIO * root,
            Shape::Fast | Shape::Flat => {
                (LIST_RATIO * root + SPARE_LISTS).min(MAX_LIST_RATIO * root)
            }
        } as usize;
        let turns = draw(0..rows.len(), HELD_OUT..HELD_OUT + lists * TRAINING_ROWS_PER_LIST);
        let sample = Vec::from_iter(turns.into_iter().map(|at| rows[at as usize]));
        let directions =
            principal_directions((corpus, frame), (&sample, lists), &max_missed, progress)?;
        let projection = ByteMatrix::new(&directions, stride);
        let width = projection.rows();
        let project = |rows: &[u32]| corpus.project(&corpus.coordinates(rows, frame), &projection);
        let points = sample.par_chunks(BATCH).map(project).collect::<Vec<_>>().concat();
        let members = cluster(isa, (&points, width), lists, progress)?;
        let mut centroids = vec![0.0; members.len() * stride];
        centroids.par_chunks_exact_mut(stride).zip(&members).for_each(|(centroid, list)| {
            let rows = Vec::from_iter(list.iter().map(|&at| sample[at as usize]));
            set_mean(centroid, corpus.coordinates(&rows, frame).chunks_exact(stride));
        });
        let (projected, mut variances) =
            (corpus.project(&centroids, &projection), vec![0.0; width]);
        for (list, centroid) in members.iter().zip(projected.chunks_exact(width)) {
            for &at in list {
                let point = &points[at as usize * width..][..width];
                // At unit length, a wild row counts no more than another.
                let inverse =
                    1.0 / (stored::score(isa, (point, false), centroid, (&[], 0.0)) + 1e-30);
                for ((variance, x), c) in variances.iter_mut().zip(point).zip(centroid) {
                    *variance += (x - c) * (x - c) * inverse;
                }
            }
        }
        let deviation = |variance: &f32| (variance / sample.len() as f32).sqrt().max(1e-4);
        Ok(Self {
            centroids,
            projection,
            projected,
            deviations: variances.iter().map(deviation).collect(),
        })
    }

    fn assign(
        &self,
        (corpus, frame): (Corpus, &Frame),
        rows: &[u32],
        progress: &dyn Monitor,
    ) -> Result<Vec<Assigned>> {
        let (isa, width) = (corpus.space.isa, self.deviations.len());
        let codes = Codes::of_points(isa, &self.projected, width);
        let assign = |rows: &[u32]| {
            let (mut nearest, mut run) = (Nearest::new(isa, &codes, width), Assigned::default());
            let (mut words, mut points) = (vec![0; width / 16], Vec::new());
            for rows in rows.chunks(BATCH) {
                corpus.space.coordinates(corpus.source, rows, frame, &mut points);
                let points = corpus.project(&points, &self.projection);
                for (point, list) in points.chunks_exact(width).zip(nearest.lists(&points)) {
                    let centroid = &self.projected[list as usize * width..][..width];
                    run.rounded.push(two_bit::encode(
                        isa,
                        (point, centroid),
                        &self.deviations,
                        &mut words,
                    ));
                    run.words.extend(&words);
                    run.lists.push(list);
                }
            }
            progress.check().map(|()| run)
        };
        rows.par_chunks(RUN).map(assign).collect()
    }

    /// Builds the short codes. `lists` has positions among the rows that were assigned.
    fn short_codes(
        self,
        (lists, runs): (&[Vec<u32>], &[Assigned]),
        codes: &Codes,
        space: &Space,
    ) -> ShortCodes {
        let (width, long) = (self.deviations.len(), codes.all());
        let (count, mut homes) = (two_bit::panel_lines(width), Vec::new());
        let panels = Vec::from_iter(lists.iter().flat_map(|list| list.chunks(PANEL)));
        (0..)
            .zip(lists)
            .for_each(|(at, list)| homes.resize(homes.len() + list.len().div_ceil(PANEL), at));
        let fill = |(number, (panel, rows)): (usize, (&mut [two_bit::Line], &[u32]))| {
            two_bit::clear(panel);
            for (lane, &row) in rows.iter().enumerate() {
                let (run, at) = (&runs[row as usize / RUN], row as usize % RUN);
                let (short, stored::Rounded { squared_norm: whole, step, .. }) =
                    (run.rounded[at], long.rounded(number * PANEL + lane));
                let error = (short.squared_error + (whole - short.squared_norm).max(0.0)).sqrt();
                let term = if space.is_inner_product { 0.0 } else { whole };
                let factors = two_bit::Factors { term, scale: short.scale, error, step };
                two_bit::place(panel, lane, &run.words[at * width / 16..][..width / 16], factors);
            }
        };
        let lines = Buffer::aligned(panels.len() * count, |lines| {
            lines.par_chunks_exact_mut(count).zip(panels.clone()).enumerate().for_each(fill);
        });
        let (stride, zeros) = (space.stride(), vec![0.0; space.stride()]);
        let offset = |position: usize| {
            let row = (&long.codes[position * stride..][..stride], long.rounded(position).step);
            let centroid = &self.centroids[homes[position / PANEL] as usize * stride..];
            let score = |point| stored::score(space.isa, point, &zeros, row);
            score((&zeros, false)) - 2.0 * score((centroid, true))
        };
        let offsets: Vec<f32> = (0..codes.rows()).into_par_iter().map(offset).collect();
        let square = |centroid: &[f32]| centroid.iter().map(|value| value * value).sum::<f32>();
        ShortCodes {
            projection: self.projection,
            ranking: ByteMatrix::new(&self.projected, width),
            squared_norms: self.projected.chunks_exact(width).map(square).collect(),
            centroids: self.projected.into(),
            deviations: self.deviations.into(),
            lines,
            homes: homes.into(),
            offsets: offsets.into(),
        }
    }
}

/// The 8-bit codes of each list's rows, about its centroid. `members` has them at their positions.
fn long_codes(
    (corpus, frame): (Corpus, &Frame),
    (spans, members): (&[[u32; 2]], &[u32]),
    centroids: &[f32],
    progress: &dyn Monitor,
) -> Result<Codes> {
    let (Corpus { source, space }, stride) = (corpus, corpus.space.stride());
    let (mut factors, mut outcome) = (vec![0.0; members.len() * FACTORS], Ok(()));
    let bytes = Buffer::aligned(members.len() * stride, |mut bytes| {
        let (mut tasks, mut factors) = (Vec::new(), &mut factors[..]);
        for (&[first, count], centroid) in spans.iter().zip(centroids.chunks_exact(stride)) {
            for rows in members[first as usize * PANEL..][..count as usize].chunks(4 * PANEL) {
                let padded = rows.len().next_multiple_of(PANEL);
                let bytes = bytes.split_off_mut(..padded * stride);
                let room = bytes.zip(factors.split_off_mut(..padded * FACTORS));
                tasks.extend(room.map(|room| (rows, centroid, room)));
            }
        }
        let tasks = tasks.into_par_iter().with_min_len(64);
        outcome =
            tasks.try_for_each_init(Vec::new, |points, (rows, centroid, (bytes, factors))| {
                space.coordinates(source, rows, frame, points);
                stored::pack(space.isa, points, centroid, bytes, factors);
                progress.check()
            });
    });
    outcome.map(|()| Codes { bytes, factors: factors.into() })
}

impl Ivf {
    /// Indexes at least one row, and is not yet calibrated.
    pub fn new(
        corpus: Corpus,
        rows: Range<usize>,
        shape: Shape,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (space, stride) = (corpus.space, corpus.space.stride());
        // The long codes, the short ones twice, and each row's numbers in several lists.
        memory::require(
            rows.len() as f64 * (stride + stride.min(MAX_DIRECTIONS) / 2 + 80) as f64,
            || (format!("an index of {} rows", rows.len()), "split the rows into shards".into()),
        )?;
        let (distinct, copies) = distinct_rows(corpus.source, rows.clone(), progress)?;
        let sample = draw(0..distinct.len(), 0..FRAME_ROWS).into_iter();
        let frame =
            space.frame(corpus.source, &Vec::from_iter(sample.map(|at| distinct[at as usize])));
        Self::of_members((corpus, frame), (rows, &distinct, copies), shape, progress)
    }

    /// One list of only these rows, which an exact search scans in one sweep.
    pub fn narrowed(&self, corpus: Corpus, rows: &[u32]) -> Result<Self> {
        let framed = (corpus, self.frame.clone());
        Self::of_members(framed, (self.rows.clone(), rows, Vec::new()), Shape::Flat, &())
    }

    fn of_members(
        (corpus, frame): (Corpus, Frame),
        (rows, distinct, copies): (Range<usize>, &[u32], Vec<[u32; 2]>),
        shape: Shape,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (space, stride) = (corpus.space, corpus.space.stride());
        let (framed, mut lists) =
            ((corpus, &frame), vec![Vec::from_iter(0..distinct.len() as u32)]);
        let (mut centroids, mut clustering) = (vec![0.0; stride], None);
        if shape != Shape::Flat && distinct.len() >= MIN_CLUSTERED_ROWS {
            let quantizer = Quantizer::train(framed, distinct, shape, progress)?;
            let runs = quantizer.assign(framed, distinct, progress)?;
            lists = vec![Vec::new(); quantizer.centroids.len() / stride];
            let assigned = runs.iter().flat_map(|run| &run.lists);
            (0..).zip(assigned).for_each(|(at, &list)| lists[list as usize].push(at));
            (centroids, clustering) = (quantizer.centroids.clone(), Some((quantizer, runs)));
        }
        let (mut spans, mut members) = (Vec::new(), Vec::new());
        for list in &lists {
            spans.push([(members.len() / PANEL) as u32, list.len() as u32]);
            members.extend(list.iter().map(|&at| distinct[at as usize]));
            members.resize(members.len().next_multiple_of(PANEL), 0);
        }
        let codes = long_codes(framed, (&spans, &members), &centroids, progress)?;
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
        let (mut spreads, extents): (Vec<_>, Vec<_>) =
            spans.iter().zip(centroids.chunks_exact(stride)).map(describe).unzip();
        spreads.resize(spans.len().next_multiple_of(PANEL), 0.0);
        let short = clustering.map(|(it, runs)| it.short_codes((&lists, &runs), &codes, space));
        Ok(Self {
            witnesses: corpus.coordinates(&draw(rows.clone(), 0..WITNESSES), &frame).into(),
            rows,
            frame,
            centroid_codes: Codes::of_points(space.isa, &centroids, stride),
            centroids: centroids.into(),
            spans: spans.into(),
            spreads: spreads.into(),
            extents: extents.into(),
            codes,
            short,
            members: members.into(),
            copies: copies.into(),
            calibration: None,
            graph: Default::default(),
            positions: Default::default(),
            copied: Default::default(),
        })
    }
}
