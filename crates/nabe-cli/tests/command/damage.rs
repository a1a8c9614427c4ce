use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;

#[path = "../../../../fuzz/src/lib.rs"]
mod seal;

/// With its checksum put right, a damaged model meets the checks that stand behind that one.
#[test]
fn a_damaged_model_is_refused_or_works() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT)]);
    let models = ["knn:k=1", "naive-bayes", "qda", "gmm", "aode"].map(|spec| {
        sandbox.ok(&format!("train f.csv --model {spec} -o m"));
        sandbox.bytes("m")
    });
    let config = ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let damage = (
        prop::sample::select(models.to_vec()),
        any::<Index>(),
        1..=255u8,
        prop::bool::weighted(0.9),
    );
    let outcome = TestRunner::new(config).run(&damage, |(mut bytes, place, flips, resealed)| {
        let place = place.index(bytes.len());
        bytes[place] ^= flips;
        if resealed {
            bytes = seal::resealed(&bytes).unwrap_or(bytes);
        }
        fs::write(sandbox.path("m"), bytes).unwrap();
        let run = sandbox.fed("predict m f.csv", "");
        prop_assert!(
            run.status == Some(1) || resealed && run.status == Some(0),
            "{:?}: {}",
            run.status,
            run.err
        );
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
