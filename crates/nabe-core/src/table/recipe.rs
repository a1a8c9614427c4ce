//! How sound, pictures or text became a column of numbers.

use serde::{Deserialize, Serialize};

use super::Kind;

/// The kind of data that a column held before it became numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Medium {
    /// Sound files.
    Audio,
    /// Picture files.
    Image,
    /// Text, for a pretrained encoder.
    Text,
}

impl Medium {
    /// The kind of a column of this medium.
    pub fn kind(self) -> Kind {
        match self {
            Self::Audio => Kind::Audio,
            Self::Image => Kind::Image,
            Self::Text => Kind::Text,
        }
    }
}

/// The settings by which a column's features were extracted. A model keeps it, so that later rows
/// get the same ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// The medium that the features were extracted from.
    pub medium: Medium,
    /// The version of the extraction. It rises whenever the same input would give other numbers.
    pub version: u32,
    /// The rate, in hertz, that sound is resampled to.
    pub rate: Option<u32>,
    /// The pretrained model that gave the numbers, if one did.
    pub encoder: Option<Pretrained>,
    /// The numbers' names, each with how many numbers share it. A `#` counts those from 1.
    pub names: Vec<(String, usize)>,
}

/// The identity of an encoder's pretrained model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pretrained {
    /// The model's name on the Hugging Face hub, or the path of its folder.
    pub name: String,
    /// The model's commit on the hub. A folder has none.
    pub revision: Option<String>,
    /// The SHA-256 of the model's weights and settings, in hexadecimal.
    pub checksum: String,
}

impl Recipe {
    /// The count of numbers in a row.
    pub fn width(&self) -> usize {
        self.names.iter().fold(0, |width, (_, count)| width.saturating_add(*count))
    }

    /// A name for each number, such as `mfcc_3_mean`.
    pub fn number_names(&self) -> impl Iterator<Item = String> {
        let names = self.names.iter();
        names.flat_map(|(name, count)| (1..=*count).map(|at| name.replace('#', &at.to_string())))
    }
}
