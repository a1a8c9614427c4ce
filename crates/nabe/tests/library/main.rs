//! The library through its public interface.

mod auditing;
mod bayes;
mod files;
mod invariance;
mod neighbors;
mod scoring;
mod support;
mod updating;
