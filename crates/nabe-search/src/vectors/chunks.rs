//! A segment's vectors, in runs that each keep their own type. Merging segments joins their lists
//! of runs, and copies only the short ones.

use nabe_core::features::Points;
use nabe_core::table::{Matrix, Storage};

use super::{Elements, Rounded};
use crate::approximate::{RowSet, RowSource};

/// Runs of one type are joined up to this size, which takes about a millisecond to copy.
const MAX_JOINED_BYTES: usize = 4 << 20;
/// Runs of two types are joined up to this size, where widening costs less than a run of its own.
const MAX_WIDENED_BYTES: usize = 4 << 10;
/// The bytes of rows that are asked for in advance.
const AHEAD_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct Chunks {
    pub runs: Vec<Elements>,
    width: usize,
    /// The first row of each run, and then the number of rows.
    starts: Vec<usize>,
    /// Whether rounded rows are dithered as they are read. See [`Rounded::read`].
    dither: bool,
}

impl Chunks {
    /// Chains runs of rows. `width` must be above 0.
    pub fn new(runs: Vec<Elements>, width: usize) -> Self {
        let mut starts = vec![0];
        runs.iter().for_each(|run| starts.push(starts[starts.len() - 1] + run.len() / width));
        Self { runs, width, starts, dither: false }
    }

    pub fn rows(&self) -> usize {
        self.starts[self.runs.len()]
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn bytes(&self) -> usize {
        self.runs.iter().map(Elements::bytes).sum()
    }

    /// The rows of each part in turn, less those that are removed.
    pub fn joined<'a>(parts: impl Iterator<Item = (&'a Self, &'a RowSet)>, width: usize) -> Self {
        let mut runs: Vec<Elements> = Vec::new();
        for (part, removed) in parts {
            for (run, span) in part.runs.iter().zip(part.starts.windows(2)) {
                let is_kept = |row: &usize| !removed.contains((span[0] + row) as u32);
                let kept = Vec::from_iter((0..span[1] - span[0]).filter(is_kept));
                let run = if kept.len() * width == run.len() {
                    run.clone()
                } else {
                    run.select(&kept, width)
                };
                let joins = |last: &&mut Elements| match last.has_type_of(&run) {
                    _ if last.is_rounded() || run.is_rounded() => false,
                    true => last.bytes() + run.bytes() <= MAX_JOINED_BYTES,
                    false => {
                        last.widened_bytes(&run) <= MAX_WIDENED_BYTES
                            && last.bytes() + run.bytes() <= MAX_JOINED_BYTES
                    }
                };
                match runs.last_mut().filter(joins) {
                    _ if kept.is_empty() => {}
                    Some(last) => last.append(&run, width),
                    None => runs.push(run),
                }
            }
        }
        Self::new(runs, width)
    }

    /// Returns a copy in which every run that takes more than a byte for a number is rounded. Runs
    /// that follow each other are rounded together, and share a centre.
    pub fn rounded(&self) -> Self {
        let mut runs = Vec::new();
        for group in self.runs.chunk_by(|a, b| a.is_wide() == b.is_wide()) {
            let all = Self::new(group.to_vec(), self.width);
            let read = |row: usize, to: &mut Vec<f32>| all.read(&[row as u32], to);
            match group[0].is_wide().then(|| Rounded::new(all.rows(), self.width, read)).flatten() {
                Some(rounded) => runs.push(Elements::Rounded(rounded)),
                None => runs.extend_from_slice(group),
            }
        }
        Self::new(runs, self.width)
    }

    pub fn is_rounded(&self) -> bool {
        self.runs.iter().any(Elements::is_rounded)
    }

    /// Rows that differ from these as much as these do from the vectors that were added.
    pub fn dithered(&self) -> Self {
        Self { dither: true, ..self.clone() }
    }

    /// A row's run, and its place there.
    fn locate(&self, row: u32) -> (&Elements, usize) {
        let run = self.starts.partition_point(|&start| start <= row as usize) - 1;
        (&self.runs[run], row as usize - self.starts[run])
    }

    /// Appends some rows.
    pub fn read<T: super::elements::Float>(&self, rows: &[u32], to: &mut Vec<T>) {
        to.reserve(rows.len() * self.width);
        let mut upcoming = rows.iter().map(|&row| self.locate(row)).filter(|_| rows.len() > 1);
        let fetch = |(run, row): (&Elements, usize)| run.prefetch(row * self.width, self.width);
        upcoming.by_ref().take(1 + AHEAD_BYTES / (4 * self.width)).for_each(fetch);
        for (run, row) in rows.iter().map(|&row| self.locate(row)) {
            upcoming.next().into_iter().for_each(fetch);
            run.read((row, self.width), self.dither, to);
        }
    }
}

impl RowSource for Chunks {
    fn with_rows(&self, rows: &[u32], work: &mut dyn FnMut(&Points, &[u32])) {
        if let [run @ (Elements::F32(_) | Elements::F64(_))] = &self.runs[..] {
            return run.to_points(self.width).with_rows(rows, work);
        }
        let (mut singles, mut doubles) = (Vec::new(), Vec::new());
        let storage = match rows.iter().any(|&row| matches!(self.locate(row).0, Elements::F64(_))) {
            true => (self.read(rows, &mut doubles), Storage::F64(doubles.into())).1,
            false => (self.read(rows, &mut singles), Storage::F32(singles.into())).1,
        };
        if let Ok(matrix) = Matrix::new(storage, rows.len(), self.width) {
            work(&matrix.into(), &Vec::from_iter(0..rows.len() as u32));
        }
    }
}
