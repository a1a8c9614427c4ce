//! The features of a picture: its colours, and how well its patches match those of a dictionary in
//! each region, after Coates, Lee and Ng (2011).
//!
//! The dictionary is learned from made-up pictures. So it needs no download, is the same for every
//! model, and has seen no test row.

mod decode;
mod leaves;

use std::sync::LazyLock;

use image::imageops::{FilterType, resize, thumbnail as average};
use nabe_core::stats::Eigen;
use nabe_kernels::Isa;
use nabe_kernels::singles::{Packed, sum_of};

pub use decode::decode;

use crate::series::{Features, Series, stretch_weights};
use crate::{MediaFile, Preview, Result, Row};

/// Pictures are scaled to this many pixels a side.
const SIDE: usize = 32;
const PATCH: usize = 5;
const DEPTH: usize = 3 * PATCH * PATCH;
const PLACES: usize = SIDE - PATCH + 1;
/// The number of dictionary atoms. On 2,000 CIFAR-10 pictures 64 atoms score 61%, 96 score 63% and
/// 128 score 64%.
const ATOMS: usize = 96;
/// The number of regions along a side, for the atoms and for the colours.
const GRID: usize = 3;
const COLOUR_GRID: usize = 4;
/// The variance under which a patch is flat, and its contrast is not stretched.
const FLAT: f32 = 5e-4;
/// Whitening adds this to each variance, so that noise is not raised to the level of edges.
const RIDGE: f64 = 0.1;
/// A match counts by how far it passes this. About a third do.
const THRESHOLD: f32 = 0.8;
const TRAINING_PICTURES: usize = 24;

pub struct Dictionary {
    /// The atoms, each multiplied by the whitening matrix.
    atoms: Packed,
    regions: Vec<Vec<f32>>,
    colour_regions: Vec<Vec<f32>>,
}

/// Every patch, less its mean and over its contrast.
fn patches(pixels: &[f32]) -> Series {
    let mut values = Vec::with_capacity(PLACES * PLACES * DEPTH);
    for place in 0..PLACES * PLACES {
        for line in 0..PATCH {
            let start = 3 * ((place / PLACES + line) * SIDE + place % PLACES);
            values.extend_from_slice(&pixels[start..][..3 * PATCH]);
        }
        let patch = &mut values[place * DEPTH..];
        let mean = sum_of(patch, |value| value) / DEPTH as f32;
        let gain =
            (sum_of(patch, |value| (value - mean).powi(2)) / DEPTH as f32 + FLAT).sqrt().recip();
        patch.iter_mut().for_each(|value| *value = (*value - mean) * gain);
    }
    Series::new(values, DEPTH)
}

/// The weight of each of `side` × `side` places in each of `grid` × `grid` overlapping regions.
fn regions(side: usize, grid: usize) -> Vec<Vec<f32>> {
    let stretches = stretch_weights(&vec![1.0; side], grid);
    let region = |at: usize| {
        let (down, across) = (&stretches[at / grid], &stretches[at % grid]);
        down.iter().flat_map(|y| across.iter().map(move |x| x * y)).collect()
    };
    (0..grid * grid).map(region).collect()
}

impl Dictionary {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Dictionary> = LazyLock::new(Dictionary::learn);
        &SHARED
    }

    /// The atoms are whitened patches, drawn by their length. K-means on them scores no better.
    fn learn() -> Self {
        let all =
            (0..TRAINING_PICTURES).flat_map(|number| patches(&leaves::picture(number)).values);
        let (all, isa) = (Series::new(all.collect(), DEPTH), Isa::current());
        let columns = Vec::from_iter((0..DEPTH).flat_map(|at| all.column(at)));
        let products = Packed::of_rows(isa, &columns, all.len()).times(&columns);
        let covariance = products.iter().map(|&sum| f64::from(sum) / all.len() as f64).collect();
        let eigen = Eigen::of(covariance, DEPTH, &()).expect("nothing cancels it");
        let whitening = Packed::new(isa, DEPTH, DEPTH, |row, column| {
            let term =
                |(value, axis): (f64, &[f64])| axis[row] * axis[column] / (value + RIDGE).sqrt();
            eigen.pairs().map(term).sum::<f64>() as f32
        });
        let (white, mut draw) = (all.times(&whitening), leaves::uniforms(TRAINING_PICTURES));
        let mut atoms = Vec::new();
        while atoms.len() < ATOMS * DEPTH {
            let patch = white.frame((draw() * white.len() as f32) as usize % white.len());
            let length = sum_of(patch, |value| value * value).sqrt();
            if draw() * 2.0 * (DEPTH as f32).sqrt() < length {
                atoms.extend(patch.iter().map(|value| value / length));
            }
        }
        Self {
            atoms: Packed::of_rows(isa, &whitening.times(&atoms), DEPTH),
            regions: regions(PLACES, GRID),
            colour_regions: regions(SIDE, COLOUR_GRID),
        }
    }

    pub fn names(&self) -> Vec<(String, usize)> {
        Features::names_in(|features| self.describe(vec![0.0; 3 * SIDE * SIDE], features))
    }

    fn describe(&self, pixels: Vec<f32>, features: &mut Features) {
        let matches = patches(&pixels).times(&self.atoms);
        for (name, sign) in [("patch", 1.0), ("inverse_patch", -1.0)] {
            let excess = matches.clone().map(|value| (sign * value - THRESHOLD).max(0.0));
            for (number, region) in (1..).zip(&self.regions) {
                let sizes = excess.means(region).into_iter().map(f32::sqrt);
                features.push(format_args!("{name}_#_region_{number}"), sizes);
            }
        }
        let pixels = Series::new(pixels, 3);
        let colours = Vec::from_iter(self.colour_regions.iter().map(|region| pixels.means(region)));
        let mixes = [
            ("brightness", [2.0, 2.0, 2.0]),
            ("red_green", [6.0, -6.0, 0.0]),
            ("yellow_blue", [3.0, 3.0, -6.0]),
        ];
        for (name, mix) in mixes {
            let mixed = |colour: &Vec<f32>| {
                colour.iter().zip(mix).map(|(value, part)| value * part / 6.0).sum()
            };
            features.push(format_args!("{name}_region_#"), colours.iter().map(mixed));
        }
    }

    pub fn row(&self, file: &MediaFile) -> Result<Row> {
        let (mut picture, side, mut features) = (decode(file)?, SIDE as u32, Features::default());
        // Plain means take a photograph most of the way, in a tenth of the time.
        let [width, height] = [picture.width(), picture.height()].map(|size| size.min(8 * side));
        if (width, height) != picture.dimensions() {
            picture = average(&picture, width, height);
        }
        let pixels = resize(&picture, side, side, FilterType::CatmullRom).into_raw();
        self.describe(
            pixels.into_iter().map(|value| f32::from(value) / 255.0).collect(),
            &mut features,
        );
        Ok(Row { numbers: features.numbers, rate: None })
    }
}

pub fn thumbnail(file: &MediaFile) -> Result<Preview> {
    const MAX_SIDE: u32 = 128;
    let picture = decode(file)?;
    let longest = picture.width().max(picture.height()).max(MAX_SIDE);
    let scaled =
        |size: u32| (u64::from(size) * u64::from(MAX_SIDE) / u64::from(longest)).max(1) as u32;
    let small = average(&picture, scaled(picture.width()), scaled(picture.height()));
    Ok(Preview { width: small.width() as usize, rgb: small.into_raw() })
}
