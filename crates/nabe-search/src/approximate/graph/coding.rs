//! The 8-bit code with which a node, or a list's header, begins.
//!
//! Pixels, SIFT descriptors and quantised embeddings are bytes, whatever type they come in. Their
//! codes hold them exactly, so a walk's last step reads no row from memory.

use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::bytes;
use nabe_kernels::quantized::stored::{self, FACTORS, PANEL, ZERO_POINT};
use nabe_kernels::quantized::two_bit::Line;
use nabe_kernels::{Buffer, Floats, Isa};
use rayon::prelude::*;

use super::{Factors, Layout};
use crate::approximate::kmeans::BATCH;
use crate::approximate::{Corpus, Ivf, Task};

/// The span of whole numbers that are coded exactly. In a narrower one, rounded codes are finer.
const BYTE_SPANS: std::ops::RangeInclusive<i32> = 128..=255;

#[derive(Clone, Debug, Default)]
pub struct Coding {
    /// The number that a code of 0 stands for, if the rows are bytes.
    pub lowest: Option<f32>,
    /// The coordinates that codes are taken about.
    pub origin: Buffer<f32>,
}

impl Coding {
    pub(super) fn new(ivf: &Ivf, corpus: Corpus, progress: &dyn Monitor) -> Self {
        let (lowest, mut origin) = (lowest_byte(ivf, corpus, progress), vec![0.0; ivf.stride()]);
        if let Some(middle) = lowest.map(|it| f64::from(it) + f64::from(ZERO_POINT)) {
            for (to, centre) in origin[..corpus.space.width()].iter_mut().zip(&ivf.frame.centre) {
                *to = ((middle - centre) * ivf.frame.unit) as f32;
            }
        }
        Self { lowest, origin: origin.into() }
    }

    /// The code of the task's one query, if that is made of bytes as the rows are.
    pub(super) fn query(&self, task: Task) -> Option<Vec<u8>> {
        bytes::encode(task.corpus.space.isa, task.queries.numbers.floats(), self.lowest?.into())
    }

    /// Writes a point's code, with its step and squared norm.
    pub(super) fn write(
        &self,
        (isa, ivf): (Isa, &Ivf),
        layout: Layout,
        point: &[f32],
        to: &mut [Line],
    ) {
        let (code, mut factors) = (bytemuck::cast_slice_mut(to), [0.0; FACTORS * PANEL]);
        if self.lowest.is_some() {
            factors[0] = ivf.frame.unit as f32;
            for (code, (value, origin)) in code.iter_mut().zip(point.iter().zip(&*self.origin)) {
                *code = ((value - origin) / factors[0] + f32::from(ZERO_POINT) + 0.5) as u8;
            }
        } else {
            stored::pack(isa, point, &self.origin, code, &mut factors);
        }
        let square = stored::score(isa, (&self.origin, false), &self.origin, (code, factors[0]));
        layout.set_factors(to, Factors { step: factors[0], square, longest: 0.0, list: 0 });
    }
}

/// The least of the rows' numbers, if all are whole and a byte holds the rest.
fn lowest_byte(ivf: &Ivf, Corpus { source, space }: Corpus, progress: &dyn Monitor) -> Option<f32> {
    let range = |rows: &[u32]| {
        let rows = Vec::from_iter(rows.iter().map(|&it| ivf.existing(it)));
        let (mut values, mut room) = (Vec::new(), Vec::new());
        source.with_rows(&rows, &mut |points, rows| {
            for row in rows.iter().map(|&row| row as usize) {
                values.extend_from_slice(points.numbers.block(row..row + 1, &mut room));
            }
        });
        let lowest = values.iter().map(|&value| value as i16).min()?;
        let highest =
            bytes::encode(space.isa, Floats::F64(&values), lowest.into())?.into_iter().max()?;
        // The build's next step reports a cancellation.
        progress.check().ok().map(|()| (i32::from(lowest), i32::from(lowest) + i32::from(highest)))
    };
    let batches = space.is_unweighted().then(|| ivf.members.par_chunks(BATCH))?;
    let (lowest, highest) =
        batches.map(range).try_reduce_with(|a, b| Some((a.0.min(b.0), a.1.max(b.1))))??;
    BYTE_SPANS.contains(&(highest - lowest)).then_some(lowest as f32)
}
