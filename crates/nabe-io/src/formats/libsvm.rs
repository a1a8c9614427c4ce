//! LIBSVM and SVMlight: `label index:value index:value …`.
//!
//! An index is used as it stands. Shifting files that count from 1 would take a guess, and a
//! second file that happened not to use index 0 would be shifted wrongly.

use nabe::table::{Cells, Kind, SparseMatrix, Table};
use nabe::{Code, Warning};

use super::text::{Chunk, Text};
use crate::block::{Block, ColumnHeader, Declared, Grid, Raw, Source};
use crate::error::{At, excerpt};
use crate::{Cause, Options, Place, Result, limits};

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split('#')
        .next()
        .unwrap_or("")
        .split_ascii_whitespace()
        .filter(|word| !word.starts_with("qid:"))
}

fn entry(word: &str) -> Option<(usize, f64)> {
    let (index, value) = word.split_once(':')?;
    Some((index.parse().ok()?, fast_float2::parse(value).ok()?))
}

pub fn is_libsvm(head: &str) -> bool {
    let is_label = |word: &str| word.split(',').all(|label| label.parse::<f64>().is_ok());
    let fits = |line: &str| {
        words(line)
            .enumerate()
            .take(50)
            .all(|(at, word)| entry(word).is_some() || at == 0 && is_label(word))
    };
    let mut lines = head.lines().filter(|line| words(line).next().is_some()).take(20);
    lines.clone().take(1).all(fits) && lines.any(|line| fits(line) && words(line).nth(1).is_some())
}

pub fn open(text: Text, options: &Options) -> Source {
    let heads = vec![
        ColumnHeader::new(Table::ARRAY, Declared::Sparse),
        ColumnHeader::new(options.target_or("y"), Declared::Number),
    ];
    // A model keeps a narrow sparse column as a vector.
    let column = options.sole(Kind::Sparse).or(options.sole(Kind::Vector));
    let (file, width) = (text.file.clone(), column.map(|column| column.width));
    let source = Source::new(heads, text.lines(), move |chunk| block(chunk, &file, width));
    Source { must_read_whole: width.is_none(), ..source }
}

fn block(chunk: Chunk, file: &Place, width: Option<usize>) -> Result<Block> {
    let (mut block, mut labels) = (Block::default(), Grid::default());
    let (mut starts, mut entries) = (vec![0], (Vec::new(), Vec::new()));
    chunk.each_line(file, |line, text| {
        let mut words = words(text).peekable();
        if words.peek().is_none() {
            return Ok(());
        }
        let label = words.next_if(|word| !word.contains(':')).unwrap_or("");
        if label.contains(',') {
            let found = format!("this row has several labels ({})", excerpt(label));
            return Err(Cause::unsupported(
                found,
                "keep one label for each row, in a file of one label",
            ));
        }
        let mut least = 0;
        for word in words {
            let invalid = |why| Cause::malformed("LIBSVM", format!("{:?} {why}", excerpt(word)));
            let (index, value) = entry(word).ok_or_else(|| invalid("is not index:value"))?;
            limits::INDEX.check(index)?;
            if index < std::mem::replace(&mut least, index + 1) {
                return Err(invalid("breaks the ascending order of indices"));
            }
            if width.is_none_or(|width| index < width) {
                entries.extend([(index as u32, value)]);
            } else if block.notes.is_empty() {
                let message = "skipped indices above any in the training data";
                block.notes.push(Warning::new(Code::Unseen, message));
            }
        }
        labels.push(label);
        starts.push(entries.0.len());
        block.places.push_line(file, line);
        Ok(())
    })?;
    let (columns, values) = entries;
    let width = width.unwrap_or_else(|| columns.iter().max().map_or(0, |&last| last as usize + 1));
    let matrix = SparseMatrix::new(width, starts, columns, values).at(file)?;
    block.columns.push(Raw::Ready(Cells::Sparse(matrix)));
    block.columns.extend(labels.into_columns(1));
    Ok(block)
}
