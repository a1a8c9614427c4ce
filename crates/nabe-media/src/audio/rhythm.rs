//! Rhythm: how regularly onsets recur, in a few bands and over each octave of periods.

use nabe_kernels::Isa;
use nabe_kernels::singles::{sum_of, weighted_sums};

use super::spectrum::{BANDS, FRAMES_A_SECOND, Spectra};
use crate::series::{Features, Series};

const REGIONS: usize = 4;
/// The frames at which the octaves of periods begin: from 40 ms to 2.56 s.
const LAGS: [usize; 7] = [4, 8, 16, 32, 64, 128, 256];
const MAX_LAG: usize = LAGS[LAGS.len() - 1];

pub fn describe(spectra: &Spectra, features: &mut Features) {
    let onsets = spectra.logs.delta().map(|rise| rise.max(0.0)).merged(BANDS / REGIONS);
    let trend = onsets.smoothed(0.3 * FRAMES_A_SECOND as f32);
    let onsets = onsets.less(1.0, &trend.values);
    let regions = Vec::from_iter((0..REGIONS).map(|region| onsets.column(region)));
    let correlations = Vec::from_iter(regions.iter().map(|onsets| autocorrelation(onsets)));
    for lags in LAGS.windows(2) {
        let octaves = || correlations.iter().map(|all| &all[lags[0]..lags[1]]);
        let spread =
            |octave: &[f32]| Series::new(octave.to_vec(), 1).moments(&vec![1.0; octave.len()]).1[0];
        let milliseconds = lags[0] * 1000 / FRAMES_A_SECOND;
        let peaks = octaves().map(|octave| octave.iter().copied().fold(-1.0, f32::max));
        features.push(format_args!("beat_{milliseconds}ms_#_peak"), peaks);
        features.push(format_args!("beat_{milliseconds}ms_#_std"), octaves().map(spread));
    }
    let kurtosis = |onsets: &Vec<f32>| {
        let moment = |power| sum_of(onsets, |it| it.powi(power)) / onsets.len() as f32;
        (moment(4) / (moment(2).powi(2) + 1e-9) + 1e-3).ln()
    };
    features.push("onset_#_kurtosis", regions.iter().map(kurtosis));
}

fn autocorrelation(values: &[f32]) -> Vec<f32> {
    let mut sums = vec![0.0; MAX_LAG];
    weighted_sums(Isa::current(), &mut sums, (&[values, &[0.0; MAX_LAG]].concat(), 1), values);
    sums.iter().map(|sum| sum / (sums[0] + 1e-6)).collect()
}
