//! Forecasts and the truth against time.

use nabe::advice::{Advice, OptionName};
use nabe::table::Cells;
use nabe::{Dataset, Error, Result};

use super::{Scored, oblong};
use crate::draw::{Axis, Figure, Key, Legend, Panel, Pen};

/// The most periods along the axis. Shares of a class need more rows in each than amounts do.
const MAX_PERIODS: [usize; 2] = [200, 40];

pub fn forecast(data: &Dataset, (name, found): &Scored) -> Result<Figure> {
    let refuse = |fault: &str, option| {
        Error::Options(Advice::new(format!("the forecast picture needs {fault}")).name(option))
    };
    let order = data.roles().order.as_deref().ok_or_else(|| refuse("", OptionName::Order))?;
    let (cells, width) = (&data.table().column(order)?.cells, data.classes().len().max(1));
    let (Cells::Numbers(times) | Cells::Dates(times)) = cells else {
        return Err(refuse("numbers or dates in ", OptionName::Order));
    };
    let class = found.positive.or((width == 1).then_some(0));
    let class = class.ok_or_else(|| refuse("one class; name it with ", OptionName::Positive))?;
    let truth = |target: f64| if width == 1 { target } else { f64::from(target == class as f64) };
    let [first, last] = Axis::span(times.iter().copied(), 0.0);
    let periods = MAX_PERIODS[usize::from(width > 1)];
    // The weighted mean time and value of each period that has rows.
    let series = |rows: &mut dyn Iterator<Item = (usize, f64)>| {
        let mut sums = vec![[0.0; 3]; periods];
        for (row, value) in rows {
            let (time, weight) = (times[row], data.weights().map_or(1.0, |all| all[row]));
            let period =
                (((time - first) / (last - first) * periods as f64) as usize).min(periods - 1);
            sums[period]
                .iter_mut()
                .zip([1.0, time, value])
                .for_each(|(sum, it)| *sum += weight * it);
        }
        Vec::from_iter(
            sums.iter().filter(|it| it[0] > 0.0).map(|it| [it[1] / it[0], it[2] / it[0]]),
        )
    };
    let lines = [
        series(&mut data.targets().iter().copied().map(truth).enumerate()),
        series(
            &mut found
                .rows
                .iter()
                .copied()
                .zip(found.outputs.iter().copied().skip(class).step_by(width)),
        ),
    ];
    let x = if matches!(cells, Cells::Dates(_)) { Axis::dates } else { Axis::numbers };
    let range = Axis::span(lines.iter().flatten().map(|it| it[1]), 0.06);
    let y = match data.classes().get(class) {
        Some(class) => Axis::percentages(&format!("share that are {class}"), range),
        None => Axis::numbers(&data.quantity(), range),
    };
    let mut panel = Panel::new(x(order, [first, last]), y, oblong(1)).ruled();
    for (at, line) in lines.into_iter().enumerate() {
        panel.line(line, Pen { width: 1.6, ..Pen::nth(at) });
    }
    let legend = Legend::of(["true", name], |at| Key::Line(Pen::nth(at)), None);
    let reading = "Each line joins the means of short periods. A row is forecast from earlier folds alone, so the first rows have no forecast.";
    Ok(Figure::new(format!("The forecast of {}", data.quantity()), legend, vec![panel], reading))
}
