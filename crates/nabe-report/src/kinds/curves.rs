//! Each column's curve or table in an additive model.

use nabe::inspection::{Curve, CurveAxis};
use nabe::table::{Cells, Kind as ColumnKind};
use nabe::{Dataset, Error, Model, Result, Spec};

use super::{Context, if_rows_suffice, largest};
use crate::draw::palette::{Colour, Marker};
use crate::draw::{Axis, Figure, Key, Legend, Panel, Pen};

const MAX_PANELS: usize = 12;
/// More names than this do not fit along an axis.
const MAX_CATEGORIES: usize = 12;
/// The number of jackknife refits, which is one more than its degrees of freedom.
const REFITS: usize = 8;
const MAX_TICKS: usize = 150;
const SIZE: [f64; 2] = [250.0, 170.0];

/// Draws what each column adds to a prediction. `column` asks for that column alone.
pub fn curves(context: Context, column: Option<&str>, models: &[Spec]) -> Result<Figure> {
    let Context { data, settings, progress } = context;
    let refuse = |fault: String| Err(Error::Setting(format!("the curves picture {fault}")));
    let [spec] = models else { return refuse("has room for one model".into()) };
    if !["additive", "kriging"].contains(&spec.name()) {
        return refuse(format!("needs additive or kriging, not {spec}"));
    }
    let mut learned = Model::fit(data, spec, settings, progress)?.inspect().learned;
    let mut refits = refits(context, spec)?;
    let positive = data.positive(settings).filter(|_| data.classes().len() == 2);
    // The model's one score is the second class's.
    let all =
        refits.iter_mut().flatten().chain(&mut learned.curves).filter(|_| positive == Some(0));
    all.flat_map(|curve| curve.values.iter_mut().flatten()).for_each(|value| *value = -*value);
    let is_wanted = |axis: &CurveAxis| {
        column.is_none_or(|name| axis.name == name || axis.name.starts_with(&format!("{name} (")))
    };
    let (single, pairs): (Vec<_>, Vec<_>) =
        learned.curves.iter().partition(|it| it.axes.len() == 1);
    let wanted = Vec::from_iter(single.into_iter().filter(|curve| is_wanted(&curve.axes[0])));
    let shown = &wanted[..wanted.len().min(MAX_PANELS)];
    if shown.is_empty() {
        return refuse(match column {
            Some(name) => format!("has no curve for column {:?}", data.table().column(name)?.name),
            None => format!("has nothing to draw, since {spec} has no curves"),
        });
    }
    let measure = match data.classes() {
        [] if learned.spec.contains("link=log") => format!("effect on ln {}", data.quantity()),
        [] => format!("effect on {}", data.quantity()),
        classes @ [_, _] => format!("log odds of {}", classes[positive.unwrap_or(1)]),
        _ => "evidence".into(),
    };
    let values = shown.iter().flat_map(|curve| curve.values.iter().flatten().copied());
    let y = Axis::numbers(&measure, Axis::span(values.chain([0.0]), 0.06));
    let classes = data.classes().iter().filter(|_| data.classes().len() > 2);
    let reading = "A prediction adds up one value from each panel. All are fitted together, so each shows what its column adds to the others; that is no proof of a cause. Bands are two standard errors, and the ticks along the bottom are some of the rows.";
    let draw =
        |curve: &&Curve| panel((curve, &errors(curve, &refits)), &rug(data, curve), y.clone());
    let panels = shown.iter().map(draw).collect();
    let title = format!("What each column says about {}", data.quantity());
    let mut figure = Figure::new(title, Legend::of(classes, Key::Series, None), panels, reading);
    if wanted.len() > shown.len() {
        figure.notes.push(format!("These are the {} largest of {}.", shown.len(), wanted.len()));
    }
    if !pairs.is_empty() {
        figure.notes.push("The joint tables of pairs of columns are not drawn.".into());
    }
    Ok(figure)
}

/// The curves without each of several folds, which keep twins and periods whole.
fn refits(Context { data, settings, progress }: Context, spec: &Spec) -> Result<Vec<Vec<Curve>>> {
    let mut for_folds = settings.clone();
    for_folds.folds = REFITS;
    let folds = if_rows_suffice(nabe::splits(data, &for_folds))?.unwrap_or_default();
    let refit = |(_, test): &(Vec<usize>, Vec<usize>)| {
        let others =
            Vec::from_iter((0..data.rows()).filter(|row| test.binary_search(row).is_err()));
        Ok(Model::fit(&data.select(&others)?, spec, settings, progress)?.inspect().learned.curves)
    };
    folds.iter().map(refit).collect()
}

