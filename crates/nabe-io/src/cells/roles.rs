//! Which columns are read, under which names, and in which role.

use foldhash::{HashMap, HashSet};
use nabe::table::{Kind, loose_key};
use nabe::{Code, Warning};
use rayon::prelude::*;

use super::guess::{ColumnRequest, ColumnSample, FileEvidence};
use super::missing::is_mostly_missing;
use super::number::majority;
use super::plan::Plan;
use crate::block::{Block, ColumnHeader, Declared, Source};
use crate::error::At;
use crate::{Cause, Options, Place, Result};

/// The plans for one source.
#[derive(Clone, Default)]
pub struct Plans {
    /// The plans of the table's columns, followed by those of the copies.
    pub columns: Vec<Plan>,
    pub copies: usize,
    pub target: Option<String>,
    /// The column that is the target when none is named.
    pub default_target: Option<String>,
}

impl Plans {
    /// Plans every column from the source's first blocks.
    pub fn new(
        source: &mut Source,
        blocks: &[Block],
        options: &Options,
        file: &Place,
    ) -> Result<Self> {
        adopt_names(&mut source.heads, options);
        let heads = &source.heads;
        let names = Vec::from_iter(heads.iter().map(|head| head.name.as_str()));
        let position = |name: &String| {
            let found = names.iter().position(|known| known == name);
            found.ok_or_else(|| Cause::unknown_column(name, &names)).at(file)
        };
        options.required().try_for_each(|name| position(name).map(drop))?;
        let default_target = source.target.and_then(|last| {
            let roles = [&options.as_typed, &options.reserved, &options.ignored];
            let is_free = |&position: &usize| {
                let ColumnHeader { name, declared } = &heads[position];
                let stray = *declared == Declared::Unnamed && is_mostly_missing(blocks, position);
                !stray && roles.iter().all(|names| !names.contains(name))
            };
            (0..=last).rfind(is_free)
        });
        let target = match (&options.target, &options.expected) {
            _ if options.no_target => None,
            (Some(name), None) => Some(position(name)?),
            (Some(name), Some(_)) => position(name).ok(),
            (None, None) => default_target,
            (None, Some(_)) => None,
        };

        let sample =
            |(position, wanted)| ColumnSample::new(heads, position, wanted, blocks, options);
        let samples: Vec<_> =
            requests(heads, target, options).into_par_iter().map(sample).collect();
        let mut samples = samples.into_iter().collect::<Result<Vec<_>>>()?;
        samples.retain(|sample| !sample.is_left_out(&mut source.notes));
        let (point, comma) = samples
            .iter()
            .filter(|sample| source.decimal.is_none() || !sample.wanted.ignored)
            .map(ColumnSample::votes)
            .fold((0, 0), |sum, votes| (sum.0 + votes.0, sum.1 + votes.1));
        let evidence = FileEvidence {
            voted: majority(point, comma),
            layout: source.decimal,
            point_is_ambiguous: source.point_is_ambiguous,
            na_is_gap: samples.iter().any(ColumnSample::may_hold_na)
                && samples.par_iter().any(ColumnSample::shows_na_as_gap),
        };
        let settled: Vec<_> = samples.into_par_iter().map(|it| it.into_plan(evidence)).collect();
        let (mut columns, notes): (Vec<_>, Vec<_>) = settled.into_iter().collect::<Result<_>>()?;
        let copied: Vec<usize> = options.copied.iter().map(position).collect::<Result<_>>()?;
        let copy =
            |&at: &usize| Plan { name: heads[at].name.clone(), position: at, ..Plan::default() };
        columns.extend(copied.iter().map(copy));
        let [target, default_target] =
            [target, default_target].map(|position| Some(heads[position?].name.clone()));
        source.notes.extend(notes.into_iter().flatten());
        Ok(Self { columns, copies: copied.len(), target, default_target })
    }
}

