//! Measurements along time or space, and the named features that sum them up.
#![cfg_attr(not(feature = "audio"), expect(dead_code))]

use std::fmt::Display;

use nabe_kernels::Isa;
use nabe_kernels::singles::{self, Packed, weighted_sums};

/// A row of features as it is written. Their names are kept only where they are asked for.
#[derive(Default)]
pub struct Features {
    pub numbers: Vec<f32>,
    pub names: Option<Vec<(String, usize)>>,
}

impl Features {
    /// The names that `write` gives its features.
    pub fn names_in(write: impl FnOnce(&mut Self)) -> Vec<(String, usize)> {
        let mut features = Self { numbers: Vec::new(), names: Some(Vec::new()) };
        write(&mut features);
        features.names.unwrap_or_default()
    }

    /// A `#` in the name counts the numbers.
    pub fn push(&mut self, name: impl Display, numbers: impl IntoIterator<Item = f32>) {
        let before = self.numbers.len();
        self.numbers.extend(numbers);
        if let Some(names) = &mut self.names {
            names.push((name.to_string(), self.numbers.len() - before));
        }
    }
}

/// A sequence of at least one frame, each of `width` numbers.
#[derive(Clone)]
pub struct Series {
    pub values: Vec<f32>,
    pub width: usize,
}

impl Series {
    pub fn new(values: Vec<f32>, width: usize) -> Self {
        Self { values, width }
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn frame(&self, at: usize) -> &[f32] {
        &self.values[at * self.width..][..self.width]
    }

    pub fn frames(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width)
    }

    pub fn column(&self, at: usize) -> Vec<f32> {
        self.frames().map(|frame| frame[at]).collect()
    }

    #[inline(always)]
    pub fn map(mut self, change: impl Fn(f32) -> f32) -> Self {
        singles::map(Isa::current(), &mut self.values, change);
        self
    }

    /// The logarithm of each number plus `floor`.
    pub fn log(self, floor: f32) -> Self {
        self.map(
            #[inline(always)]
            |value| singles::ln(value + floor),
        )
    }

    pub fn times(&self, matrix: &Packed) -> Self {
        Self::new(matrix.times(&self.values), matrix.outputs())
    }

    /// The means of each frame's runs of `size` numbers.
    pub fn merged(&self, size: usize) -> Self {
        let mean = |run: &[f32]| if size < 16 { run.iter().sum() } else { singles::sum_of(run, |it| it) } / size as f32;
        Self::new(self.values.chunks_exact(size).map(mean).collect(), self.width / size)
    }

    /// Subtracts `factor` times `other` from each frame. `other` is one frame, or as many as these.
    pub fn less(mut self, factor: f32, other: &[f32]) -> Self {
        for values in self.values.chunks_exact_mut(other.len()) {
            values.iter_mut().zip(other).for_each(|(value, other)| *value -= factor * other);
        }
        self
    }

    /// Every `step`-th frame of a convolution with an odd number of taps. The ends are held.
    pub fn filtered(&self, taps: &[f32], step: usize) -> Self {
        let [first, last] = [0, self.len() - 1].map(|at| self.frame(at).repeat(taps.len() / 2));
        let padded = [&first[..], &self.values, &last].concat();
        let mut values = vec![0.0; self.len().div_ceil(step) * self.width];
        // With no frame skipped, all are one run, which is as quick however narrow they are.
        let run = if step == 1 { values.len() } else { self.width };
        for (sums, start) in values.chunks_exact_mut(run).zip((0..).step_by(step * self.width)) {
            weighted_sums(Isa::current(), sums, (&padded[start..], self.width), taps);
        }
        Self::new(values, self.width)
    }

    /// Applies the convolution of [`Self::filtered`] within each frame.
    pub fn filtered_across(&self, taps: &[f32]) -> Self {
        let (mut values, mut padded) = (vec![0.0; self.values.len()], Vec::new());
        for (sums, frame) in values.chunks_exact_mut(self.width).zip(self.frames()) {
            padded.clear();
            padded.resize(taps.len() / 2, frame[0]);
            padded.extend_from_slice(frame);
            padded.resize(self.width + taps.len(), frame[self.width - 1]);
            weighted_sums(Isa::current(), sums, (&padded, 1), taps);
        }
        Self::new(values, self.width)
    }

    /// Smooths over time with a Gaussian whose standard deviation is this many frames.
    pub fn smoothed(&self, deviation: f32) -> Self {
        self.filtered(&gaussian(deviation), 1)
    }

    /// The change from frame to frame.
    pub fn delta(&self) -> Self {
        self.filtered(&[-0.5, 0.0, 0.5], 1)
    }

    /// Each column's mean, with a weight for each frame. Their sum is above 0.
    pub fn means(&self, weights: &[f32]) -> Vec<f32> {
        let (total, mut means) = (weights.iter().sum::<f32>(), vec![0.0; self.width]);
        weighted_sums(Isa::current(), &mut means, (&self.values, self.width), weights);
        means.into_iter().map(|sum| sum / total).collect()
    }

    /// Each column's mean and standard deviation.
    pub fn moments(&self, weights: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let means = self.means(weights);
        let variances = self.clone().less(1.0, &means).map(|value| value * value).means(weights);
        (means, variances.into_iter().map(f32::sqrt).collect())
    }

    /// The means in `count` overlapping stretches that each hold an equal share of the weight.
    pub fn stretches(&self, weights: &[f32], count: usize) -> Self {
        let means = stretch_weights(weights, count).into_iter().flat_map(|it| self.means(&it));
        Self::new(means.collect(), self.width)
    }
}

/// Returns a triangle over the positions for each of `count` stretches. Its weights add up to 1.
pub fn stretch_weights(weights: &[f32], count: usize) -> Vec<Vec<f32>> {
    let (total, mut before) = (weights.iter().sum::<f32>(), 0.0);
    let place = |weight: &f32| {
        before += weight;
        ((before - weight / 2.0) / total * count as f32 - 0.5).clamp(0.0, count as f32 - 1.0)
    };
    let places = Vec::from_iter(weights.iter().map(place));
    let triangle = |stretch: usize| {
        let height = |(place, weight): (&f32, &f32)| {
            (1.0 - (place - stretch as f32).abs()).max(0.0) * weight + 1e-9
        };
        unit_sum(places.iter().zip(weights).map(height).collect())
    };
    (0..count).map(triangle).collect()
}

pub fn unit_sum(weights: Vec<f32>) -> Vec<f32> {
    let total = weights.iter().sum::<f32>();
    weights.into_iter().map(|weight| weight / total).collect()
}

/// Gaussian taps out to three standard deviations, which add up to 1.
pub fn gaussian(deviation: f32) -> Vec<f32> {
    let reach = (3.0 * deviation).ceil() as i32;
    unit_sum((-reach..=reach).map(|at| (-0.5 * (at as f32 / deviation).powi(2)).exp()).collect())
}

/// The logarithm of each number plus `floor`, which keeps sizes near 0 from counting for much.
pub fn logs(values: &[f32], floor: f32) -> impl Iterator<Item = f32> {
    values.iter().map(move |value| (value + floor).ln())
}
