//! The library through its public interface.

mod appending;
mod approximate;
mod auditing;
mod bayes;
mod coverage;
mod curves;
mod family;
mod files;
mod forecasts;
mod invariance;
mod levels;
mod medians;
mod neighbors;
mod privacy;
mod replacing;
mod scoring;
mod service;
mod support;
mod twins;
mod typed;
mod updating;
