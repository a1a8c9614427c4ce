//! Short-time spectra, and their mel bands.

use std::f32::consts::{PI, TAU};
use std::sync::Arc;

use nabe_kernels::Isa;
use nabe_kernels::singles::{Packed, sum_of};
use realfft::{RealFftPlanner, RealToComplex};

use crate::series::{Series, unit_sum};

pub const BANDS: usize = 64;
pub const FRAMES_A_SECOND: usize = 100;
pub const MFCCS: usize = 20;
/// Nothing above this fraction of the rate counts, since every resampler treats it differently.
pub const TOP: f32 = 0.46;
/// The power floor, 60 dB under the loudest frame, which hides the noise of rounding and of lossy
/// formats.
pub const FLOOR: f32 = 1e-6;
const FFT_SIZE: usize = 512;

/// Power spectra under a Hann window.
pub struct Stft {
    window: Vec<f32>,
    hop: usize,
    bins: usize,
    fft: Arc<dyn RealToComplex<f32>>,
}

impl Stft {
    /// Creates a transform. Windows are padded to `size`, and the first `bins` of each spectrum are
    /// kept.
    pub fn new(window: usize, hop: usize, size: usize, bins: usize) -> Self {
        let hann = |at: usize| 0.5 - 0.5 * (TAU * (at as f32 + 0.5) / window as f32).cos();
        let fft = RealFftPlanner::new().plan_fft_forward(size);
        Self { window: (0..window).map(hann).collect(), hop, bins, fft }
    }

    /// The first window is centred on the first sample.
    pub fn powers(&self, samples: &[f32]) -> Series {
        let (fft, half) = (&self.fft, vec![0.0; self.window.len().div_ceil(2)]);
        let padded = [&half, samples, &half].concat();
        let (mut input, mut output, mut scratch) =
            (fft.make_input_vec(), fft.make_output_vec(), fft.make_scratch_vec());
        let mut powers = Vec::with_capacity((samples.len() / self.hop + 2) * self.bins);
        for frame in padded.windows(self.window.len()).step_by(self.hop) {
            input.clear();
            input.extend(frame.iter().zip(&self.window).map(|(sample, weight)| sample * weight));
            input.resize(fft.len(), 0.0);
            fft.process_with_scratch(&mut input, &mut output, &mut scratch)
                .expect("the plan made these buffers");
            powers.extend(output[..self.bins].iter().map(|bin| bin.norm_sqr()));
        }
        Series::new(powers, self.bins)
    }
}

pub struct MelAnalyser {
    pub rate: u32,
    stft: Stft,
    bank: Packed,
    /// The discrete cosine transform that turns log bands into MFCCs.
    pub cosines: Packed,
}

/// The spectra that most features start from.
pub struct Spectra {
    /// The power spectra, in equal steps of frequency.
    pub powers: Series,
    /// The mean square of the samples, as far as it lies under the top band.
    pub power: f32,
    /// The power in mel bands, divided by the mean band of the loudest frame.
    pub bands: Series,
    /// The logarithms of `bands`.
    pub logs: Series,
    /// Each frame's mean band.
    pub energy: Series,
    /// A weight for each frame: 1 for the loudest frame, and nearly 0 from 40 dB under it.
    pub activity: Vec<f32>,
}

impl MelAnalyser {
    pub fn new(rate: u32) -> Self {
        const LOWEST_HERTZ: f32 = 30.0;
        let bins = (TOP * FFT_SIZE as f32) as usize + 1;
        let [low, high] = [LOWEST_HERTZ, TOP * rate as f32].map(|hertz| (hertz / 700.0).ln_1p());
        let edge = |at: usize| {
            let hertz = 700.0 * (low + (high - low) * at as f32 / (BANDS + 1) as f32).exp_m1();
            hertz * FFT_SIZE as f32 / rate as f32
        };
        let triangle = |band: usize| {
            let [start, peak, end] = [band, band + 1, band + 2].map(edge);
            let height =
                |bin: f32| ((bin - start) / (peak - start)).min((end - bin) / (end - peak));
            unit_sum((0..bins).map(|bin| height(bin as f32).max(0.0)).collect())
        };
        let cosine = |number: usize, band: usize| {
            let norm = (if number == 0 { 1.0 } else { 2.0 } / BANDS as f32).sqrt();
            norm * (PI * number as f32 * (band as f32 + 0.5) / BANDS as f32).cos()
        };
        let (isa, samples) = (Isa::current(), rate as usize);
        Self {
            rate,
            stft: Stft::new(samples / 40, samples / FRAMES_A_SECOND, FFT_SIZE, bins),
            bank: Packed::of_rows(isa, &Vec::from_iter((0..BANDS).flat_map(triangle)), bins),
            cosines: Packed::new(isa, MFCCS, BANDS, cosine),
        }
    }

    /// The frequency of a bin of [`Spectra::powers`].
    pub fn hertz(&self, bin: f32) -> f32 {
        bin * self.rate as f32 / FFT_SIZE as f32
    }

    pub fn spectra(&self, samples: &[f32]) -> Spectra {
        let powers = self.stft.powers(samples);
        let window = sum_of(&self.stft.window, |weight| weight * weight);
        let power =
            2.0 * sum_of(&powers.values, |it| it) / (window * (FFT_SIZE * powers.len()) as f32);
        let bands = powers.times(&self.bank);
        let energy = bands.merged(BANDS);
        let scale = energy.values.iter().copied().fold(1e-20, f32::max).recip();
        let [powers, bands, energy] =
            [powers, bands, energy].map(|it| it.map(|value| value * scale));
        Spectra {
            powers,
            power,
            logs: bands.clone().log(FLOOR),
            bands,
            activity: activity(&energy, 40.0),
            energy,
        }
    }
}

/// Weights that fall evenly from 1 at the top to nearly 0 this many decibels under it.
pub fn activity(energy: &Series, decibels: f32) -> Vec<f32> {
    let weight = |energy: &f32| (1.0 + 10.0 * (energy + 1e-12).log10() / decibels).clamp(1e-4, 1.0);
    energy.values.iter().map(weight).collect()
}
