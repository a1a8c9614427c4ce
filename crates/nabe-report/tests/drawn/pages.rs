use nabe::Settings;

use crate::{PENGUINS, dataset, report, unruly};

#[test]
fn the_report_runs_from_the_verdict_to_the_command() {
    let page = report(&dataset(PENGUINS, "sex"));
    let parts = [
        "is first",
        "Ranking",
        "Bayes error",
        "What each column is worth",
        "Precision and recall",
        "Confusion matrix",
        "ROC curves",
        "Calibration",
        "Decision regions",
        "Choosing k for predicting sex",
        "11 rows have no label",
        "nabe compare",
    ];
    assert!(parts.map(|part| page.find(part).expect(part)).is_sorted());
}

#[test]
fn a_regression_report_has_nothing_about_classes() {
    let page = report(&dataset(PENGUINS, "body_mass_g"));
    assert!(page.contains("Predicted and true body_mass_g") && page.contains("Lower is better"));
    assert!(!page.contains("Confusion") && !page.contains("Bayes error"));
}

#[test]
fn data_stays_text_in_every_page() {
    let (data, settings) = (unruly(), Settings::default());
    let comparison = nabe::compare(&data, &["lda".parse().unwrap()], None, &settings, &()).unwrap();
    let audit = nabe::audit(&data, &settings, &()).unwrap();
    for page in
        [report(&data), nabe_report::comparison_html(&comparison), nabe_report::audit_html(&audit)]
    {
        assert!(page.contains("&lt;script&gt;a"));
        for raw in ["<script", "<img", "<b>.csv", "\u{1b}", "\u{7}"] {
            assert!(!page.contains(raw), "{raw:?}");
        }
    }
}
