//! The layers that BERT and a vision transformer share.

use nabe_kernels::Isa;
use nabe_kernels::singles::{self, Packed, sum_of};

use super::weights::Weights;
use crate::Result;

pub struct Linear {
    matrix: Packed,
    bias: Vec<f32>,
    inputs: usize,
}

impl Linear {
    /// The layers of these `names` side by side, each with `outputs` that are multiplied by `gains`.
    pub fn load(
        weights: &Weights,
        names: &[String],
        (inputs, outputs): (usize, usize),
        gain: impl Fn(usize) -> f32,
    ) -> Result<Self> {
        let joined = |part: &str, width: usize| {
            let each = names
                .iter()
                .map(|name| weights.get(&format!("{name}.{part}"), Some(outputs), width));
            each.collect::<Result<Vec<_>>>().map(|all| all.concat())
        };
        let (rows, bias) = (joined("weight", inputs)?, joined("bias", 1)?);
        let entry = |output: usize, at: usize| gain(output) * rows[output * inputs + at];
        let matrix = Packed::new(Isa::current(), bias.len(), inputs, entry);
        let bias = bias.iter().enumerate().map(|(output, bias)| gain(output) * bias).collect();
        Ok(Self { matrix, bias, inputs })
    }

    /// Adds the outputs of each row to `sums`.
    pub fn add(&self, rows: &[f32], sums: &mut [f32]) {
        for sums in sums.chunks_exact_mut(self.bias.len()) {
            singles::add_scaled(Isa::current(), sums, 1.0, &self.bias);
        }
        self.matrix.add_products::<true>(
            rows.len() / self.inputs,
            (rows, self.inputs),
            (sums, self.bias.len()),
        );
    }

    fn write(&self, rows: &[f32], outputs: &mut Vec<f32>) {
        let count = rows.len() / self.inputs;
        outputs.clear();
        (0..count).for_each(|_| outputs.extend_from_slice(&self.bias));
        self.matrix.add_products::<true>(count, (rows, self.inputs), (outputs, self.bias.len()));
    }
}

pub struct Norm {
    gains: Vec<f32>,
    biases: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub fn load(weights: &Weights, name: &str) -> Result<Self> {
        let width = weights.size("hidden_size")?;
        let part = |part: &str| weights.get(&format!("{name}.{part}"), Some(1), width);
        let epsilon = weights.config["layer_norm_eps"].as_f64().unwrap_or(1e-12) as f32;
        Ok(Self { gains: part("weight")?, biases: part("bias")?, epsilon })
    }

    pub fn apply(&self, rows: &mut [f32]) {
        let width = self.gains.len() as f32;
        Isa::current().vectorise(
            #[inline(always)]
            || {
                for row in rows.chunks_exact_mut(self.gains.len()) {
                    let mean = sum_of(row, |value| value) / width;
                    let variance = sum_of(row, |value| (value - mean) * (value - mean)) / width;
                    let inverse = (variance + self.epsilon).sqrt().recip();
                    for ((value, gain), bias) in row.iter_mut().zip(&self.gains).zip(&self.biases) {
                        *value = (*value - mean) * inverse * gain + bias;
                    }
                }
            },
        );
    }
}

