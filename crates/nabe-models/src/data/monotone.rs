//! Columns with which a prediction may only rise, or only fall.

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::{Encoder, FieldType, Layout};
use nabe_core::{Error, Result};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// The direction in which a predicted value, or the positive class's probability, may change as a
/// column rises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Direction {
    /// The prediction never falls.
    Up,
    /// The prediction never rises.
    Down,
}

/// The value of [`Layout::monotone`] for these constraints.
pub(super) fn resolve(
    constraints: &[(String, Direction)],
    encoder: &Encoder,
    layout: &Layout,
) -> Result<Vec<(usize, f64)>> {
    let mut found: Vec<(usize, f64)> = Vec::new();
    for (name, direction) in constraints {
        let position = layout.number_names.iter().position(|it| it == name);
        let position = position.ok_or_else(|| not_a_number(name, encoder))?;
        if found.iter().any(|it| it.0 == position) {
            return Err(Error::Setting(format!("column {name:?} has two monotone constraints")));
        }
        found.push((position, if *direction == Direction::Up { 1.0 } else { -1.0 }));
    }
    Ok(found)
}

fn not_a_number(name: &str, encoder: &Encoder) -> Error {
    let fault = format!("column {name:?} cannot be monotone, since ");
    match encoder.fields.iter().find(|field| field.name == name).map(|field| &field.shape) {
        Some(FieldType::Category(_)) => Error::Options(
            Advice::new(fault + "categories have no order; if they are numbers, say so with ")
                .pair(OptionName::Type, name, "number"),
        ),
        Some(_) => Error::Setting(fault + "it is neither a number nor a date"),
        None if encoder.reserved.iter().any(|it| it == name) => {
            Error::Setting(fault + "it is not learned from")
        }
        None => Error::unknown_column(name, encoder.fields.iter().map(|it| it.name.as_str())),
    }
}
