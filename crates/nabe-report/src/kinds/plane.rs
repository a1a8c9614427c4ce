//! Models that see only the dimensions of a view, and the panels in which they are drawn.

use nabe::table::Table;
use nabe::{Dataset, Model, Result, Spec};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Plot, Study, if_rows_suffice, written};
use crate::draw::palette::{Colour, Marker, WHITE};
use crate::draw::{Axis, Figure, Key, Legend, Panel, text};
use crate::view::{self, Dimension, Sort, View};

/// More markers than this hide what is under them.
const MOST_DRAWN: usize = 2500;
/// From this many classes on, they are named where they lie.
const FEWEST_TAGGED: usize = 6;
/// The cells along each side of the veil over empty places.
const VEIL: usize = 64;

pub struct Plane<'a> {
    pub study: Study<'a>,
    pub view: View,
    pub axes: [Axis; 2],
    named: Vec<&'a str>,
    /// The rows, with the view as their features.
    seen: Dataset,
    /// Each row that has a place within the axes, in a random order.
    placed: Vec<(usize, [f64; 2])>,
    /// For regression.
    amounts: Option<Axis>,
}

/// The places at which models are asked, from the top row down.
pub struct Grid {
    pub table: Table,
    pub across: Vec<f64>,
    height: usize,
    pub pixels: usize,
}

impl Grid {
    /// The row of the table that a pixel shows.
    pub fn at(&self, x: usize, y: usize) -> usize {
        let width = self.across.len();
        y * self.height / self.pixels * width + x * width / self.pixels
    }
}

impl<'a> Plane<'a> {
    /// With one dimension, the target runs up the side.
    pub fn new(study: Study<'a>, plot: &'a Plot, wanted: usize, margin: f64) -> Result<Self> {
        let data = study.data;
        let named = Vec::from_iter([&plot.x, &plot.y].into_iter().flatten().map(String::as_str));
        let mut view = View::new(data, &named, wanted, &Vec::from_iter(0..data.rows()))?;
        if plot.x.is_none() && plot.y.is_some() {
            view.dimensions.reverse();
        }
        let target = Dimension::target(data);
        let sides = [&view.dimensions[0], view.dimensions.get(1).unwrap_or(&target)];
        let axes = sides.map(|side| side.axis(margin));
        let placed = placed(sides, &axes);
        let amounts = data.classes().is_empty().then(|| target.axis(0.0));
        let seen = data.with_features(view.columns()?)?;
        Ok(Self { study, view, axes, named, seen, placed, amounts })
    }

    pub fn is_line(&self) -> bool {
        self.view.dimensions.len() == 1
    }

    pub fn grid(&self, pixels: usize) -> Result<Grid> {
        let sides = &self.view.dimensions;
        let across = sides[0].steps(&self.axes[0], pixels);
        let up = sides.get(1).map_or(vec![0.0], |side| side.steps(&self.axes[1], pixels));
        let cells = [
            across.repeat(up.len()),
            up.iter().rev().flat_map(|&y| std::iter::repeat_n(y, across.len())).collect(),
        ];
        let columns = sides.iter().zip(cells).map(|(side, values)| side.column(values));
        let table = Table::new(columns.collect::<Result<_>>()?)?;
        Ok(Grid { table, across, height: up.len(), pixels })
    }

    /// A model, and an empty panel with its spec and its score.
    pub fn fit(&self, spec: &Spec, size: [f64; 2]) -> Result<(Model, Panel)> {
        let Study { data, settings, progress } = self.study;
        let own = settings.for_columns(&self.seen);
        let model = Model::fit(&self.seen, spec, &own, progress)?;
        let choose = |rows: &[usize]| View::new(data, &self.named, 2, rows)?.columns();
        let held_out = if_rows_suffice(match self.view.is_learned {
            true => nabe::score_learned_features(data, &choose, spec, settings, progress),
            false => nabe::score(&self.seen, spec, &own, progress),
        })?;
        let metric = self.study.metric();
        let mut subtitle = held_out.map_or("too few rows to cross-validate".into(), |found| {
            let [score, stderr] =
                [found.score, found.stderr].map(|x| written(metric, x, found.score));
            format!("cross-validated {metric} {score} ± {stderr}")
        });
        if let Some(k) = model.k().filter(|k| spec.name() == "knn" && !states_k(spec, *k)) {
            subtitle = format!("k={k}, {subtitle}");
        }
        let [x, y] = self.axes.clone();
        Ok((model, Panel::new(x, y, size).titled(spec, subtitle)))
    }

    /// The colour of an amount, or of the class at a position.
    pub fn colour(&self, answer: f64) -> Colour {
        match &self.amounts {
            Some(scale) => Colour::amount(scale.share(answer)),
            None => Colour::nth(answer as usize),
        }
    }

