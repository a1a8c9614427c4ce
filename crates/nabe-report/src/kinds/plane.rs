//! Models that see only the dimensions of a view, and the panels in which they are drawn.

use nabe::table::Table;
use nabe::{Dataset, Error, Model, Result, Spec};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Context, Plot, if_rows_suffice, oblong, square, written};
use crate::draw::palette::{Colour, Marker, WHITE};
use crate::draw::{Axis, Figure, Key, Legend, Panel, text};
use crate::view::{self, Dimension, Scale, View};

/// More markers than this hide what is under them.
const MAX_DRAWN: usize = 2500;
/// Further rows are drawn as dots, up to this many rows in all, so that the islands around them
/// have a visible cause.
const MAX_DOTTED: usize = 25_000;
/// The pixels along each side of the layer of dots.
const DOT_PIXELS: usize = 400;
/// From this many classes on, each is labelled on the plot.
const MIN_TAGGED: usize = 6;
/// The cells along each side of the layer that fades empty regions.
const FADE_CELLS: usize = 64;

pub struct Plane<'a> {
    pub context: Context<'a>,
    pub view: View,
    pub axes: [Axis; 2],
    named: Vec<&'a str>,
    /// The rows that have a value on every axis, with the view as their features.
    seen: Dataset,
    /// Each row of `seen` that lies within the axes, in a random order.
    placed: Vec<(usize, [f64; 2])>,
    /// The colour scale of a regression target.
    colour_scale: Option<Axis>,
}

