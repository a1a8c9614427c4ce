//! Arrays: NumPy's `.npy` and the IDX files of MNIST. All axes after the first are
//! flattened into one vector for each row.

use std::io::{Cursor, Read};

use nabe::advice::{Advice, OptionName};
use nabe::table::{Cells, Matrix, Table};

use super::Input;
use crate::block::{BLOCK_BYTES, Block, ColumnHeader, Declared, Raw, Source, Strings};
use crate::error::At;
use crate::{Cause, Options, Place, Places, Result, limits};

pub const NPY_MAGIC: &[u8] = b"\x93NUMPY";

/// The type of an element, in NumPy's terms.
#[derive(Clone, Copy)]
struct Element {
    kind: u8,
    size: usize,
    big_endian: bool,
}

/// An array whose header has been read.
pub struct Array {
    element: Element,
    pub shape: Vec<usize>,
    column_major: bool,
    bytes: Box<dyn Read + Send>,
}

pub fn read(bytes: &mut dyn Read, length: usize) -> Result<Vec<u8>, Cause> {
    let mut found = Vec::with_capacity(length.min(BLOCK_BYTES));
    if bytes.take(length as u64).read_to_end(&mut found)? < length {
        return Err(Cause::malformed("array data", "it ends before its header says"));
    }
    Ok(found)
}

fn integer(bytes: &[u8], big_endian: bool) -> u64 {
    let shift = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
    if big_endian { bytes.iter().fold(0, shift) } else { bytes.iter().rev().fold(0, shift) }
}

pub fn idx(mut input: Input, options: &Options) -> Result<Source> {
    let file = input.file.clone();
    let start = read(&mut input, 4).at(&file)?;
    let (kind, size) = match start[2] {
        0x08 => (b'u', 1),
        0x09 => (b'i', 1),
        0x0b => (b'i', 2),
        0x0c => (b'i', 4),
        0x0d => (b'f', 4),
        0x0e => (b'f', 8),
        other => {
            return Err(Cause::malformed("IDX", format!("there is no type {other}"))).at(&file);
        }
    };
    let lengths = read(&mut input, 4 * usize::from(start[3])).at(&file)?;
    let shape = lengths.chunks(4).map(|length| integer(length, true) as usize).collect();
    let element = Element { kind, size, big_endian: true };
    Array { element, shape, column_major: false, bytes: Box::new(input) }.source(&file, options)
}

pub fn npy(input: Input, options: &Options) -> Result<Source> {
    let file = input.file.clone();
    Array::npy(Box::new(input)).at(&file)?.source(&file, options)
}

impl Array {
    pub fn npy(mut bytes: Box<dyn Read + Send>) -> Result<Self, Cause> {
        let invalid = || Cause::malformed("NumPy data", "its header cannot be read");
        let length_bytes = match read(&mut bytes, 8)?.strip_prefix(NPY_MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ => return Err(invalid()),
        };
        let length = integer(&read(&mut bytes, length_bytes)?, false) as usize;
        limits::LINE.check(length)?;
        let header =
            String::from_utf8_lossy(&read(&mut bytes, length)?).replace('"', "'").replace(' ', "");
        let value = |key: &str| {
            header.split_once(&format!("'{key}':")).map(|(_, rest)| rest).ok_or_else(invalid)
        };
        let between = |text: &str, open, close| {
            Some(text.strip_prefix(open)?.split_once(close)?.0.to_owned())
        };
        let element = between(value("descr")?, '\'', '\'').and_then(|descr| Element::parse(&descr));
        let element = element.ok_or(Cause::unsupported(
            "this array holds objects, records, dates or complex numbers",
            "save plain numbers or strings, as with astype(float) or astype(str)",
        ))?;
        let lengths = between(value("shape")?, '(', ')').ok_or_else(invalid)?;
        let shape =
            lengths.split_terminator(',').map(|length| length.trim_end_matches('L').parse());
        let shape = shape.collect::<Result<_, _>>().map_err(|_| invalid())?;
        let column_major = value("fortran_order")?.starts_with("True");
        Ok(Self { element, shape, column_major, bytes })
    }

    /// The number of rows, and of bytes in each. Their product does not overflow.
    fn sizes(&self) -> Result<(usize, usize), Cause> {
        let (&rows, others) = self.shape.split_first().ok_or(Cause::Empty)?;
        let row_bytes = others
            .iter()
            .fold(self.element.size, |product, &length| product.saturating_mul(length));
        limits::INDEX.check(row_bytes / self.element.size)?;
        match rows.checked_mul(row_bytes) {
            Some(0) => Err(Cause::Empty),
            Some(_) => Ok((rows, row_bytes)),
            None => Err(Cause::malformed("array data", "its shape is impossible")),
        }
    }

