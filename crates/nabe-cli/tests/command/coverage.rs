use super::*;

#[test]
fn an_amount_gets_an_interval_and_its_reasons() {
    let sandbox = Sandbox::with(&[("p.csv", PENGUINS)]);
    sandbox.ok("train p.csv --target body_mass_g --model kriging -o m");
    assert!(sandbox.ok("predict m p.csv --coverage 0.9").starts_with("prediction,lower,upper\n"));
    let coverage = &sandbox.json("evaluate m p.csv --coverage 0.9")["coverage"];
    assert!(
        coverage["held"].as_f64() > Some(0.85) && coverage["mean_width"].as_f64() < Some(1500.0)
    );
    let page = sandbox.ok("explain m p.csv --row 1");
    assert!(page.contains("species = Adelie") && page.contains("weight"), "{page}");
    assert!(sandbox.ok("inspect m").contains("highest at"));
}

#[test]
fn a_class_gets_a_set() {
    let sandbox = Sandbox::with(&[("p.csv", PENGUINS)]);
    sandbox.ok("train p.csv --target species --model additive -o m");
    let rows = sandbox.ok("predict m p.csv --coverage 0.9");
    assert!(rows.starts_with("prediction,set\nAdelie,\"[\"\"Adelie\"\"]\"\n"), "{rows}");
    let refused = sandbox.command("predict m p.csv --coverage 90").output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
}

#[test]
fn a_regression_has_a_noise_floor_and_pictures_of_its_errors_and_curves() {
    let sandbox = Sandbox::with(&[("p.csv", PENGUINS)]);
    let page = sandbox.ok("compare p.csv --target body_mass_g --model additive --report r.html");
    assert!(page.contains("The least possible RMSE is about"), "{page}");
    let report = String::from_utf8(sandbox.bytes("r.html")).unwrap();
    for heading in ["Noise floor", "The errors of additive", "What each column says"] {
        assert!(report.contains(heading), "{heading}");
    }
}
