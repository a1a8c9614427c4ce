//! The values along one axis.

use nabe::table::{Cells, Column, Labels, MISSING};
use nabe::{Dataset, Result};

use crate::draw::Axis;

#[derive(Clone)]
pub enum Scale {
    Numbers,
    Dates,
    /// Values are positions among these names.
    Categories(Vec<String>),
}

#[derive(Clone)]
pub struct Dimension {
    pub name: String,
    pub unit: Option<String>,
    pub scale: Scale,
    /// A value for each row, or NaN where the cell is missing.
    pub values: Vec<f64>,
}

impl Dimension {
    pub fn numbers(name: &str, values: Vec<f64>) -> Self {
        Self { name: name.to_owned(), unit: None, scale: Scale::Numbers, values }
    }

    pub fn target(data: &Dataset) -> Self {
        let scale = match data.classes() {
            [] => Scale::Numbers,
            classes => Scale::Categories(classes.to_vec()),
        };
        Self { scale, ..Self::numbers(&data.quantity(), data.targets().to_vec()) }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let (name, unit, scale) = (self.name.clone(), self.unit.clone(), self.scale.clone());
        Self { name, unit, scale, values: rows.iter().map(|&row| self.values[row]).collect() }
    }

    /// Wraps values of this dimension as a column that models can read.
    pub fn column(&self, values: Vec<f64>) -> Result<Column> {
        let cells = match &self.scale {
            Scale::Numbers => Cells::Numbers(values),
            Scale::Dates => Cells::Dates(values),
            Scale::Categories(names) => {
                let code = |value: f64| if value.is_nan() { MISSING } else { value as u32 };
                Cells::Categories(Labels::new(
                    names.clone(),
                    values.into_iter().map(code).collect(),
                )?)
            }
        };
        Ok(Column::new(&self.name, cells))
    }

    /// An axis for all the values but far outliers, which would squeeze the rest into a corner.
    pub fn axis(&self, margin: f64) -> Axis {
        let title = match &self.unit {
            Some(unit) => format!("{} ({unit})", self.name),
            None => self.name.clone(),
        };
        let sorted = super::sorted(&self.values);
        let tail = sorted.len() / 100;
        let bulk = &sorted[tail..sorted.len() - tail];
        let [low, high] = match bulk.first() == bulk.last() {
            true => [f64::MIN, f64::MAX],
            false => Axis::span(bulk.iter().copied(), 0.5),
        };
        let range = Axis::span(sorted.iter().copied().filter(|x| (low..=high).contains(x)), margin);
        match &self.scale {
            Scale::Categories(names) => Axis::names(&title, names),
            Scale::Dates => Axis::dates(&title, range),
            Scale::Numbers if sorted.iter().all(|value| value.fract() == 0.0) => {
                Axis::whole_numbers(&title, range)
            }
            Scale::Numbers => Axis::numbers(&title, range),
        }
    }

    /// The values at which a model is evaluated: the middle of each pixel, or each category.
    pub fn steps(&self, axis: &Axis, pixels: usize) -> Vec<f64> {
        let [low, high] = axis.range;
        let steps = if let Scale::Categories(names) = &self.scale { names.len() } else { pixels };
        (0..steps).map(|at| low + (high - low) / steps as f64 * (at as f64 + 0.5)).collect()
    }
}
