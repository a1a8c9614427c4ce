//! What each threshold on the positive class's probability gives: precision, recall and cost.

use nabe::advice::{Advice, OptionName};
use nabe::table::is_same_value;
use nabe::{Dataset, Error, HeldOut, Result, Settings};

use super::probabilities::forecasts;
use super::{Scored, oblong};
use crate::draw::palette::Marker;
use crate::draw::{Axis, Figure, Key, Legend, Panel, Pen, text};

/// Without stated costs, a missed row costs each of these times a false alarm.
const COST_RATIOS: [f64; 3] = [1.0, 3.0, 10.0];
const STEPS: u32 = 200;

/// The shares of rows with each outcome, by whether they have the class and whether they are given it.
type Outcomes = [[f64; 2]; 2];

/// The positive class, and the outcomes at each threshold from 0 to 1.
fn outcomes(data: &Dataset, found: &HeldOut) -> Result<(String, Vec<(f64, Outcomes)>)> {
    let fault =
        || Advice::new("a threshold is about one class; name it with ").name(OptionName::Positive);
    let class = found.positive.ok_or_else(|| Error::Options(fault()))?;
    let (rows, total) = (forecasts(found, Some(class)), found.weights.iter().sum::<f64>());
    let (mut shares, mut rest) = ([[0.0; 2]; 2], rows.iter().peekable());
    rows.iter().for_each(|row| shares[usize::from(row.came_true)][1] += row.weight / total);
    let at = |step: u32| {
        let threshold = f64::from(step) / f64::from(STEPS);
        while let Some(row) = rest.next_if(|row| row.probability < threshold) {
            let [below, above] = &mut shares[usize::from(row.came_true)];
            (*below, *above) = (*below + row.weight / total, *above - row.weight / total);
        }
        (threshold, shares)
    };
    Ok((data.classes()[class].clone(), (0..=STEPS).map(at).collect()))
}

fn blank(class: &str, y: Axis) -> Panel {
    let x = Axis::percentages(&format!("threshold on the probability of {class}"), [-0.01, 1.01]);
    Panel::new(x, y, oblong(1)).ruled()
}

pub fn precision_and_recall(data: &Dataset, (name, found): &Scored) -> Result<Figure> {
    /// The precision of fewer rows than this is noise.
    const MIN_ROWS: f64 = 10.0;
    let (class, all) = outcomes(data, found)?;
    let mut panel = blank(&class, Axis::percentages("", [-0.02, 1.02]));
    let given = |it: &Outcomes| it[0][1] + it[1][1];
    let enough = all.iter().filter(|it| given(&it.1) * found.rows.len() as f64 >= MIN_ROWS);
    panel.line(enough.map(|(x, it)| [*x, it[1][1] / given(it)]), Pen::nth(0));
    panel.line(all.iter().map(|(x, it)| [*x, it[1][1] / (it[1][0] + it[1][1])]), Pen::nth(1));
    panel.line(all.iter().map(|(x, it)| [*x, given(it)]), Pen::nth(2));
    let keys = ["precision".into(), "recall".into(), format!("rows predicted {class}")];
    let reading = format!(
        "Of the held-out rows that {name} predicts {class}, precision is the share that are. Recall is the share of {class} rows that it finds."
    );
    let legend = Legend::of(keys, |at| Key::Line(Pen::nth(at)), None);
    Ok(Figure::new(format!("Precision and recall for {class}"), legend, vec![panel], &reading))
}

pub fn cost(data: &Dataset, (name, found): &Scored, settings: &Settings) -> Result<Figure> {
    let (class, all) = outcomes(data, found)?;
    let is_class = |label: &str| usize::from(is_same_value(label, &class));
    let mut stated = [[0.0, 1.0], [1.0, 0.0]];
    settings.costs.iter().for_each(|it| stated[is_class(&it.0)][is_class(&it.1)] = it.2);
    let matrices = match !settings.costs.is_empty() && data.classes().len() == 2 {
        true => vec![("the stated costs".to_owned(), stated)],
        false => {
            COST_RATIOS.map(|it| (format!("a miss costs {it}"), [[0.0, 1.0], [it, 0.0]])).to_vec()
        }
    };
    let curve = |(_, costs): &(String, Outcomes)| {
        let mean = |it: &Outcomes| nabe::dot(it.as_flattened(), costs.as_flattened());
        Vec::from_iter(all.iter().map(|(threshold, it)| [*threshold, mean(it)]))
    };
    let curves = Vec::from_iter(matrices.iter().map(curve));
    let range = Axis::span(curves.iter().flatten().map(|it| it[1]).chain([0.0]), 0.04);
    let (mut panel, mut keys) = (blank(&class, Axis::numbers("mean cost", range)), Vec::new());
    for (at, (curve, (label, _))) in curves.iter().zip(&matrices).enumerate() {
        let best = curve.iter().fold(curve[0], |best, it| if it[1] < best[1] { *it } else { best });
        panel.line(curve.iter().copied(), Pen::nth(at));
        panel.points([(best, Marker::nth(at))], 5.0);
        keys.push(format!("{label}: least at {}", text::percent(best[0])));
    }
    let unit = if matrices.len() > 1 {
        format!(" A false alarm costs 1, and a miss is a {class} row that is not found.")
    } else {
        String::new()
    };
    let reading = format!(
        "The mean cost of a held-out row, if {name} predicts {class} from each threshold up.{unit}"
    );
    let legend = Legend::of(keys, Key::Series, None);
    Ok(Figure::new(
        format!("Cost against the threshold for {class}"),
        legend,
        vec![panel],
        &reading,
    ))
}
