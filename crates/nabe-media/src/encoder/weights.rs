//! An encoder's tensors and sizes, each checked against what its layer needs.

use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

use super::files::Files;
use crate::Result;

pub struct Weights<'a> {
    tensors: SafeTensors<'a>,
    pub config: &'a Value,
    pub files: &'a Files<'a>,
}

impl<'a> Weights<'a> {
    pub fn new(bytes: &'a [u8], config: &'a Value, files: &'a Files) -> Result<Self> {
        let tensors = SafeTensors::deserialize(bytes);
        let tensors =
            tensors.map_err(|error| files.unfit(format!("has damaged weights: {error}")))?;
        Ok(Self { tensors, config, files })
    }

    /// A size in the model's configuration.
    pub fn size(&self, key: &str) -> Result<usize> {
        let size = self.config[key].as_u64().filter(|size| (1..1 << 20).contains(size));
        size.map(|size| size as usize).ok_or_else(|| self.files.unfit(format!("states no {key}")))
    }

    /// A tensor of whole rows of `width` numbers, and of this many if that is known.
    pub fn get(&self, name: &str, rows: Option<usize>, width: usize) -> Result<Vec<f32>> {
        // A model with a head keeps its body under its type's name, and the first BERTs name a norm's
        // weights after the Greek letters.
        let body = self.config["model_type"].as_str().unwrap_or_default();
        let older = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta");
        let names = [name.to_owned(), format!("{body}.{name}"), format!("{body}.{older}")];
        let tensor = names.iter().find_map(|name| self.tensors.tensor(name).ok());
        let tensor = tensor.ok_or_else(|| self.files.unfit(format!("lacks the weights {name}")))?;
        let halves = tensor.data().as_chunks().0.iter();
        let values: Vec<f32> = match tensor.dtype() {
            Dtype::F32 => {
                tensor.data().as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect()
            }
            Dtype::F16 => halves.map(|&it| half::f16::from_le_bytes(it).into()).collect(),
            Dtype::BF16 => halves.map(|&it| half::bf16::from_le_bytes(it).into()).collect(),
            _ => Vec::new(),
        };
        let fits = values.len() == rows.unwrap_or(values.len() / width).max(1) * width;
        match fits && values.iter().fold(true, |all, value| all & value.is_finite()) {
            true => Ok(values),
            false => Err(self
                .files
                .unfit(format!("has weights {name} of the wrong size, type or values"))),
        }
    }
}
