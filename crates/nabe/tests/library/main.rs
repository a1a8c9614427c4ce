//! The library through its public interface.

mod appending;
mod approximate;
mod auditing;
mod bayes;
mod coverage;
mod curves;
mod family;
mod files;
mod invariance;
mod layers;
mod levels;
mod neighbors;
mod privacy;
mod replacing;
mod scoring;
mod support;
mod typed;
mod updating;
