//! Timbre: MFCCs, the levels of the bands, and the shape of the spectrum, with their changes.

use nabe_kernels::singles::sum_of;

use super::spectrum::{BANDS, FLOOR, MelAnalyser, Spectra};
use crate::series::{Features, Series, logs};

const SHAPES: [&str; 8] =
    ["centroid", "bandwidth", "rolloff", "zero_crossings", "flatness", "crest", "flux", "energy"];
/// The roll-off is the frequency under which this share of the power lies.
const ROLLOFF: f32 = 0.85;

pub fn describe(mel: &MelAnalyser, spectra: &Spectra, features: &mut Features) {
    let (activity, mfccs) = (&spectra.activity, spectra.logs.times(&mel.cosines));
    let ((means, deviations), delta) = (mfccs.moments(activity), mfccs.smoothed(1.0).delta());
    features.push("mfcc_#_mean", means);
    features.push("mfcc_#_std", logs(&deviations, 0.1));
    features.push("mfcc_#_delta_std", logs(&delta.moments(activity).1, 0.02));
    features.push("mfcc_#_delta2_std", logs(&delta.delta().moments(activity).1, 0.01));

    let bands = spectra.bands.merged(4).log(FLOOR);
    let most = activity.iter().copied().fold(0.0, f32::max);
    let sorted = Vec::from_iter((0..bands.width).map(|band| {
        let levels = bands.frames().zip(activity).filter(|it| *it.1 >= 0.01 * most);
        ascending(levels.map(|it| it.0[band]).collect())
    }));
    for rank in [10, 50, 90, 100] {
        features.push(format_args!("band_#_p{rank}"), sorted.iter().map(|it| percentile(it, rank)));
    }

    let shapes = (0..spectra.logs.len()).flat_map(|frame| shape(mel, spectra, frame));
    let shapes = Series::new(shapes.collect(), SHAPES.len());
    let ((means, deviations), changes) =
        (shapes.moments(activity), shapes.delta().moments(activity).1);
    for (at, name) in SHAPES.into_iter().enumerate() {
        features.push(format_args!("{name}_mean"), [means[at]]);
        features.push(format_args!("{name}_std"), logs(&deviations[at..=at], 0.01));
        features.push(format_args!("{name}_delta_std"), logs(&changes[at..=at], 0.003));
    }
    let energies = ascending(shapes.column(SHAPES.len() - 1));
    for rank in [5, 25, 50, 75] {
        features.push(format_args!("energy_p{rank}"), [percentile(&energies, rank)]);
    }
    features.push("activity", [activity.iter().sum::<f32>() / activity.len() as f32]);
}

fn ascending(mut values: Vec<f32>) -> Vec<f32> {
    values.sort_unstable_by(f32::total_cmp);
    values
}

fn percentile(sorted: &[f32], rank: usize) -> f32 {
    sorted[((sorted.len() - 1) * rank + 50) / 100]
}

/// The logarithm of each of [`SHAPES`] in one frame.
fn shape(mel: &MelAnalyser, spectra: &Spectra, frame: usize) -> [f32; SHAPES.len()] {
    let (powers, bands) = (spectra.powers.frame(frame), spectra.logs.frame(frame));
    let total = sum_of(powers, |power| power + FLOOR);
    let (mut sums, mut under, mut peak) = ([0.0; 3], 0.0, FLOOR);
    for (bin, power) in powers.iter().map(|power| power + FLOOR).enumerate() {
        let bin = bin as f32;
        sums = [sums[0] + power, sums[1] + power * bin, sums[2] + power * bin * bin];
        under += f32::from(sums[0] < ROLLOFF * total);
        peak = if power > peak { power } else { peak };
    }
    let (centroid, square) = (sums[1] / total, sums[2] / total);
    let frequency = |bin: f32| mel.hertz(bin + 1.0).ln();
    let rises = bands.iter().zip(spectra.logs.frame(frame.saturating_sub(1)));
    let flux = rises.map(|(now, before)| (now - before).max(0.0)).sum::<f32>() / BANDS as f32;
    let energy = (spectra.energy.values[frame] + FLOOR).ln();
    [
        frequency(centroid),
        frequency((square - centroid * centroid).max(0.0).sqrt()),
        frequency(under),
        // By Rice's formula, since a count of crossings would hear what lies above the top band.
        frequency(2.0 * square.sqrt()),
        sum_of(bands, |band| band) / BANDS as f32 - energy,
        (peak / total).ln(),
        (flux + 0.02).ln(),
        energy,
    ]
}