/// Adds, as wholly missing, each of a model's nearly empty columns that the source lacks.
pub fn supply_absent(source: &mut Source, options: &Options) {
    let expected = options.expected.iter().flatten();
    let (optional, needed): (Vec<_>, Vec<_>) =
        expected.partition(|column| column.notation.mostly_missing);
    if optional.is_empty() || needed.is_empty() {
        return;
    }
    adopt_names(&mut source.heads, options);
    let present: HashSet<String> = source.heads.iter().map(|head| head.name.clone()).collect();
    for name in optional.iter().map(|column| &column.name).filter(|name| !present.contains(*name)) {
        source.add_constant(ColumnHeader::new(name, Declared::Nothing), String::new());
        let message =
            format!("column {name:?}, nearly empty in training, is absent and taken as missing");
        source.notes.push(Warning::about(name, Code::Absent, message));
    }
}

/// The columns to read, and what is asked of each.
fn requests<'a>(
    heads: &[ColumnHeader],
    target: Option<usize>,
    options: &'a Options,
) -> Vec<(usize, ColumnRequest<'a>)> {
    let expected: HashMap<&str, _> =
        options.expected.iter().flatten().map(|column| (column.name.as_str(), column)).collect();
    // If one is absent, the model needs to see the others: to suggest a spelling, or to take them
    // by position for an array.
    let complete = heads.iter().filter(|head| expected.contains_key(head.name.as_str())).count()
        == expected.len();
    let spare = options.expected.is_some()
        && options.sole(Kind::Vector).or(options.sole(Kind::Sparse)).is_none();
    let want = |(position, head): (usize, &ColumnHeader)| {
        let stated = options.types.iter().rfind(|(name, _)| *name == head.name);
        let expected = expected.get(head.name.as_str()).copied();
        let of_target = options
            .target_notation
            .as_ref()
            .filter(|_| target == Some(position) && options.classes.is_empty());
        let mut wanted = ColumnRequest {
            expected,
            trained: expected.map(|column| &column.notation).or(of_target),
            stated: stated.map(|&(_, kind)| kind),
            target: target == Some(position),
            as_typed: options.all_as_typed || options.as_typed.contains(&head.name),
            group: options.group.as_ref() == Some(&head.name),
            reserved: options.reserved.contains(&head.name),
            ignored: options.ignored.contains(&head.name),
        };
        let asked = wanted.is_named();
        wanted.ignored |= spare && !asked;
        let is_only_copied = options.keeps_original
            && !wanted.ignored
            && matches!(head.declared, Declared::Unusable(_));
        let by_default = (options.expected.is_none() || !complete)
            && head.declared != Declared::Hidden
            && !is_only_copied;
        (by_default || asked).then_some((position, wanted))
    };
    heads.iter().enumerate().filter_map(want).collect()
}

/// Gives the caller's names to the columns that have the same [`name_key`].
pub fn adopt_names(heads: &mut [ColumnHeader], options: &Options) {
    let present: HashSet<&String> = heads.iter().map(|head| &head.name).collect();
    let absent = options.names().filter(|name| !present.contains(name));
    let mut absent: HashMap<String, &String> = absent.map(|name| (name_key(name), name)).collect();
    if absent.is_empty() {
        return;
    }
    let asked: HashSet<&String> = options.names().collect();
    for head in heads.iter_mut().filter(|head| !asked.contains(&head.name)) {
        if let Some(name) = absent.remove(&name_key(&head.name)) {
            head.name.clone_from(name);
        }
    }
}

/// Whether a name is one of `c1`, `c2`, …
pub fn is_positional(name: &str) -> bool {
    name.strip_prefix('c').is_some_and(|number| number.parse::<usize>().is_ok())
}

/// Returns a key that is equal for names that differ only in case or spacing, where an underscore
/// is a space.
pub fn name_key(name: &str) -> String {
    loose_key(&name.replace('_', " "))
}
