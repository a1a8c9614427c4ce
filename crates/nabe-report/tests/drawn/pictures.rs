use base64::prelude::{BASE64_STANDARD, Engine};
use nabe::{Dataset, Error, Settings};
use nabe_report::{Kind, Picture, Plot};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use resvg::tiny_skia::Pixmap;
use resvg::usvg::roxmltree::Document;

use crate::{PENGUINS, dataset, table, unruly};

fn plot(data: &Dataset, kind: &str, models: &[&str], axes: &[&str]) -> nabe::Result<Picture> {
    let mut plot = Plot::default();
    plot.kind = kind.parse()?;
    plot.models = models.iter().map(|spec| spec.parse().unwrap()).collect();
    [plot.x, plot.y] = [0, 1].map(|at| axes.get(at).map(|name| name.to_string()));
    nabe_report::plot(data, &plot, &Settings::default(), &())
}

fn words(picture: &Picture) -> String {
    let document = Document::parse(picture.svg()).unwrap();
    let texts = document.descendants().filter(|node| node.is_text()).filter_map(|node| node.text());
    Vec::from_iter(texts.map(str::trim)).join(" ")
}

fn number_after(picture: &Picture, lead: &str) -> f64 {
    let words = words(picture);
    let rest = words.split_once(lead).expect(&words).1;
    rest.split(['%', ' ']).next().unwrap().parse().unwrap()
}

fn normal(seed: u64) -> impl FnMut() -> f64 {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    move || rng.sample(StandardNormal)
}

