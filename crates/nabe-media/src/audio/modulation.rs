//! Spectro-temporal modulation: how strongly the mel spectrum ripples, at each rate along time and
//! each scale along frequency, after Chi, Ru and Shamma (2005).

use std::f32::consts::TAU;

use nabe_kernels::Isa;
use nabe_kernels::singles::{self, Packed};

use super::spectrum::{BANDS, FRAMES_A_SECOND, Spectra};
use crate::series::{Features, Series, gaussian, logs, unit_sum};

/// The modulation rates, in hertz. The first is the slow part of the spectrum itself.
const RATES: [usize; 7] = [0, 1, 2, 4, 8, 16, 32];
/// The bands in one ripple. The first is no ripple, and each other may rise or fall.
const PERIODS: [usize; 5] = [0, 24, 12, 6, 3];
const SCALES: usize = 2 * PERIODS.len() - 1;
/// Each scale is measured at this many places along frequency, which are pooled into regions.
const PLACES: usize = 16;
const REGIONS: usize = 4;
/// A rate's filter is this wide against its centre, so that neighbouring octaves meet.
const RELATIVE_WIDTH: f32 = 0.35;
/// Strengths under this are the noise of the floor.
const WEAK: f32 = 0.003;

pub struct Filters {
    /// The real and the imaginary taps for each of [`RATES`].
    temporal: Vec<[Vec<f32>; 2]>,
    /// The map from a frame to the real part of each ripple at each place, and then the imaginary
    /// parts.
    spectral: Packed,
}

/// A Morlet wavelet: a wave under `envelope`, less as much of the envelope as makes its sum 0.
fn morlet(envelope: &[f32], centre: f32, cycles: f32) -> [Vec<f32>; 2] {
    [f32::cos, f32::sin].map(|wave| {
        let tap = |(at, weight): (usize, &f32)| weight * wave(TAU * cycles * (at as f32 - centre));
        let taps = Vec::from_iter(envelope.iter().enumerate().map(tap));
        let sum = if cycles == 0.0 { 0.0 } else { taps.iter().sum::<f32>() };
        taps.iter().zip(envelope).map(|(tap, weight)| tap - sum * weight).collect()
    })
}

impl Filters {
    pub fn new() -> Self {
        let temporal = RATES.map(|rate| {
            let hertz = if rate == 0 { 2.0 } else { RELATIVE_WIDTH * rate as f32 };
            let envelope = gaussian(FRAMES_A_SECOND as f32 / (TAU * hertz));
            morlet(&envelope, (envelope.len() / 2) as f32, rate as f32 / FRAMES_A_SECOND as f32)
        });
        let ripple = |at: usize| {
            let period = PERIODS[at / PLACES] as f32;
            let centre = ((at % PLACES) as f32 + 0.5) * (BANDS / PLACES) as f32 - 0.5;
            let (cycles, deviation) =
                if period == 0.0 { (0.0, 3.0) } else { (period.recip(), (0.4 * period).max(1.7)) };
            let bell = |band: usize| (-0.5 * ((band as f32 - centre) / deviation).powi(2)).exp();
            // Far tails would be subnormal, and slow to multiply.
            morlet(&unit_sum((0..BANDS).map(|band| bell(band).max(1e-9)).collect()), centre, cycles)
        };
        let ripples = Vec::from_iter((0..PERIODS.len() * PLACES).map(ripple));
        let parts =
            [0, 1].map(|part| Vec::from_iter(ripples.iter().flat_map(|it| &it[part]).copied()));
        let spectral = Packed::of_rows(Isa::current(), &parts.concat(), BANDS);
        Self { temporal: temporal.into(), spectral }
    }

    /// The logarithm hears quiet bands as well as loud ones, and the fifth root is closer to the ear.
    pub fn describe(&self, spectra: &Spectra, features: &mut Features) {
        let usual = spectra.energy.means(&spectra.activity)[0].max(1e-9).recip();
        let roots = spectra.bands.clone().map(
            #[inline(always)]
            |band| singles::exp(0.2 * singles::ln(band * usual + 1e-9)),
        );
        let activity = Series::new(spectra.activity.clone(), 1);
        for (name, bands) in
            [("log_modulation", spectra.bands.clone().log(1e-4)), ("modulation", roots)]
        {
            for (rate, taps) in RATES.into_iter().zip(&self.temporal) {
                // Four frames to a cycle.
                let step = (FRAMES_A_SECOND / 4 / rate.max(2)).max(1);
                let weights = activity.filtered(&gaussian(30.0 / rate.max(2) as f32), step).values;
                let (means, deviations) = self.strengths(&bands, taps, step).moments(&weights);
                let ratios = logs(&deviations, WEAK).zip(logs(&means, WEAK)).map(|(a, b)| a - b);
                let variations = Series::new(ratios.collect(), means.len()).merged(REGIONS);
                features.push(format_args!("{name}_{rate}hz_#_mean"), logs(&means, WEAK));
                features.push(format_args!("{name}_{rate}hz_#_variation"), variations.values);
            }
        }
    }

    /// The strength of each scale in each region, at every `step`-th frame.
    fn strengths(&self, bands: &Series, taps: &[Vec<f32>; 2], step: usize) -> Series {
        let [real, imaginary] =
            taps.each_ref().map(|taps| bands.filtered(taps, step).times(&self.spectral));
        let mut strengths = Vec::with_capacity(real.len() * SCALES * REGIONS);
        Isa::current().vectorise(
            #[inline(always)]
            || {
                for (real, imaginary) in real.frames().zip(imaginary.frames()) {
                    let (real, imaginary) =
                        (real.as_chunks::<PLACES>().0, imaginary.as_chunks::<PLACES>().0);
                    // A falling ripple is the conjugate of the rising one, and shares its four products.
                    for scale in 0..SCALES {
                        let (at, sign) =
                            (scale.div_ceil(2), if scale % 2 == 0 { -1.0 } else { 1.0 });
                        let (a, b, c, d) = (
                            real[at],
                            real[PERIODS.len() + at],
                            imaginary[at],
                            imaginary[PERIODS.len() + at],
                        );
                        let mut sizes = [0.0; PLACES];
                        for (place, size) in sizes.iter_mut().enumerate() {
                            let (x, y) = (a[place] - sign * d[place], c[place] + sign * b[place]);
                            *size = (x * x + y * y).sqrt() * (REGIONS as f32 / PLACES as f32);
                        }
                        strengths.extend(
                            sizes
                                .as_chunks::<{ PLACES / REGIONS }>()
                                .0
                                .iter()
                                .map(|it| it.iter().sum::<f32>()),
                        );
                    }
                }
            },
        );
        Series::new(strengths, SCALES * REGIONS)
    }
}
