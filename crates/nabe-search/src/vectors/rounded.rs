//! Vectors that a compact index has rounded to a byte for each number.

use nabe_core::hash::hash_pair;
use nabe_kernels::Buffer;

use crate::floats::median;

/// The number of rows whose median is the centre.
const CENTRE_ROWS: usize = 63;

/// A number is its column's centre, plus its row's least value, plus its code times its row's step.
#[derive(Clone, Debug)]
pub struct Rounded {
    pub codes: Buffer<u8>,
    pub centre: Buffer<f32>,
    /// Each row's least value and its step.
    pub scales: Buffer<[f32; 2]>,
}

impl Rounded {
    /// Rounds the rows, each of which `read` appends. Returns `None` where a number is beyond the
    /// range of `f32`.
    pub fn new(rows: usize, width: usize, read: impl Fn(usize, &mut Vec<f32>)) -> Option<Self> {
        let (mut values, mut scales) = (Vec::new(), Vec::with_capacity(rows));
        (0..rows).step_by(rows.div_ceil(CENTRE_ROWS)).for_each(|row| read(row, &mut values));
        let column = |at: usize| values[at..].iter().step_by(width).map(|&value| f64::from(value));
        let centre = Vec::from_iter((0..width).map(|at| median(column(at)).unwrap_or(0.0) as f32));
        let codes = Buffer::aligned(rows * width, |codes| {
            for (row, codes) in codes.chunks_exact_mut(width).enumerate() {
                values.clear();
                read(row, &mut values);
                if values.iter().all(|&value| value == 0.0) {
                    scales.push(Self::ZERO);
                    continue;
                }
                values.iter_mut().zip(&centre).for_each(|(value, centre)| *value -= centre);
                let least = values.iter().copied().fold(f32::INFINITY, f32::min);
                let step = (values.iter().copied().fold(least, f32::max) - least) / 255.0;
                for (code, value) in codes.iter_mut().zip(&values) {
                    *code = ((value - least) / step + 0.5) as u8;
                }
                scales.push([least, step]);
            }
        });
        let is_finite = scales.as_flattened().iter().chain(&centre).all(|it| it.abs() < 1e35);
        is_finite.then(|| Self { codes, centre: centre.into(), scales: scales.into() })
    }

    /// The scale of a zero vector, which must not gain a direction from rounding.
    const ZERO: [f32; 2] = [0.0, -1.0];

    /// Appends a row. With `dither`, each number also moves as far as rounding may have moved it.
    #[inline(always)]
    pub fn read<T: From<f32>>(&self, row: usize, dither: bool, to: &mut Vec<T>) {
        let (width, scale @ [least, step]) = (self.centre.len(), self.scales.part(row..row + 1)[0]);
        let pairs = self.codes.part(row * width..(row + 1) * width).iter().zip(&self.centre[..]);
        let value = |code: f32, centre: &f32| T::from(centre + (least + code * step));
        let noise = |at| (hash_pair(row as u64, at) >> 40) as f32 / (1 << 24) as f32 - 0.5;
        match dither {
            _ if scale == Self::ZERO => to.extend(pairs.map(|_| T::from(0.0))),
            true => to.extend(
                pairs.zip(0..).map(|((&code, it), at)| value(f32::from(code) + noise(at), it)),
            ),
            false => to.extend(pairs.map(|(&code, centre)| value(code.into(), centre))),
        }
    }

    pub fn has_width(&self, width: usize) -> bool {
        self.centre.len() == width && self.scales.len().checked_mul(width) == Some(self.codes.len())
    }
}