/// One architecture's names for the parts of a block. Those that come in pairs are for its
/// attention and then for its perceptron.
pub struct Architecture {
    pub attention: &'static str,
    pub expansion: &'static str,
    pub outputs: [&'static str; 2],
    pub norms: [&'static str; 2],
    pub gains: Option<[&'static str; 2]>,
    /// Whether a norm comes before each part, or else after its sum.
    pub norms_first: bool,
}

struct Block {
    /// The queries, the keys and the values.
    attention: Linear,
    expansion: Linear,
    outputs: [Linear; 2],
    norms: [Norm; 2],
}

pub struct Transformer {
    pub width: usize,
    head_width: usize,
    norms_first: bool,
    blocks: Vec<Block>,
}

impl Transformer {
    pub fn load(weights: &Weights, names: &Architecture, inner: usize) -> Result<Self> {
        let (width, heads) = (weights.size("hidden_size")?, weights.size("num_attention_heads")?);
        if weights.config["hidden_act"] != "gelu" || !width.is_multiple_of(heads) {
            return Err(weights.files.unfit("has layers that nabe does not run"));
        }
        let scale = ((width / heads) as f32).sqrt().recip();
        let block = |layer: usize| {
            let name = |part: &str| format!("encoder.layer.{layer}.{part}");
            let output = |at: usize, inputs: usize| {
                let gains = names
                    .gains
                    .map(|gains| weights.get(&name(gains[at]), Some(1), width))
                    .transpose()?;
                let gain = |output: usize| gains.as_ref().map_or(1.0, |gains| gains[output]);
                Linear::load(weights, &[name(names.outputs[at])], (inputs, width), gain)
            };
            let parts =
                ["query", "key", "value"].map(|part| name(&format!("{}.{part}", names.attention)));
            Ok(Block {
                attention: Linear::load(weights, &parts, (width, width), |at| {
                    if at < width { scale } else { 1.0 }
                })?,
                expansion: Linear::load(weights, &[name(names.expansion)], (width, inner), |_| {
                    1.0
                })?,
                outputs: [output(0, width)?, output(1, inner)?],
                norms: [
                    Norm::load(weights, &name(names.norms[0]))?,
                    Norm::load(weights, &name(names.norms[1]))?,
                ],
            })
        };
        let blocks = (0..weights.size("num_hidden_layers")?).map(block).collect::<Result<_>>()?;
        Ok(Self { width, head_width: width / heads, norms_first: names.norms_first, blocks })
    }

    /// Runs sequences of these `lengths`, whose tokens follow each other in `states`. None is padded,
    /// so its result does not depend on the others.
    pub fn run(&self, states: &mut [f32], lengths: &[usize]) {
        let (mut normed, mut wide, mut attended) =
            (Vec::new(), Vec::new(), vec![0.0; states.len()]);
        for (block, part) in self.blocks.iter().flat_map(|block| [(block, 0), (block, 1)]) {
            if self.norms_first {
                states.clone_into(&mut normed);
                block.norms[part].apply(&mut normed);
            }
            let inputs = if self.norms_first { &normed[..] } else { &*states };
            if part == 0 {
                block.attention.write(inputs, &mut wide);
                self.attend(&wide, lengths, &mut attended);
                block.outputs[0].add(&attended, states);
            } else {
                block.expansion.write(inputs, &mut wide);
                singles::map(Isa::current(), &mut wide, gelu);
                block.outputs[1].add(&wide, states);
            }
            if !self.norms_first {
                block.norms[part].apply(states);
            }
        }
    }

    fn attend(&self, projected: &[f32], lengths: &[usize], attended: &mut [f32]) {
        let (isa, width, size, stride) =
            (Isa::current(), self.width, self.head_width, 3 * self.width);
        let (mut first, mut scores) = (0, Vec::new());
        attended.fill(0.0);
        for &length in lengths {
            for head in (0..width).step_by(size) {
                let own = &projected[first * stride + head..];
                let keys =
                    Packed::new(isa, length, size, |token, at| own[token * stride + width + at]);
                let values = Packed::new(isa, size, length, |at, token| {
                    own[token * stride + 2 * width + at]
                });
                scores.clear();
                scores.resize(length * length, 0.0);
                keys.add_products::<true>(length, (own, stride), (&mut scores, length));
                singles::softmax_rows(isa, &mut scores, length);
                values.add_products::<true>(
                    length,
                    (&scores, length),
                    (&mut attended[first * width + head..], width),
                );
            }
            first += length;
        }
    }
}

/// The GELU activation, with the error function of Abramowitz and Stegun's formula 7.1.26, which is
/// within 2 × 10⁻⁷.
#[inline(always)]
fn gelu(x: f32) -> f32 {
    let t = (1.0 + 0.231_641_9 * x.abs()).recip();
    let series = t
        * (0.254_829_6
            + t * (-0.284_496_74 + t * (1.421_413_8 + t * (-1.453_152 + t * 1.061_405_4))));
    x.max(0.0) - 0.5 * x.abs() * series * singles::exp((-0.5 * x * x).max(-40.0))
}