    pub fn source(mut self, file: &Place, options: &Options) -> Result<Source> {
        let (rows, row_bytes) = self.sizes().at(file)?;
        let (element, width) = (self.element, row_bytes / self.element.size);
        let wanted =
            options.sole(nabe::table::Kind::Vector).map_or(Table::ARRAY, |column| &column.name);
        let labels = width == 1 && options.holds_labels;
        if element.declared() != Declared::Number && !labels {
            let fix = Advice::new("give an array of numbers, and its labels with ")
                .name(OptionName::Labels);
            return Err(Cause::refused("this array holds no numbers", fix)).at(file);
        }
        if self.column_major {
            limits::check_memory(rows * row_bytes).at(file)?;
            self.bytes = Box::new(Cursor::new(self.transposed(rows * row_bytes).at(file)?));
        }
        let (step, place) = ((BLOCK_BYTES / row_bytes).max(1), file.clone());
        let chunks = (0..rows).step_by(step).map(move |start| {
            let count = step.min(rows - start);
            let bytes = read(&mut self.bytes, count * row_bytes).at(&place)?;
            Ok((Places::run(place.row(start + 1), count), bytes))
        });
        let block = move |(places, bytes): (Places, Vec<u8>)| {
            let column = match labels {
                true => Raw::Strings(element.strings(&bytes)),
                false => {
                    Raw::Ready(Cells::Vectors(element.matrix(&bytes, width).at(&places.get(0))?))
                }
            };
            Ok(Block::new(vec![column], places))
        };
        let head =
            ColumnHeader::new(wanted, if labels { element.declared() } else { Declared::Vector });
        Ok(Source { target: labels.then_some(0), ..Source::new(vec![head], chunks, block) })
    }

    /// The type of the elements, and each of them as a label.
    pub fn labels(mut self) -> Result<(Declared, Vec<String>), Cause> {
        let (rows, row_bytes) = self.sizes()?;
        let strings = self.element.strings(&read(&mut self.bytes, rows * row_bytes)?);
        Ok((self.element.declared(), strings.iter().map(str::to_owned).collect()))
    }

    /// The elements of a column-major array, with the last axis varying fastest.
    fn transposed(&mut self, length: usize) -> Result<Vec<u8>, Cause> {
        let (stored, size) = (read(&mut self.bytes, length)?, self.element.size);
        let stored_position = |position: usize| {
            let step = |(rest, stored): (usize, usize), &length: &usize| {
                (rest / length, stored * length + rest % length)
            };
            self.shape.iter().rev().fold((position, 0), step).1
        };
        Ok((0..length / size)
            .flat_map(|position| &stored[stored_position(position) * size..][..size])
            .copied()
            .collect())
    }
}

impl Element {
    /// Parses a description such as `<f8`.
    fn parse(descr: &str) -> Option<Self> {
        let (&order, &kind, count) =
            (descr.as_bytes().first()?, descr.as_bytes().get(1)?, descr.get(2..)?);
        let size = match (kind, count.parse().ok()?) {
            (b'f', size @ (2 | 4 | 8))
            | (b'i' | b'u', size @ (1 | 2 | 4 | 8))
            | (b'b', size @ 1) => size,
            (b'S', size @ 1..=0xffff) => size,
            (b'U', letters @ 1..=0xffff) => 4 * letters,
            _ => return None,
        };
        Some(Self { kind, size, big_endian: order == b'>' })
    }

    fn declared(self) -> Declared {
        if matches!(self.kind, b'S' | b'U') { Declared::Strings } else { Declared::Number }
    }

    #[inline]
    fn number(self, bytes: &[u8]) -> f64 {
        let bits = integer(bytes, self.big_endian);
        match (self.kind, bytes.len()) {
            (b'f', 2) => half::f16::from_bits(bits as u16).into(),
            (b'f', 4) => f32::from_bits(bits as u32).into(),
            (b'f', _) => f64::from_bits(bits),
            (b'i', size) => signed(bits, size) as f64,
            _ => bits as f64,
        }
    }

    /// Converts the bytes to a matrix, in single precision where that loses nothing.
    fn matrix(self, bytes: &[u8], width: usize) -> nabe::Result<Matrix> {
        fn singles<const SIZE: usize>(element: Element, bytes: &[u8]) -> Vec<f32> {
            bytes.as_chunks::<SIZE>().0.iter().map(|bytes| element.number(bytes) as f32).collect()
        }
        let rows = bytes.len() / self.size / width;
        match (self.kind, self.size) {
            (_, 1) => Matrix::from_f32(singles::<1>(self, bytes), rows, width),
            (_, 2) => Matrix::from_f32(singles::<2>(self, bytes), rows, width),
            (b'f', 4) => Matrix::from_f32(singles::<4>(self, bytes), rows, width),
            _ => Matrix::from_f64(
                Vec::from_iter(bytes.chunks(self.size).map(|bytes| self.number(bytes))),
                rows,
                width,
            ),
        }
    }

    fn strings(self, bytes: &[u8]) -> Strings {
        let letter = |bytes: &[u8]| {
            char::from_u32(integer(bytes, self.big_endian) as u32)
                .unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        let written = |bytes: &[u8]| match self.kind {
            b'S' => String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned(),
            b'U' => bytes.chunks(4).map(letter).take_while(|&letter| letter != '\0').collect(),
            b'i' => signed(integer(bytes, self.big_endian), self.size).to_string(),
            b'f' => Some(self.number(bytes))
                .filter(|value| !value.is_nan())
                .map_or(String::new(), |value| format!("{value:?}")),
            _ => integer(bytes, self.big_endian).to_string(),
        };
        bytes.chunks(self.size).map(written).collect()
    }
}

fn signed(bits: u64, size: usize) -> i64 {
    let spare = 64 - 8 * size;
    (bits << spare) as i64 >> spare
}
