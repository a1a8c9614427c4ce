//! Pictures through DINOv2, prepared as its publisher's image processor does.

use image::imageops::{FilterType, crop_imm, resize};
use serde_json::Value;

use super::files::Files;
use super::transformer::{Architecture, Linear, Norm, Transformer};
use super::weights::Weights;
use crate::{MediaFile, Result, Row};

const DINO: Architecture = Architecture {
    attention: "attention.attention",
    expansion: "mlp.fc1",
    outputs: ["attention.output.dense", "mlp.fc2"],
    norms: ["norm1", "norm2"],
    gains: Some(["layer_scale1.lambda1", "layer_scale2.lambda1"]),
    norms_first: true,
};
/// A longer picture is cut about its middle before it is scaled, since only the middle is seen.
const MAX_ASPECT: u32 = 8;

pub struct Dino {
    pub transformer: Transformer,
    /// The shorter side is scaled to this, and a square of `side` pixels is cut from the middle.
    shortest: u32,
    side: usize,
    patch: usize,
    /// The mean and the standard deviation of each colour channel.
    means: [f32; 3],
    deviations: [f32; 3],
    projection: Linear,
    /// The class token, and then each patch's position.
    start: Vec<f32>,
    norm: Norm,
}

impl Dino {
    pub fn load(config: &Value, files: &mut Files) -> Result<Self> {
        let (processor, bytes) =
            (files.settings("preprocessor_config.json")?, files.bytes("model.safetensors")?);
        let weights = Weights::new(&bytes, config, files)?;
        let (width, patch) = (weights.size("hidden_size")?, weights.size("patch_size")?);
        let size =
            |value: &Value| value.as_u64().filter(|size| (patch as u64..=1024).contains(size));
        let colours = |key: &str| serde_json::from_value::<[f32; 3]>(processor[key].clone()).ok();
        let (shortest, side) =
            (size(&processor["size"]["shortest_edge"]), size(&processor["crop_size"]["height"]));
        let (Some(shortest), Some(side), Some(means), Some(deviations)) = (
            shortest,
            side.filter(|&side| Some(side) <= shortest),
            colours("image_mean"),
            colours("image_std"),
        ) else {
            return Err(files.unfit("has no preprocessor_config.json that nabe can follow"));
        };
        let positions = weights.get("embeddings.position_embeddings", None, width)?;
        let (first, grid) = positions.split_at(width);
        if grid.is_empty() || (grid.len() / width).isqrt().pow(2) * width != grid.len() {
            return Err(files.unfit("has positions that make no square"));
        }
        let class = weights.get("embeddings.cls_token", Some(1), width)?;
        let class = class.iter().zip(first).map(|(token, position)| token + position);
        let name = ["embeddings.patch_embeddings.projection".into()];
        Ok(Self {
            transformer: Transformer::load(&weights, &DINO, width * weights.size("mlp_ratio")?)?,
            shortest: shortest as u32,
            side: side as usize,
            patch,
            means,
            deviations,
            projection: Linear::load(&weights, &name, (3 * patch * patch, width), |_| 1.0)?,
            start: class.chain(interpolated(grid, width, side as usize / patch)).collect(),
            norm: Norm::load(&weights, "layernorm")?,
        })
    }

    pub fn row(&self, file: &MediaFile) -> Result<Row> {
        let mut picture = crate::image::decode(file)?;
        let (sizes, least) =
            ([picture.width(), picture.height()], picture.width().min(picture.height()));
        let kept = sizes.map(|size| size.min(MAX_ASPECT * least));
        if kept != sizes {
            picture = crop_imm(
                &picture,
                (sizes[0] - kept[0]) / 2,
                (sizes[1] - kept[1]) / 2,
                kept[0],
                kept[1],
            )
            .to_image();
        }
        let scaled = kept.map(|size| size * self.shortest / least);
        let picture = resize(&picture, scaled[0], scaled[1], FilterType::CatmullRom);
        let ([left, top], across) =
            (scaled.map(|size| (size as usize - self.side) / 2), self.side / self.patch);
        let mut patches = Vec::with_capacity(3 * self.side * self.side);
        for (place, colour) in
            (0..across * across).flat_map(|place| (0..3).map(move |colour| (place, colour)))
        {
            let (left, top) =
                (left + place % across * self.patch, top + place / across * self.patch);
            for (x, y) in
                (top..top + self.patch).flat_map(|y| (left..left + self.patch).map(move |x| (x, y)))
            {
                let value = f32::from(picture.get_pixel(x as u32, y as u32)[colour]) / 255.0;
                patches.push((value - self.means[colour]) / self.deviations[colour]);
            }
        }
        let (mut states, width) = (self.start.clone(), self.transformer.width);
        self.projection.add(&patches, &mut states[width..]);
        self.transformer.run(&mut states, &[1 + across * across]);
        states.truncate(width);
        self.norm.apply(&mut states);
        Ok(Row { numbers: states.to_vec(), rate: None })
    }
}

/// A square of vectors brought to `side` a side, by the bicubic convolution that PyTorch uses.
fn interpolated(square: &[f32], width: usize, side: usize) -> Vec<f32> {
    const A: f32 = -0.75;
    let old = (square.len() / width).isqrt();
    let taps = |at: usize| {
        let place = (at as f32 + 0.5) * old as f32 / side as f32 - 0.5;
        [-1.0, 0.0, 1.0, 2.0].map(|step| {
            let (source, gap) = (place.floor() + step, (place.floor() + step - place).abs());
            let weight = match gap <= 1.0 {
                true => ((A + 2.0) * gap - (A + 3.0)) * gap * gap + 1.0,
                false => A * (((gap - 5.0) * gap + 8.0) * gap - 4.0),
            };
            ((source as usize).min(old - 1), weight)
        })
    };
    let mut found = vec![0.0; side * side * width];
    for (at, sums) in found.chunks_exact_mut(width).enumerate() {
        for ((y, down), (x, across)) in
            taps(at / side).into_iter().flat_map(|y| taps(at % side).map(|x| (y, x)))
        {
            let vector = &square[(y * old + x) * width..];
            sums.iter_mut().zip(vector).for_each(|(sum, value)| *sum += down * across * value);
        }
    }
    found
}
