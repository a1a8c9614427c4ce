//! The 8-bit code with which a node, or a list's header, begins.
//!
//! Pixels, SIFT descriptors and quantised embeddings are bytes, whatever type they come in. Their
//! codes hold them exactly, so a walk's last step reads no row from memory.

use nabe_kernels::quantized::stored::{self, FACTORS, PANEL, ZERO_POINT};
use nabe_kernels::quantized::two_bit::Line;
use nabe_kernels::{Buffer, Floats, Isa};

use super::{Factors, Layout};
use crate::approximate::kmeans::BATCH;
use crate::approximate::{Corpus, Ivf, Task};

/// The span of whole numbers that are coded exactly. In a narrower one, rounded codes are finer.
const BYTE_SPANS: std::ops::RangeInclusive<f64> = 128.0..=255.0;

#[derive(Clone, Debug, Default)]
pub struct Coding {
    /// The number that a code of 0 stands for, if the rows are bytes.
    pub lowest: Option<f32>,
    /// The coordinates that codes are taken about.
    pub origin: Buffer<f32>,
}

impl Coding {
    pub(super) fn new(ivf: &Ivf, corpus: Corpus) -> Self {
        let (lowest, mut origin) = (lowest_byte(ivf, corpus), vec![0.0; ivf.stride()]);
        if let Some(middle) = lowest.map(|it| f64::from(it) + f64::from(ZERO_POINT)) {
            for (to, centre) in origin[..corpus.space.width()].iter_mut().zip(&ivf.frame.centre) {
                *to = ((middle - centre) * ivf.frame.unit) as f32;
            }
        }
        Self { lowest, origin: origin.into() }
    }

    /// The code of the task's one query, if that is made of bytes as the rows are.
    pub(super) fn query(&self, task: Task) -> Option<Vec<u8>> {
        let lowest = f64::from(self.lowest?);
        task.corpus.space.isa.vectorise(
            #[inline(always)]
            || match task.queries.numbers.floats() {
                Floats::F32(values) => as_bytes(values, lowest),
                Floats::F64(values) => as_bytes(values, lowest),
            },
        )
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
fn lowest_byte(ivf: &Ivf, Corpus { source, space }: Corpus) -> Option<f32> {
    let (mut lowest, mut highest, mut is_whole) = (i16::MAX, i16::MIN, space.is_unweighted());
    for rows in ivf.members.chunks(BATCH) {
        let span = f64::from(highest) - f64::from(lowest);
        (is_whole && span <= *BYTE_SPANS.end()).then_some(())?;
        let (rows, mut room) =
            (Vec::from_iter(rows.iter().map(|&it| ivf.existing(it))), Vec::new());
        source.with_rows(&rows, &mut |points, rows| {
            for row in rows.iter().map(|&row| row as usize) {
                for &value in points.numbers.block(row..row + 1, &mut room) {
                    is_whole &= f64::from(value as i16) == value;
                    (lowest, highest) = (lowest.min(value as i16), highest.max(value as i16));
                }
            }
        });
    }
    (is_whole && BYTE_SPANS.contains(&(f64::from(highest) - f64::from(lowest))))
        .then_some(lowest.into())
}

#[inline(always)]
fn as_bytes<T: Copy + Into<f64>>(values: &[T], lowest: f64) -> Option<Vec<u8>> {
    /// Adding this leaves a small number's whole part in the lowest bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let (mut bytes, mut is_exact) = (vec![0; values.len()], true);
    for (byte, &value) in bytes.iter_mut().zip(values) {
        *byte = (value.into() - lowest + ROUNDER).to_bits() as u8;
        is_exact &= f64::from(*byte) + lowest == value.into();
    }
    is_exact.then_some(bytes)
}

/// The distance between a query from [`Coding::query`] and a node. Sums of whole numbers are exact,
/// so it has the bits of the reference distance.
pub(super) fn byte_distance(isa: Isa, query: &[u8], node: &[Line]) -> f64 {
    let code: &[u8] = &bytemuck::cast_slice(node)[..query.len()];
    // The sum of 2¹⁵ squares of bytes, for the widest row, just fits.
    let sum = isa.vectorise(
        #[inline(always)]
        || {
            let mut sum = 0;
            for (&q, &x) in query.iter().zip(code) {
                let difference = i32::from(q) - i32::from(x);
                sum += difference * difference;
            }
            sum
        },
    );
    f64::from(sum).sqrt()
}
