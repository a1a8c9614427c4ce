//! Sentences through a BERT, pooled as its sentence-transformers settings say.

use nabe_kernels::singles::sum_of;
use rayon::prelude::*;
use serde_json::Value;
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};

use super::files::Files;
use super::transformer::{Architecture, Norm, Transformer};
use super::weights::Weights;
use crate::series::Series;
use crate::{Error, Input, Listener, Result, Row};

const BERT: Architecture = Architecture {
    attention: "attention.self",
    expansion: "intermediate.dense",
    outputs: ["attention.output.dense", "output.dense"],
    norms: ["attention.output.LayerNorm", "output.LayerNorm"],
    gains: None,
    norms_first: false,
};
/// Texts go through together up to this many tokens, which share each pass over the weights.
const BATCH_TOKENS: usize = 256;
/// No token is as long as this many bytes, so the rest of a longer text need not be split.
const TOKEN_BYTES: usize = 256;

pub struct Bert {
    pub transformer: Transformer,
    tokenizer: Tokenizer,
    max_tokens: usize,
    is_lower_case: bool,
    words: Series,
    /// The position embeddings, with the embedding of the first sentence's type added.
    positions: Series,
    norm: Norm,
    /// Whether the first token stands for the text, or else the mean of all.
    pools_first: bool,
    has_unit_length: bool,
}

impl Bert {
    pub fn load(config: &Value, files: &mut Files) -> Result<Self> {
        let (modules, settings) =
            (files.settings("modules.json")?, files.settings("sentence_bert_config.json")?);
        let steps = modules.as_array().into_iter().flatten();
        let steps =
            Vec::from_iter(steps.filter_map(|step| step["type"].as_str()?.rsplit('.').next()));
        let pooling =
            if steps.is_empty() { Value::Null } else { files.settings("1_Pooling/config.json")? };
        let modes = pooling.as_object().into_iter().flatten();
        let modes =
            modes.filter(|(key, is_on)| key.starts_with("pooling_mode") && **is_on != false);
        let modes = Vec::from_iter(modes.map(|(key, value)| value.as_str().unwrap_or(key)));
        let pools_first = matches!(modes[..], ["pooling_mode_cls_token" | "cls"]);
        if !(pools_first || matches!(modes[..], [] | ["pooling_mode_mean_tokens" | "mean"]))
            || steps.iter().any(|step| !["Transformer", "Pooling", "Normalize"].contains(step))
            || config["position_embedding_type"].as_str().is_some_and(|kind| kind != "absolute")
        {
            return Err(files.unfit("has steps that nabe does not run"));
        }
        let tokenizer = tokenizers::from_bytes(files.bytes("tokenizer.json")?);
        let tokenizer = tokenizer
            .map_err(|error| files.unfit(format!("has an unusable tokenizer: {error}")))?;
        let bytes = files.bytes("model.safetensors")?;
        let weights = Weights::new(&bytes, config, files)?;
        let width = weights.size("hidden_size")?;
        let table =
            |name: &str| weights.get(&format!("embeddings.{name}_embeddings.weight"), None, width);
        let positions =
            Series::new(table("position")?, width).less(-1.0, &table("token_type")?[..width]);
        let stated = settings["max_seq_length"].as_u64().map_or(usize::MAX, |most| most as usize);
        Ok(Self {
            transformer: Transformer::load(&weights, &BERT, weights.size("intermediate_size")?)?,
            tokenizer,
            max_tokens: stated.min(positions.len()),
            is_lower_case: settings["do_lower_case"] == true,
            words: Series::new(table("word")?, width),
            positions,
            norm: Norm::load(&weights, "embeddings.LayerNorm")?,
            pools_first,
            has_unit_length: steps.contains(&"Normalize"),
        })
    }

    fn tokens(&self, input: &Input) -> Result<Vec<u32>> {
        let Input::Text(text) = input else { return Err(Error::undecodable("it is not text")) };
        let text = text.trim();
        let text = &text[..text.floor_char_boundary(TOKEN_BYTES * self.max_tokens)];
        let text = if self.is_lower_case { text.to_lowercase() } else { text.into() };
        let (mut truncation, mut options) = (TruncationParams::default(), EncodeOptions::default());
        truncation.max_length = self.max_tokens;
        (options.padding, options.truncation) = (Override::Off, truncation.into());
        let encoded = self.tokenizer.encode(&*text, &options).wait().map_err(Error::undecodable)?;
        let ids = encoded.first().map(|it| it.ids().to_vec()).unwrap_or_default();
        let fits = (1..=self.max_tokens).contains(&ids.len())
            && ids.iter().all(|&id| (id as usize) < self.words.len());
        if fits {
            Ok(ids)
        } else {
            Err(Error::undecodable("the encoder's tokens do not fit its weights"))
        }
    }

    pub fn rows(&self, inputs: &[Input], listener: &dyn Listener) -> Result<Vec<Result<Row>>> {
        let split = |input| listener.check().map_err(Error::from).and_then(|()| self.tokens(input));
        let (tokens, mut count) = (inputs.par_iter().map(split).collect::<Result<Vec<_>>>()?, 0);
        let batches = Vec::from_iter(tokens.split_inclusive(|text| {
            count = if count >= BATCH_TOKENS { 0 } else { count } + text.len();
            count >= BATCH_TOKENS
        }));
        let run = |texts: &&[Vec<u32>]| {
            listener.check()?;
            Ok(self.encode(texts)).inspect(|_| listener.advance(texts.len()))
        };
        let rows = batches.par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>>>()?;
        Ok(rows.into_iter().flatten().map(|numbers| Ok(Row { numbers, rate: None })).collect())
    }

    fn encode(&self, texts: &[Vec<u32>]) -> Vec<Vec<f32>> {
        let (lengths, mut states) = (Vec::from_iter(texts.iter().map(Vec::len)), Vec::new());
        for (&id, position) in
            texts.iter().flat_map(|text| text.iter().zip(self.positions.frames()))
        {
            states.extend(self.words.frame(id as usize).iter().zip(position).map(|(a, b)| a + b));
        }
        self.norm.apply(&mut states);
        self.transformer.run(&mut states, &lengths);
        let (width, mut rest) = (self.transformer.width, &states[..]);
        let pool = |&length: &usize| {
            let tokens =
                Series::new(rest.split_off(..length * width).unwrap_or_default().to_vec(), width);
            let pooled = tokens.means(&vec![1.0; if self.pools_first { 1 } else { length }]);
            let size = if self.has_unit_length {
                sum_of(&pooled, |it| it * it).sqrt().max(1e-12)
            } else {
                1.0
            };
            pooled.into_iter().map(|value| value / size).collect()
        };
        lengths.iter().map(pool).collect()
    }
}