/// The points at which models are evaluated, from the top row down.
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
    /// Chooses the axes and places the rows. With one dimension, the target is on the vertical
    /// axis.
    pub fn new(context: Context<'a>, plot: &'a Plot, wanted: usize, margin: f64) -> Result<Self> {
        let data = context.data;
        let named = Vec::from_iter([&plot.x, &plot.y].into_iter().flatten().map(String::as_str));
        let mut view = View::new(data, &named, wanted, &Vec::from_iter(0..data.rows()))?;
        if plot.x.is_none() && plot.y.is_some() {
            view.dimensions.reverse();
        }
        // A model would impute a missing value with the mean, where no marker would explain its
        // effect.
        let is_complete =
            |&row: &usize| view.dimensions.iter().all(|side| !side.values[row].is_nan());
        let complete = Vec::from_iter((0..data.rows()).filter(is_complete));
        if complete.is_empty() {
            return Err(Error::Setting("no row has a value on both axes; name others".into()));
        }
        let seen = data.with_features(view.columns()?)?.select(&complete)?;
        view.dimensions.iter_mut().for_each(|side| *side = side.select(&complete));
        let target = Dimension::target(&seen);
        let sides = [&view.dimensions[0], view.dimensions.get(1).unwrap_or(&target)];
        let axes = sides.map(|side| side.axis(margin));
        let placed = placed(sides, &axes);
        let colour_scale = data.classes().is_empty().then(|| target.axis(0.0));
        Ok(Self { context, view, axes, named, seen, placed, colour_scale })
    }

    pub fn is_line(&self) -> bool {
        self.view.dimensions.len() == 1
    }

    /// The size of each of `count` panels.
    pub fn panel_size(&self, count: usize) -> [f64; 2] {
        if self.is_line() { oblong(count) } else { square(count) }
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

    /// Fits a model, and returns it with an empty panel that shows its spec and its score.
    pub fn fit(&self, spec: &Spec, size: [f64; 2]) -> Result<(Model, Panel)> {
        let Context { data, settings, progress } = self.context;
        let view_settings = settings.for_columns(&self.seen);
        let model = Model::fit(&self.seen, spec, &view_settings, progress)?;
        let choose = |rows: &[usize]| View::new(data, &self.named, 2, rows)?.columns();
        let held_out = if_rows_suffice(match self.view.is_learned {
            true => nabe::score_learned_features(data, &choose, spec, settings, progress),
            false => nabe::score(&self.seen, spec, &view_settings, progress),
        })?;
        let metric = self.context.metric();
        let mut subtitle = held_out.map_or("too few rows to cross-validate".into(), |found| {
            let [score, stderr] =
                [found.score, found.stderr].map(|x| written(metric, x, found.score));
            format!("cross-validated {metric} {score} ± {stderr}")
        });
        let is_unstated = |k: &usize| !spec.to_string().contains(&format!("k={k}"));
        if let Some(k) = model.k().filter(|k| spec.name() == "knn" && is_unstated(k)) {
            subtitle = format!("k={k}, {subtitle}");
        }
        let [x, y] = self.axes.clone();
        Ok((model, Panel::new(x, y, size).titled(spec, subtitle)))
    }

    /// The colour of a regression value or a class index.
    pub fn colour(&self, answer: f64) -> Colour {
        match &self.colour_scale {
            Some(scale) => Colour::amount(scale.position(answer)),
            None => Colour::nth(answer as usize),
        }
    }

    pub fn draw_rows(&self, panel: &mut Panel) {
        let (answers, classes) = (self.seen.targets(), self.seen.classes());
        let drawn = &self.placed[..self.placed.len().min(MAX_DRAWN)];
        let marker = |answer: f64| match classes {
            [] => Marker { colour: self.colour(answer), shape: 0 },
            _ => Marker::nth(answer as usize),
        };
        self.draw_dots(panel);
        let size = (panel.size[0] / 5.5 / (drawn.len() as f64).sqrt()).clamp(2.3, 5.0);
        panel.points(drawn.iter().map(|&(row, point)| (point, marker(answers[row]))), size);
        if classes.len() < MIN_TAGGED || self.is_line() {
            return;
        }
        for (class, name) in classes.iter().enumerate() {
            let of_class = self.placed.iter().filter(|(row, _)| answers[*row] == class as f64);
            let median = |side: usize| {
                let sorted = view::sorted(&Vec::from_iter(of_class.clone().map(|row| row.1[side])));
                sorted.get(sorted.len() / 2).copied()
            };
            if let (Some(x), Some(y)) = (median(0), median(1)) {
                panel.tag(name, [x, y], 0.0, Colour::nth(class));
            }
        }
    }

    /// Draws the rows beyond those that get a marker.
    fn draw_dots(&self, panel: &mut Panel) {
        if self.placed.len() <= MAX_DRAWN {
            return;
        }
        let mut pixels = vec![[0; 4]; DOT_PIXELS * DOT_PIXELS];
        for &(row, point) in self.placed.iter().take(MAX_DOTTED).skip(MAX_DRAWN) {
            let [x, y] = [self.axes[0].position(point[0]), 1.0 - self.axes[1].position(point[1])]
                .map(|position| ((position * DOT_PIXELS as f64) as usize).min(DOT_PIXELS - 1));
            pixels[y * DOT_PIXELS + x] = self.colour(self.seen.targets()[row]).rgba(1.0);
        }
        panel.image(&pixels, DOT_PIXELS);
    }

    /// Fades the regions that are far from every row, where any prediction is an extrapolation.
    pub fn fade(&self, panel: &mut Panel) {
        let cell = |point: [f64; 2]| {
            let [x, y] = [0, 1].map(|side| self.axes[side].position(point[side]));
            let y = if self.is_line() { 0.0 } else { 1.0 - y };
            [x, y].map(|position| (position * FADE_CELLS as f64) as usize)
        };
        let mut filled = Vec::from_iter(self.placed.iter().map(|row| cell(row.1)));
        filled.sort_unstable();
        filled.dedup();
        let reach = FADE_CELLS as f64 * (1.5 / (self.placed.len() as f64).sqrt()).clamp(0.1, 0.5);
        let faded = |at: usize| {
            let apart = |[x, y]: &[usize; 2]| {
                x.abs_diff(at % FADE_CELLS).pow(2) + y.abs_diff(at / FADE_CELLS).pow(2)
            };
            let far = filled.iter().map(apart).min().unwrap_or(0) as f64 / (reach * reach);
            WHITE.rgba(0.62 * far / (1.0 + far))
        };
        let cells = if self.is_line() { FADE_CELLS } else { FADE_CELLS * FADE_CELLS };
        panel.image(&Vec::from_iter((0..cells).map(faded)), FADE_CELLS);
    }

    pub fn figure(&self, title: &str, panels: Vec<Panel>, reading: &str) -> Figure {
        let data = self.context.data;
        let legend = match &self.colour_scale {
            Some(scale) => Legend::Scale(scale.clone()),
            None => Legend::of(data.classes(), |at| Key::Marker(Marker::nth(at)), None),
        };
        let notes = [vec![reading.to_owned()], self.notes()].concat();
        Figure { title: format!("{title} {}", data.target()), legend, panels, notes }
    }

    fn notes(&self) -> Vec<String> {
        let data = self.context.data;
        let shown = |name: &String| self.view.dimensions.iter().any(|side| side.name == *name);
        let is_part = !view::features(data).all(|column| shown(&column.name));
        let axes = if self.is_line() { "this one column" } else { "these two axes" };
        let dots = self.placed.len().min(MAX_DOTTED).saturating_sub(MAX_DRAWN);
        let (missing, outlying) =
            (data.rows() - self.seen.rows(), self.seen.rows() - self.placed.len());
        let [drawn, dots, rows, missing, outlying] =
            [MAX_DRAWN, dots, data.rows(), missing, outlying].map(text::count);
        let notes = [
            (self.view.is_learned, format!("{} Each fold chooses anew.", self.view.origin)),
            (is_part, format!("Each panel's model sees only {axes}.")),
            (
                self.placed.len() > MAX_DRAWN,
                format!(
                    "A random {drawn} of the {rows} rows are drawn as markers, and {dots} more as dots."
                ),
            ),
            (missing != "0", format!("Rows left out, for a missing value: {missing}.")),
            (outlying != "0", format!("Rows not drawn, for a far outlying value: {outlying}.")),
        ];
        notes.into_iter().filter(|note| note.0).map(|note| note.1).collect()
    }
}

/// Jitters the rows of a category within its band, so that they do not hide each other.
fn placed(sides: [&Dimension; 2], axes: &[Axis; 2]) -> Vec<(usize, [f64; 2])> {
    let (rows, mut rng) = (sides[0].values.len(), ChaCha8Rng::seed_from_u64(0));
    let place = |row: usize| {
        let point = sides.map(|side| match side.scale {
            Scale::Categories(_) => side.values[row] + rng.random_range(-0.36..0.36),
            _ => side.values[row],
        });
        (0..2)
            .all(|side| (0.0..=1.0).contains(&axes[side].position(point[side])))
            .then_some((row, point))
    };
    view::sample(rows, rows, 0).into_iter().filter_map(place).collect()
}
