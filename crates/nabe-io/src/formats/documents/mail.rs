//! Telling mail from other text, and splitting mailboxes.

use std::io::{self, BufRead, Read};

use crate::limits;

const FAMILIAR: [&str; 10] = [
    "from",
    "to",
    "subject",
    "date",
    "received",
    "return-path",
    "delivered-to",
    "message-id",
    "mime-version",
    "content-type",
];

pub fn header_name(line: &[u8]) -> Option<&[u8]> {
    let name = &line[..line.iter().take(80).position(|&byte| byte == b':')?];
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    (!name.is_empty() && name.iter().all(is_letter)).then_some(name)
}

/// The line, such as `From ann@example.org Thu Aug 22 12:36:23 2002`, that opens a message in a
/// mailbox. Prose that starts with the same word has no time of day.
fn is_separator(line: &[u8]) -> bool {
    let is_time = |word: &[u8]| {
        matches!(word, [b'0'..=b'9', b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9', ..])
    };
    line.starts_with(b"From ") && line.split(|&byte| byte == b' ').skip(4).any(is_time)
}

/// Whether the bytes open with a block of headers. `Subject: …` followed at once by prose is plain
/// text.
pub fn is_mail(bytes: &[u8]) -> bool {
    let mut familiar = 0;
    for (number, line) in bytes.split(|&byte| byte == b'\n').enumerate() {
        match header_name(line) {
            Some(name) => {
                familiar += usize::from(
                    FAMILIAR.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(name)),
                )
            }
            None if number == 0 && line.starts_with(b"From ") => {}
            None if line.trim_ascii().is_empty() => return familiar > 0,
            None if number > 0 && matches!(line[0], b' ' | b'\t') => {}
            None => break,
        }
        if familiar > 1 {
            return true;
        }
    }
    false
}

/// Calls `found` with the first line and the bytes of each message of a mailbox, or with the whole
/// of anything else. mail-parser's splitter would part a message at any `From ` in its body, and
/// has neither line numbers nor a limit.
pub fn each_message(
    mut bytes: impl BufRead,
    mut found: impl FnMut(Option<usize>, Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    let room = |message: &[u8]| match limits::LINE.most().checked_sub(message.len()) {
        Some(room) => Ok(room as u64 + 1),
        None => Err(io::Error::other(limits::LINE)),
    };
    let mut message = Vec::new();
    (&mut bytes).take(room(&message)?).read_until(b'\n', &mut message)?;
    if !is_separator(&message) {
        bytes.take(room(&message)?).read_to_end(&mut message)?;
        room(&message)?;
        return found(None, message);
    }
    let mut first_line = 1;
    for line in 2.. {
        let start = message.len();
        if (&mut bytes).take(room(&message)?).read_until(b'\n', &mut message)? == 0 {
            break;
        }
        let (before, text) = message.split_at(start);
        if is_separator(text) && (before.ends_with(b"\n\n") || before.ends_with(b"\n\r\n")) {
            let next = message.split_off(start);
            found(
                Some(std::mem::replace(&mut first_line, line)),
                std::mem::replace(&mut message, next),
            )?;
        }
    }
    found((first_line > 1).then_some(first_line), message)
}