    pub fn draw_rows(&self, panel: &mut Panel) {
        let (answers, classes) = (self.study.data.answers(), self.study.data.classes());
        let drawn = &self.placed[..self.placed.len().min(MOST_DRAWN)];
        let marker = |answer: f64| match classes {
            [] => Marker { colour: self.colour(answer), shape: 0 },
            _ => Marker::nth(answer as usize),
        };
        let size = (panel.size[0] / 5.5 / (drawn.len() as f64).sqrt()).clamp(2.3, 5.0);
        panel.points(drawn.iter().map(|&(row, point)| (point, marker(answers[row]))), size);
        if classes.len() < FEWEST_TAGGED || self.is_line() {
            return;
        }
        for (class, name) in classes.iter().enumerate() {
            let own = self.placed.iter().filter(|(row, _)| answers[*row] == class as f64);
            let median = |side: usize| {
                let sorted = view::sorted(&Vec::from_iter(own.clone().map(|row| row.1[side])));
                sorted.get(sorted.len() / 2).copied()
            };
            if let (Some(x), Some(y)) = (median(0), median(1)) {
                panel.tag(name, [x, y], 0.0, Colour::nth(class));
            }
        }
    }

    /// Whitens the places that are far from every row, where any answer is a guess.
    pub fn fade(&self, panel: &mut Panel) {
        let cell = |point: [f64; 2]| {
            let [x, y] = [0, 1].map(|side| self.axes[side].share(point[side]));
            let y = if self.is_line() { 0.0 } else { 1.0 - y };
            [x, y].map(|share| (share * VEIL as f64) as usize)
        };
        let mut filled = Vec::from_iter(self.placed.iter().map(|row| cell(row.1)));
        filled.sort_unstable();
        filled.dedup();
        let reach = VEIL as f64 * (1.5 / (self.placed.len() as f64).sqrt()).clamp(0.1, 0.5);
        let veil = |at: usize| {
            let apart =
                |[x, y]: &[usize; 2]| x.abs_diff(at % VEIL).pow(2) + y.abs_diff(at / VEIL).pow(2);
            let far = filled.iter().map(apart).min().unwrap_or(0) as f64 / (reach * reach);
            WHITE.rgba(0.62 * far / (1.0 + far))
        };
        let cells = if self.is_line() { VEIL } else { VEIL * VEIL };
        panel.image(&Vec::from_iter((0..cells).map(veil)), VEIL);
    }

    pub fn figure(&self, title: &str, panels: Vec<Panel>, reading: &str) -> Figure {
        let data = self.study.data;
        let key = |(at, class): (usize, &String)| (Key::Marker(Marker::nth(at)), class.clone());
        let legend = match &self.amounts {
            Some(scale) => Legend::Scale(scale.clone()),
            None => Legend::Keys(data.classes().iter().enumerate().map(key).collect()),
        };
        let notes = [vec![reading.to_owned()], self.notes()].concat();
        Figure { title: format!("{title} {}", data.target()), legend, panels, notes }
    }

    fn notes(&self) -> Vec<String> {
        let data = self.study.data;
        let shown = |name: &String| self.view.dimensions.iter().any(|side| side.name == *name);
        let is_part = !view::features(data).all(|column| shown(&column.name));
        let axes = if self.is_line() { "this one column" } else { "these two axes" };
        let [drawn, rows] = [self.placed.len().min(MOST_DRAWN), data.rows()].map(text::count);
        let lost = text::count(data.rows() - self.placed.len());
        let notes = [
            (self.view.is_learned, format!("{} Each fold chooses anew.", self.view.origin)),
            (is_part, format!("Each panel's model sees only {axes}.")),
            (
                self.placed.len() > MOST_DRAWN,
                format!("A random {drawn} of the {rows} rows are drawn."),
            ),
            (lost != "0", format!("Rows not drawn, for a missing or far outlying value: {lost}.")),
        ];
        notes.into_iter().filter(|note| note.0).map(|note| note.1).collect()
    }
}

fn states_k(spec: &Spec, k: usize) -> bool {
    spec.to_string().contains(&format!("k={k}"))
}

/// Rows of one category are scattered over its band, so that they do not hide each other.
fn placed(sides: [&Dimension; 2], axes: &[Axis; 2]) -> Vec<(usize, [f64; 2])> {
    let (rows, mut rng) = (sides[0].values.len(), ChaCha8Rng::seed_from_u64(0));
    let place = |row: usize| {
        let point = sides.map(|side| match side.sort {
            Sort::Categories(_) => side.values[row] + rng.random_range(-0.36..0.36),
            _ => side.values[row],
        });
        (0..2)
            .all(|side| (0.0..=1.0).contains(&axes[side].share(point[side])))
            .then_some((row, point))
    };
    view::sample(rows, rows, 0).into_iter().filter_map(place).collect()
}
