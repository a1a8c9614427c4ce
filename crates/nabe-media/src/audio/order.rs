//! The order of events, such as the sounds of a word. Time is measured by activity, so silence at
//! the ends and the speed of a speaker count for little.

use std::f32::consts::TAU;

use nabe_kernels::Isa;
use nabe_kernels::singles::Packed;

use super::spectrum::{BANDS, MelAnalyser, Spectra, activity};
use crate::series::{Features, Series, gaussian, stretch_weights};

/// The first MFCCs follow the mouth. Later ones follow the voice.
const MFCCS: usize = 13;
const DIRECTIONS: usize = 6;
const REGIONS: usize = 6;
/// The active frames of a typical word, to whose speed slopes along time are brought.
const WORD_FRAMES: f32 = 40.0;

pub struct Filters {
    /// Smoothing along frequency, and the slope of that.
    smooth: Packed,
    slope: Packed,
    regions: Packed,
}

impl Filters {
    pub fn new() -> Self {
        let identity = (0..BANDS * BANDS).map(|at| f32::from(at / BANDS == at % BANDS));
        let smooth = Series::new(identity.collect(), BANDS).filtered(&gaussian(1.5), 1);
        let pack = |rows: &[f32]| Packed::of_rows(Isa::current(), rows, BANDS);
        let regions = pack(&stretch_weights(&[1.0; BANDS], REGIONS).concat());
        Self { slope: pack(&smooth.delta().values), smooth: pack(&smooth.values), regions }
    }

    pub fn describe(&self, mel: &MelAnalyser, spectra: &Spectra, features: &mut Features) {
        let weights = activity(&spectra.energy.smoothed(2.0), 30.0);
        let speed = (weights.iter().sum::<f32>() / WORD_FRAMES).clamp(0.3, 3.0);
        let bands = spectra.bands.clone().log(1e-5);
        let mfccs = bands.times(&mel.cosines);
        let (means, deviations) = mfccs.moments(&weights);
        for (part, mfccs) in (1..).zip(mfccs.stretches(&weights, 8).frames()) {
            let centred =
                (0..MFCCS).map(|at| (mfccs[at] - means[at]) / (deviations[at] + 0.3).sqrt());
            features.push(format_args!("mfcc_#_part_{part}"), centred);
        }
        for (part, slopes) in (1..).zip(mfccs.smoothed(2.0).delta().stretches(&weights, 5).frames())
        {
            let slopes = slopes[..MFCCS].iter().map(|slope| slope * speed.sqrt());
            features.push(format_args!("mfcc_#_delta_part_{part}"), slopes);
        }

        // Histograms of oriented gradients, of the spectrogram less most of the microphone's colour.
        let usual = bands.means(&weights);
        let bands = bands.less(0.7, &usual).smoothed(1.5);
        let (along_time, along_bands) =
            (bands.times(&self.smooth).delta(), bands.times(&self.slope));
        let histogram = |direction: usize| {
            let (sine, cosine) = (TAU * direction as f32 / DIRECTIONS as f32).sin_cos();
            let vote = |(x, y): (&f32, &f32)| {
                let (x, y) = (x * speed, *y);
                let size = (x * x + y * y + 1e-12).sqrt();
                (x * sine + y * cosine).max(0.0).powi(2) / (size * size.sqrt())
            };
            let votes = along_time.values.iter().zip(&along_bands.values).map(vote);
            Series::new(votes.collect(), BANDS).stretches(&weights, 5).times(&self.regions).values
        };
        let histograms = Vec::from_iter((0..DIRECTIONS).map(histogram));
        let mean =
            histograms.iter().flatten().sum::<f32>() / (DIRECTIONS * histograms[0].len()) as f32;
        for (degrees, cells) in (0..).step_by(360 / DIRECTIONS).zip(histograms) {
            let sizes = cells.into_iter().map(|cell| (cell / (mean + 1e-3)).sqrt());
            features.push(format_args!("gradient_{degrees}deg_#"), sizes);
        }
    }
}
