//! Each column's curve or table in an additive model.

use nabe::inspection::{Curve, CurveAxis};
use nabe::table::Kind as ColumnKind;
use nabe::{Error, Model, Result, Spec};

use super::{Context, largest};
use crate::draw::palette::Marker;
use crate::draw::{Axis, Figure, Key, Legend, Panel, Pen};

const MAX_PANELS: usize = 12;
/// More names than this do not fit along an axis.
const MAX_CATEGORIES: usize = 12;
const SIZE: [f64; 2] = [250.0, 170.0];

/// `column` asks for that column alone.
pub fn curves(context: Context, column: Option<&str>, models: &[Spec]) -> Result<Figure> {
    let Context { data, settings, progress } = context;
    let refuse = |fault: String| Err(Error::Setting(format!("the curves picture {fault}")));
    let [spec] = models else { return refuse("has room for one model".into()) };
    if !["additive", "kriging"].contains(&spec.name()) {
        return refuse(format!("needs additive or kriging, not {spec}"));
    }
    let learned = Model::fit(data, spec, settings, progress)?.inspect().learned;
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
        [] if learned.spec.contains("link=log") => format!("effect on ln {}", data.target()),
        [] => format!("effect on {}", data.target()),
        [_, second] => format!("log odds of {second}"),
        _ => "evidence".into(),
    };
    let values = shown.iter().flat_map(|curve| curve.values.iter().flatten().copied());
    let y = Axis::numbers(&measure, Axis::span(values.chain([0.0]), 0.06));
    let classes = data.classes().iter().filter(|_| data.classes().len() > 2);
    let reading = "A prediction adds up one value from each panel. All are fitted together, so each shows what its column adds to the others; that is no proof of a cause.";
    let panels = shown.iter().map(|curve| panel(curve, y.clone())).collect();
    let title = format!("What each column says about {}", data.target());
    let mut figure = Figure::new(title, Legend::of(classes, Key::Series, None), panels, reading);
    if wanted.len() > shown.len() {
        figure.notes.push(format!("These are the {} largest of {}.", shown.len(), wanted.len()));
    }
    if !pairs.is_empty() {
        figure.notes.push("The joint tables of pairs of columns are not drawn.".into());
    }
    Ok(figure)
}

fn panel(curve: &Curve, y: Axis) -> Panel {
    let CurveAxis { name, kind, knots, labels, .. } = &curve.axes[0];
    if knots.len() < 2 {
        return table(curve, y);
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
    for (at, values) in curve.values.iter().enumerate() {
        panel.line(knots.iter().zip(values).map(|(&x, &y)| [x, y]), Pen::nth(at));
    }
    panel
}

/// The categories with the largest effects, in their own order.
fn table(curve: &Curve, y: Axis) -> Panel {
    let CurveAxis { name, labels, .. } = &curve.axes[0];
    let size = |cell: usize| curve.values.iter().map(|it| it[cell].abs()).fold(0.0, f64::max);
    let cells = largest(labels.len(), MAX_CATEGORIES, size);
    let x = Axis::names("", &Vec::from_iter(cells.iter().map(|&cell| labels[cell].clone())));
    let part = (labels.len() > cells.len()).then(|| format!("the largest of {}", labels.len()));
    let mut panel = Panel::new(x, y, SIZE).titled(name, part.unwrap_or_default()).ruled();
    panel.line(panel.x.range.map(|x| [x, 0.0]), Pen::GUIDE);
    for (at, values) in curve.values.iter().enumerate() {
        let point = |(x, &cell): (usize, &usize)| ([x as f64, values[cell]], Marker::nth(at));
        panel.points(cells.iter().enumerate().map(point), 4.2);
    }
    panel
}
