//! Pitch: chroma, spectral contrast, how long partials last, and the spacing of harmonics.

use std::f32::consts::TAU;

use nabe_kernels::Isa;
use nabe_kernels::singles::{Packed, sum_of};

use super::spectrum::{FLOOR, FRAMES_A_SECOND, Spectra, Stft, TOP};
use crate::series::{Features, Series, gaussian, logs};

/// The window's length, which is enough to resolve semitones from 130 Hz up.
const WINDOW_MILLISECONDS: usize = 128;
const HOP_MILLISECONDS: usize = 32;
/// The number of frequency bins, which reach 3.5 kHz in steps of 7.8 Hz.
const BINS: usize = 448;
/// The bins at which the octaves begin.
const OCTAVES: [usize; 7] = [4, 16, 32, 64, 128, 256, BINS];
/// The periods of the cepstrum, in steps of 1/8 ms: pitches from 1,000 down to 59 Hz.
const PERIODS: std::ops::Range<usize> = 8..136;

pub struct Filters {
    stft: Stft,
    /// The bins that the rate has.
    bins: usize,
    chroma: Packed,
    cepstrum: Packed,
}

impl Filters {
    pub fn new(rate: u32) -> Self {
        let [window, hop] =
            [WINDOW_MILLISECONDS, HOP_MILLISECONDS].map(|it| it * rate as usize / 1000);
        let (isa, bins) = (Isa::current(), BINS.min((TOP * window as f32) as usize));
        let chroma = |note: usize, bin: usize| {
            let hertz = (1000 * bin) as f32 / WINDOW_MILLISECONDS as f32;
            let semitones = 12.0 * (hertz / 440.0).log2() - note as f32;
            let nearness = 1.0 - ((semitones + 6.0).rem_euclid(12.0) - 6.0).abs();
            if (100.0..2000.0).contains(&hertz) { nearness.max(0.0) } else { 0.0 }
        };
        let wave = |at: usize, bin: usize| {
            (TAU * ((PERIODS.start + at) * bin % 1024) as f32 / 1024.0).cos() / 512.0
        };
        Self {
            stft: Stft::new(window, hop, window, bins),
            bins,
            chroma: Packed::new(isa, 12, bins, chroma),
            cepstrum: Packed::new(isa, PERIODS.len(), bins, wave),
        }
    }

    pub fn describe(&self, samples: &[f32], spectra: &Spectra, features: &mut Features) {
        let powers = self.stft.powers(samples);
        let scale = powers.merged(self.bins).values.into_iter().fold(1e-20, f32::max).recip();
        let powers = powers.map(|power| power * scale);
        let frame = |at: usize| {
            (at * HOP_MILLISECONDS * FRAMES_A_SECOND / 1000).min(spectra.activity.len() - 1)
        };
        let weights = Vec::from_iter((0..powers.len()).map(|at| spectra.activity[frame(at)]));
        self.describe_chroma(&powers, &weights, features);

        let levels = powers.log(FLOOR);
        let contrast = |(frame, octave): (&[f32], &[usize])| {
            let levels = &frame[octave[0].min(self.bins - 1)..octave[1].min(self.bins)];
            levels.iter().copied().fold(f32::MIN, f32::max)
                - sum_of(levels, |it| it) / levels.len() as f32
        };
        let octaves =
            levels.frames().flat_map(|frame| OCTAVES.windows(2).map(move |it| (frame, it)));
        let (means, deviations) =
            Series::new(octaves.map(contrast).collect(), OCTAVES.len() - 1).moments(&weights);
        features.push("contrast_#_mean", means);
        features.push("contrast_#_std", deviations);

        let envelopes = levels.filtered_across(&gaussian(4.0));
        let mut partials = levels.less(1.0, &envelopes.values);
        for frame in partials.values.chunks_exact_mut(self.bins) {
            let inverse = (sum_of(frame, |level| level * level).sqrt() + 0.1).recip();
            frame.iter_mut().for_each(|level| *level *= inverse);
        }
        for lag in [2, 4, 8, 16, 32] {
            let (mut sum, mut total) = (0.0, 1e-6);
            for at in lag..partials.len() {
                let pairs = partials.frame(at).iter().zip(partials.frame(at - lag));
                let products = Vec::from_iter(pairs.map(|(now, before)| now * before));
                let weight = weights[at] * weights[at - lag];
                (sum, total) = (sum + weight * sum_of(&products, |it| it), total + weight);
            }
            features.push(format_args!("sustain_{}ms", lag * HOP_MILLISECONDS), [sum / total]);
        }
        let cepstra = partials.times(&self.cepstrum);
        let peaks = cepstra
            .values
            .chunks_exact(16)
            .map(|run| run.iter().fold(0.0, |peak, it| it.abs().max(peak)));
        let peaks = Series::new(peaks.collect(), PERIODS.len() / 16);
        features.push("harmonicity_#", logs(&peaks.means(&weights), 1e-4));
    }

    /// Adds the chroma features. None of them depends on the key.
    fn describe_chroma(&self, powers: &Series, weights: &[f32], features: &mut Features) {
        let mut chroma = powers.clone().map(|power| (power + FLOOR).sqrt()).times(&self.chroma);
        for frame in chroma.values.chunks_exact_mut(12) {
            let total = frame.iter().sum::<f32>();
            frame.iter_mut().for_each(|share| *share /= total);
        }
        let turns = Vec::from_iter((0..12).map(|at| (TAU * at as f32 / 12.0).sin_cos()));
        let intervals = |notes: &[f32]| {
            [1, 2, 3, 4, 5, 6].map(|cycles| {
                let terms = notes
                    .iter()
                    .enumerate()
                    .map(|(note, share)| (turns[note * cycles % 12], share));
                let (y, x) = terms.fold((0.0, 0.0), |(y, x), (turn, share)| {
                    (y + turn.0 * share, x + turn.1 * share)
                });
                (x * x + y * y).sqrt()
            })
        };
        let (mut means, deviations) = chroma.moments(weights);
        features.push("chroma_key_interval_#", intervals(&means));
        features.push(
            "chroma_interval_#",
            Series::new(chroma.frames().flat_map(intervals).collect(), 6).means(weights),
        );
        means.sort_unstable_by(|a, b| b.total_cmp(a));
        features.push("chroma_rank_#", means);
        features.push("chroma_std", [deviations.iter().sum::<f32>() / 12.0]);
        features.push("chroma_flux", [chroma.delta().map(f32::abs).means(weights).iter().sum()]);
    }
}
