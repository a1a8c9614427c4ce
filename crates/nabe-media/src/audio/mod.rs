//! The features of sound: timbre, modulation, the order of events, pitch and rhythm.
//!
//! All but the loudness are taken from spectra over their loudest frame, so the level changes no
//! other. Frames count by their *activity*, which falls to nothing in silence.

mod decode;
mod modulation;
mod order;
mod pitch;
mod rhythm;
mod spectrum;
mod timbre;

use nabe_kernels::Isa;
use nabe_kernels::singles::{add_scaled, sum_of};

use crate::series::Features;
use crate::{Listener, MAX_RATE, MediaFile, Preview, Result, Row};
use decode::Recording;
use spectrum::{BANDS, MelAnalyser};

const MIN_RATE: u32 = 1000;
/// A longer recording is the mean of pieces of this length, which bounds the memory.
const PIECE_SECONDS: usize = 30;

/// The highest of 16 kHz, 8 kHz and so on that a file at the `lowest` rate fills.
pub fn common_rate(lowest: u32) -> u32 {
    let halved = |rate: &u32| Some(rate / 2).filter(|&rate| rate >= MIN_RATE);
    std::iter::successors(Some(MAX_RATE), halved).find(|&rate| rate <= lowest).unwrap_or(MIN_RATE)
}

pub fn rate_of(file: &MediaFile) -> Result<u32> {
    Recording::open(file).map(|recording| recording.rate)
}

pub struct Analyser {
    rate: u32,
    mel: MelAnalyser,
    modulation: modulation::Filters,
    order: order::Filters,
    pitch: pitch::Filters,
}

impl Analyser {
    pub fn new(rate: u32) -> Self {
        let (modulation, order) = (modulation::Filters::new(), order::Filters::new());
        Self {
            rate,
            mel: MelAnalyser::new(rate),
            modulation,
            order,
            pitch: pitch::Filters::new(rate),
        }
    }

    pub fn names(&self) -> Vec<(String, usize)> {
        Features::names_in(|features| _ = self.describe(&[0.0], features))
    }

    /// Writes a piece's features, and gives its weight among the pieces.
    fn describe(&self, samples: &[f32], features: &mut Features) -> f32 {
        let mean = sum_of(samples, |sample| sample) / samples.len() as f32;
        let power = sum_of(samples, |sample| (sample - mean).powi(2)) / samples.len() as f32;
        let gain = power.max(1e-20).sqrt().recip();
        let samples = Vec::from_iter(samples.iter().map(|sample| (sample - mean) * gain));
        let spectra = self.mel.spectra(&samples);
        timbre::describe(&self.mel, &spectra, features);
        self.modulation.describe(&spectra, features);
        self.order.describe(&self.mel, &spectra, features);
        self.pitch.describe(&samples, &spectra, features);
        rhythm::describe(&spectra, features);
        features.push("loudness", [(power * spectra.power).max(1e-10).log10()]);
        spectra.activity.iter().sum()
    }

    pub fn row(&self, file: &MediaFile, listener: &dyn Listener) -> Result<Row> {
        let (recording, size) = (Recording::open(file)?, PIECE_SECONDS * self.rate as usize);
        let (mut numbers, mut total, mut samples) = (Vec::new(), 0.0, Vec::new());
        let mut add = |samples: &[f32]| {
            let mut features = Features::default();
            let weight = self.describe(samples, &mut features);
            numbers.resize(features.numbers.len(), 0.0);
            add_scaled(Isa::current(), &mut numbers, weight, &features.numbers);
            total += weight;
        };
        let rate = Some(recording.rate);
        recording.read(self.rate, &mut |more| {
            samples.extend_from_slice(more);
            // The last piece is then never short.
            while samples.len() >= size + size / 2 {
                listener.check()?;
                add(&samples[..size]);
                samples.drain(..size);
            }
            Ok(true)
        })?;
        samples.resize(samples.len().max(1), 0.0);
        add(&samples);
        numbers.iter_mut().for_each(|number| *number /= total);
        Ok(Row { numbers, rate })
    }
}

/// The first ten seconds in mel bands, dark where they are loud and with the lowest at the bottom.
pub fn spectrogram(file: &MediaFile) -> Result<Preview> {
    const MAX_WIDTH: usize = 200;
    let (recording, mut samples) = (Recording::open(file)?, vec![0.0]);
    let rate = common_rate(recording.rate);
    recording.read(rate, &mut |more| {
        samples.extend_from_slice(more);
        Ok(samples.len() < 10 * rate as usize)
    })?;
    let logs = MelAnalyser::new(rate).spectra(&samples).logs;
    let (top, width) = (logs.values.iter().copied().fold(0.0, f32::max), logs.len().min(MAX_WIDTH));
    let pixel = |at: usize| {
        let level = logs.frame(at % width * logs.len() / width)[BANDS - 1 - at / width];
        let ink = (1.0 - (top - level) / 13.0).clamp(0.0, 1.0);
        [245.0, 225.0, 170.0].map(|depth| (255.0 - depth * ink) as u8)
    };
    Ok(Preview { width, rgb: (0..BANDS * width).flat_map(pixel).collect() })
}
