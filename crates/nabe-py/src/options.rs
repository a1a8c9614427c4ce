//! Roles and settings, which arrive as JSON objects of the fields that differ from the defaults.

use std::time::Duration;

use nabe::Settings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Result, value_error};

pub fn over_default<T: Default + Serialize + DeserializeOwned>(json: &str) -> Result<T> {
    let mut fields: Map<_, _> = serde_json::from_value(serde_json::to_value(T::default())?)?;
    let given: Map<_, _> = serde_json::from_str(json)?;
    fields.extend(given.into_iter().filter(|(_, value)| !value.is_null()));
    Ok(serde_json::from_value(fields.into())?)
}

pub fn settings(json: &str) -> Result<Settings> {
    let mut settings: Settings = over_default(json)?;
    let seconds: Option<f64> =
        serde_json::from_value(serde_json::from_str::<Value>(json)?["time_limit"].take())?;
    let wrong = |_| value_error("time_limit is a number of seconds from 0");
    settings.time_limit = seconds.map(Duration::try_from_secs_f64).transpose().map_err(wrong)?;
    Ok(settings)
}