#[test]
fn every_kind_draws_or_says_why_it_cannot() {
    let words_only =
        |n: usize| format!("please call number {n} about the {0},{0}", ["prize", "lunch"][n % 2]);
    let letter = |n: usize| char::from(b'a' + (n % 26) as u8);
    let cases = [
        (unruly(), ""),
        (table("a,b,y", 40, |n| format!("{n}.5,{},{}.25", n % 3, n * n)), "density confusion roc"),
        (table("a,y", 40, |n| format!("{n}.5,{}", n / 20)), ""),
        (table("a,y", 40, |n| format!("{n}.5,{n}.25")), "density confusion roc"),
        (
            table("a,b,y", 40, |n| {
                format!("{},{},{}", letter(n % 3), ["", "u", "v"][n % 5 % 3], n % 2)
            }),
            "",
        ),
        (table("a,b,y", 40, |n| format!("{n}e100,{}e-100,{}", n % 7, n / 20)), ""),
        (table("a,b,y", 40, |n| format!("2020-01-{:02},7,{}", 1 + n % 28, n / 20)), ""),
        (table("a,b,y", 4, |n| format!("{n}.5,{},{}", n % 2, n / 2)), ""),
        (table("a,b,y", 78, |n| format!("{}.5,{},{}", n % 26, n % 5, letter(n))), ""),
        (table("note,y", 40, words_only), "regions voronoi density dimensions"),
    ];
    for (case, (data, unsuited)) in cases.iter().enumerate() {
        for &kind in Kind::NAMES {
            match plot(data, kind, &[], &[]) {
                Err(Error::Setting(_)) if unsuited.split(' ').any(|name| name == kind) => {}
                // No table has an order, and only two classes have a positive one by default.
                Err(Error::Options(_)) if kind == "forecast" => {}
                Err(Error::Options(_) | Error::Setting(_))
                    if ["precision-recall", "cost"].contains(&kind)
                        && data.classes().len() != 2 => {}
                Err(error) => panic!("case {case}, {kind}: {error}"),
                Ok(picture) => {
                    assert!(!unsuited.split(' ').any(|name| name == kind), "case {case}, {kind}");
                    let document = Document::parse(picture.svg()).unwrap();
                    let values = document.descendants().flat_map(|node| node.attributes());
                    let mut values =
                        values.filter(|value| value.name() != "href").map(|value| value.value());
                    assert!(
                        !values.any(|value| value.contains("NaN") || value.contains("inf")),
                        "case {case}, {kind}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_panel_states_the_score_on_its_own_two_columns() {
    let (data, axes) = (dataset(PENGUINS, "species"), ["bill_depth_mm", "body_mass_g"]);
    let picture = plot(&data, "regions", &["knn:k=3"], &axes).unwrap();
    let pair = axes.map(|name| data.table().column(name).unwrap().clone());
    let whole = Vec::from_iter((0..data.rows()).filter(|row| ![3, 271].contains(row)));
    let pair = data.with_features(pair.into()).unwrap().select(&whole).unwrap();
    let score =
        nabe::score(&pair, &"knn:k=3".parse().unwrap(), &Settings::default(), &()).unwrap().score;
    assert!((number_after(&picture, "accuracy ") - 100.0 * score).abs() < 0.051);
    for word in
        ["bill_depth_mm", "body_mass_g", "Chinstrap", "knn:k=3", "sees only these two", "value: 2."]
    {
        assert!(words(&picture).contains(word), "{word}");
    }
}

#[test]
fn regions_lie_where_their_classes_do() {
    let data = table("a,b,y", 4, |n| {
        format!("{},{},{}", n % 2, n / 2, if n == 2 { "top-left" } else { "rest" })
    });
    let picture = plot(&data, "regions", &["knn:k=1"], &["a", "b"]).unwrap();
    let encoded = picture.svg().split_once("base64,").unwrap().1.split_once('"').unwrap().0;
    let image = Pixmap::decode_png(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    let is_orange = |(x, y)| image.pixel(x, y).map(|pixel| pixel.red() > pixel.blue()).unwrap();
    assert_eq!(
        [(297, 297), (303, 297), (297, 303), (303, 303)].map(is_orange),
        [true, false, false, false]
    );

    let whole = Pixmap::decode_png(&picture.png()).unwrap();
    let title = &whole.pixels()[..90 * whole.width() as usize];
    assert!(whole.width() > 1200 && title.iter().filter(|pixel| pixel.red() < 60).count() > 1000);
}

#[test]
fn the_pair_that_is_relevant_only_together_is_found() {
    let mut draw = normal(1);
    let data = table("a,b,c,d,e,y", 400, |_| {
        let x = [(); 5].map(|()| draw());
        format!("{},{}", x.map(|x| x.to_string()).join(","), x[1] * x[3] > 0.0)
    });
    let picture = plot(&data, "regions", &["qda"], &[]).unwrap();
    assert!(["b and d", "d and b"].iter().any(|pair| picture.caption().contains(pair)));
}

#[test]
fn columns_that_spread_the_rows_out_are_preferred() {
    let mut draw = normal(5);
    let data = table("a,b,flag,y", 2000, |n| {
        let shift = 2.0 * (n % 2) as f64;
        let flag = u8::from(draw() + 1.3 * shift > 1.3);
        format!("{},{},{flag},{}", draw() + shift, draw() + shift, n % 2)
    });
    assert!(!plot(&data, "regions", &["qda"], &[]).unwrap().caption().contains("flag"));
}

fn images(picture: &Picture) -> Vec<&str> {
    picture.svg().split("base64,").skip(1).map(|rest| rest.split_once('"').unwrap().0).collect()
}

#[test]
fn rows_with_a_missing_value_on_an_axis_shape_no_region() {
    let row = |n: usize| match n {
        40 => ",,far".to_owned(),
        41 => "90.5,,near".to_owned(),
        _ => format!("{}.5,{}.5,{}", n, n % 7, if n < 35 { "near" } else { "far" }),
    };
    for (kind, model) in [("regions", "knn:k=1"), ("voronoi", "knn:k=1"), ("density", "qda")] {
        let [whole, gappy] = [40, 42]
            .map(|rows| plot(&table("a,b,y", rows, row), kind, &[model], &["a", "b"]).unwrap());
        assert!(!images(&whole).is_empty() && images(&whole) == images(&gappy), "{kind}");
        assert!(gappy.caption().contains("missing value: 2."));
    }
}

#[test]
fn rows_beyond_the_markers_are_drawn_as_dots() {
    let mut draw = normal(7);
    let data = table("a,b,y", 3000, |n| format!("{},{},{}", draw(), draw(), n % 2));
    let picture = plot(&data, "regions", &["lda"], &[]).unwrap();
    let dots = Pixmap::decode_png(&BASE64_STANDARD.decode(images(&picture)[2]).unwrap()).unwrap();
    assert!((490..=500).contains(&dots.pixels().iter().filter(|pixel| pixel.is_opaque()).count()));
}

#[test]
fn a_default_axis_is_never_nearly_constant_or_mostly_missing() {
    // Each would be the most relevant column, as it marks the rare class.
    let hints: [fn(usize) -> String; 3] = [
        |n| u8::from(n % 25 == 0).to_string(),
        |n| if n % 25 == 0 { "yes" } else { "no" }.to_owned(),
        |n| if n % 25 == 0 { format!("{n}.5") } else { String::new() },
    ];
    for (hint, header) in hints.into_iter().zip(["hint,a,y", "hint,a,b,y", "hint,a,b,c,y"]) {
        let mut draw = normal(6);
        let data = table(header, 500, |n| {
            let noise = header.split(',').skip(2).map(|_| format!("{},", draw()));
            format!("{},{}{}", hint(n), String::from_iter(noise), n % 25 == 0)
        });
        assert!(
            !words(&plot(&data, "regions", &["lda"], &[]).unwrap()).contains("hint"),
            "{header}"
        );
    }
}

#[test]
fn contrast_falls_as_noise_is_added() {
    let picture = plot(&dataset(PENGUINS, "species"), "dimensions", &["knn:k=1"], &[]).unwrap();
    let document = Document::parse(picture.svg()).unwrap();
    let lines = document.descendants().filter(|node| node.has_tag_name("polyline"));
    let height = |point: &str| point.split_once(',').unwrap().1.parse::<f64>().unwrap();
    let mut curves = lines.map(|line| {
        Vec::from_iter(line.attribute("points").unwrap().split_whitespace().map(height))
    });
    // The second curve of eight points is the contrast, and SVG counts from the top.
    let contrast = curves.rfind(|curve| curve.len() == 8).unwrap();
    assert!(contrast.is_sorted() && contrast[7] > contrast[0] + 100.0, "{contrast:?}");
}

/// Sixty columns, each of which shifts with the class by `signal`.
fn wide(rows: usize, signal: f64) -> Dataset {
    let (mut draw, names) = (normal(2), String::from_iter((0..60).map(|at| format!("x{at},"))));
    table(&(names + "y"), rows, |n| {
        let cells = (0..60).map(|_| format!("{},", draw() + signal * (n % 2) as f64));
        format!("{}{}", String::from_iter(cells), n % 2)
    })
}

#[test]
fn a_signal_that_is_spread_over_many_columns_is_projected() {
    let picture = plot(&wide(400, 0.6), "regions", &["lda"], &[]).unwrap();
    assert!(picture.caption().contains("projection of 60 columns"));
    assert!(number_after(&picture, "accuracy ") > 95.0);
}

#[test]
fn choosing_the_axes_does_not_inflate_the_score() {
    let data = wide(80, 0.0);
    let leaked = |rows: &[usize]| {
        let label = |row| if rows.contains(&row) { data.targets()[row] } else { 0.0 };
        let cells = nabe::table::Cells::Numbers((0..data.rows()).map(label).collect());
        Ok(vec![nabe::table::Column::new("label", cells)])
    };
    let spec = "knn:k=1".parse().unwrap();
    let found = nabe::score_learned_features(&data, &leaked, &spec, &Settings::default(), &());
    assert_eq!(found.unwrap().score, 0.5);
    assert!(number_after(&plot(&data, "regions", &["qda"], &[]).unwrap(), "accuracy ") < 62.0);
}

#[test]
fn the_overlap_of_two_curves_is_their_bayes_error() {
    let mut draw = normal(3);
    let data = table("a,y", 20_000, |n| format!("{},{}", draw() + 2.0 * (n % 2) as f64, n % 2));
    // Φ(−1), for means that are two deviations apart.
    assert!(
        (number_after(&plot(&data, "density", &[], &["a"]).unwrap(), ", overlap ") - 15.87).abs()
            < 0.5
    );
}

#[test]
fn the_area_under_a_roc_curve_is_the_auc() {
    let (data, specs) = (dataset(PENGUINS, "sex"), ["knn:k=3".parse().unwrap()]);
    let comparison = nabe::compare(&data, &specs, None, &Settings::default(), &()).unwrap();
    let drawn = number_after(&plot(&data, "roc", &["knn:k=3"], &[]).unwrap(), "AUC ");
    assert!((drawn - comparison.evaluation.metrics[&nabe::Metric::Auc]).abs() < 6e-4);
}

#[test]
fn wrong_requests_say_what_is_wrong() {
    let data = dataset(PENGUINS, "species");
    let cases: [(_, &[&str], &[&str], _); 7] = [
        ("regions", &[], &["bill_lenght_mm"], "did you mean \"bill_length_mm\""),
        ("regions", &[], &["species"], "is the target"),
        ("regions", &[], &["sex", "sex"], "two different columns"),
        ("roc", &[], &["sex"], "leave out the x option"),
        ("voronoi", &["lda"], &[], "needs knn"),
        ("density", &["knn"], &[], "needs a Bayes classifier"),
        ("pie", &[], &[], "regions, voronoi"),
    ];
    for (kind, models, axes, reason) in cases {
        let error = plot(&data, kind, models, axes).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