/// Twice the jackknife's standard error, by score and then by cell.
fn errors(curve: &Curve, refits: &[Vec<Curve>]) -> Vec<Vec<f64>> {
    let axis = &curve.axes[0];
    let is_alike = |it: &&Curve| it.axes.len() == 1 && it.axes[0].name == axis.name;
    let others = Vec::from_iter(refits.iter().filter_map(|all| all.iter().find(is_alike)));
    let error = |score: usize, cell: usize| {
        let value = |other: &&Curve| {
            let (own, values) = (&other.axes[0], &other.values[score]);
            match (axis.knots.get(cell), &own.knots[..]) {
                (Some(&x), knots @ [_, _, ..]) => {
                    let next = knots.partition_point(|&knot| knot < x).clamp(1, knots.len() - 1);
                    let along =
                        ((x - knots[next - 1]) / (knots[next] - knots[next - 1])).clamp(0.0, 1.0);
                    values[next - 1] + along * (values[next] - values[next - 1])
                }
                _ => own
                    .labels
                    .iter()
                    .position(|it| *it == axis.labels[cell])
                    .map_or(0.0, |at| values[at]),
            }
        };
        let (values, count) =
            (Vec::from_iter(others.iter().map(value)), others.len().max(1) as f64);
        let mean = values.iter().sum::<f64>() / count;
        2.0 * (values.iter().map(|it| (it - mean).powi(2)).sum::<f64>() * (count - 1.0) / count)
            .sqrt()
    };
    let of_score = |score| (0..axis.labels.len()).map(|cell| error(score, cell)).collect();
    (0..curve.values.len()).map(of_score).collect()
}

/// Some of the rows' numbers. A cycle of a date has no column, and its knots lie where its rows do.
fn rug(data: &Dataset, curve: &Curve) -> Vec<f64> {
    let all = match data.table().column(&curve.axes[0].name).map(|column| &column.cells) {
        Ok(Cells::Numbers(values) | Cells::Dates(values)) => values,
        _ => &curve.axes[0].knots,
    };
    crate::view::sample(all.len(), MAX_TICKS, 0).into_iter().map(|row| all[row]).collect()
}

fn panel((curve, errors): (&Curve, &[Vec<f64>]), rug: &[f64], y: Axis) -> Panel {
    let CurveAxis { name, kind, knots, labels, .. } = &curve.axes[0];
    if knots.len() < 2 {
        return table(curve, errors, y);
    }
    let range = Axis::span(knots.iter().copied(), 0.02);
    let x =
        if *kind == ColumnKind::Date { Axis::dates("", range) } else { Axis::numbers("", range) };
    let missing = match &curve.values[..] {
        [values] if labels.len() > knots.len() => {
            let step = (y.range[1] - y.range[0]) / 100.0;
            format!("missing: {}", crate::draw::text::number(values[knots.len()], step))
        }
        _ => String::new(),
    };
    let mut panel = Panel::new(x, y, SIZE).titled(name, missing).ruled();
    panel.line(range.map(|x| [x, 0.0]), Pen::GUIDE);
    let [bottom, top] = panel.y.range;
    for &x in rug.iter().filter(|x| !x.is_nan()) {
        panel.line(
            [[x, bottom], [x, bottom + 0.04 * (top - bottom)]],
            Pen { dashes: None, width: 0.6, ..Pen::GUIDE },
        );
    }
    for (at, (values, errors)) in curve.values.iter().zip(errors).enumerate() {
        let edge =
            |side: f64| (0..knots.len()).map(move |it| [knots[it], values[it] + side * errors[it]]);
        panel.area(edge(-1.0).chain(edge(1.0).rev()), Colour::nth(at), 0.18);
        panel.line(knots.iter().zip(values).map(|(&x, &y)| [x, y]), Pen::nth(at));
    }
    panel
}

/// The categories with the largest effects, in their own order.
fn table(curve: &Curve, errors: &[Vec<f64>], y: Axis) -> Panel {
    let CurveAxis { name, labels, .. } = &curve.axes[0];
    let size = |cell: usize| curve.values.iter().map(|it| it[cell].abs()).fold(0.0, f64::max);
    let cells = largest(labels.len(), MAX_CATEGORIES, size);
    let x = Axis::names("", &Vec::from_iter(cells.iter().map(|&cell| labels[cell].clone())));
    let part = (labels.len() > cells.len()).then(|| format!("the largest of {}", labels.len()));
    let mut panel = Panel::new(x, y, SIZE).titled(name, part.unwrap_or_default()).ruled();
    panel.line(panel.x.range.map(|x| [x, 0.0]), Pen::GUIDE);
    for (at, values) in curve.values.iter().enumerate() {
        for (x, &cell) in cells.iter().enumerate() {
            let ends = [-1.0, 1.0].map(|side| [x as f64, values[cell] + side * errors[at][cell]]);
            panel.line(ends, Pen { width: 1.2, dashes: None, ..Pen::nth(at) });
        }
        let point = |(x, &cell): (usize, &usize)| ([x as f64, values[cell]], Marker::nth(at));
        panel.points(cells.iter().enumerate().map(point), 4.2);
    }
    panel
}
