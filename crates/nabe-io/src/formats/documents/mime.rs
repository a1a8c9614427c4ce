//! The words of a mail, however odd or broken its MIME structure.

use std::borrow::Cow;
use std::sync::LazyLock;

use mail_parser::decoders::html::html_to_text;
use mail_parser::{HeaderName, Message, MessageParser, MessagePart, MimeHeaders, PartType};

use super::mail::header_name;

/// The greatest depth at which a body is looked for in forwarded mail.
const MOST_NESTED: usize = 8;

static PARSER: LazyLock<MessageParser> = LazyLock::new(|| {
    let parser = MessageParser::new().with_mime_headers().default_header_ignore();
    parser.header_text(HeaderName::Subject).header_address(HeaderName::From)
});

/// The subject, sender and body. The other headers would give the label away, since they tell where
/// and when it was delivered, and what a filter made of it.
pub fn words(bytes: &[u8]) -> String {
    let Some(message) = PARSER.parse(bytes) else {
        return String::from_utf8_lossy(bytes).into_owned();
    };
    let sender = message.from().and_then(|from| from.first());
    let heads = [
        message.subject(),
        sender.and_then(|from| from.name()),
        sender.and_then(|from| from.address()),
    ];
    let mut body = body(&message, MOST_NESTED);
    if body.trim().is_empty() {
        body = unparsed_body(&message, bytes);
    }
    heads.into_iter().flatten().collect::<Vec<_>>().join("\n") + &body
}

fn has_type(part: &MessagePart, kind: &str, subtype: Option<&str>) -> bool {
    part.content_type().is_some_and(|found| {
        found.ctype().eq_ignore_ascii_case(kind)
            && (subtype.is_none() || found.subtype() == subtype)
    })
}

/// The parts that a mail program would show, each after a line break. If they are blank, it is any
/// text that the mail has.
fn body(message: &Message, depth: usize) -> String {
    let joined = |wanted: &dyn Fn(u32, &MessagePart) -> bool| {
        let parts = (0..).zip(&message.parts).filter(|(at, part)| wanted(*at, part));
        parts.fold(String::new(), |all, (_, part)| all + "\n" + &text(message, part, depth))
    };
    // The parser lists a damaged or enriched text among the attachments.
    let alternatives =
        message.parts.iter().any(|part| has_type(part, "multipart", Some("alternative")));
    let is_misfiled = |part: &MessagePart| {
        let damaged = part.is_encoding_problem
            && (part.content_type().is_none() || has_type(part, "text", None));
        let attached = part.content_disposition().is_some_and(|found| found.is_attachment());
        !alternatives && !attached && (damaged || has_type(part, "text", Some("enriched")))
    };
    let shown = joined(&|at, part| message.text_body.contains(&at) || is_misfiled(part));
    if shown.trim().is_empty() { joined(&|_, _| true) } else { shown }
}

fn text<'a>(message: &Message, part: &'a MessagePart, depth: usize) -> Cow<'a, str> {
    let is_text = part.content_type().is_none()
        || ["text", "multipart", "message"].iter().any(|kind| has_type(part, kind, None));
    match &part.body {
        PartType::Text(_) if part.is_encoding_problem && !is_text => "".into(),
        PartType::Text(text) if part.is_encoding_problem => {
            recovered(message, part).map_or(Cow::Borrowed(text), Cow::Owned)
        }
        PartType::Message(inner) if depth > 0 => body(inner, depth - 1).into(),
        _ => decoded(part),
    }
}

fn decoded<'a>(part: &'a MessagePart) -> Cow<'a, str> {
    match &part.body {
        PartType::Text(text) => Cow::Borrowed(text),
        // Without the spaces, the words on either side of a tag would run together.
        PartType::Html(html) => html_to_text(&html.replace('<', " <")).into(),
        _ => "".into(),
    }
}

/// Parses a damaged part again as a mail of its own, which needs no closing boundary. Text that a
/// mailing list has added after base64 is set apart first.
fn recovered(message: &Message, part: &MessagePart) -> Option<String> {
    let raw = message.raw_message.get(part.offset_header as usize..part.offset_end as usize)?;
    let mut end = raw.len();
    if part.content_transfer_encoding().is_some_and(|name| name.eq_ignore_ascii_case("base64")) {
        let start = part.offset_body.checked_sub(part.offset_header)? as usize;
        let is_base64 = |line: &&[u8]| {
            line.trim_ascii()
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte))
        };
        let lines = raw.get(start..)?.split_inclusive(|&byte| byte == b'\n');
        end = start + lines.take_while(is_base64).map(<[u8]>::len).sum::<usize>();
    }
    let (encoded, footer) = raw.split_at(end);
    let alone = PARSER.parse(encoded)?;
    Some(format!("{}\n{}", decoded(alone.parts.first()?), String::from_utf8_lossy(footer)))
}

/// Text that is in no part: under a multipart header with no usable boundary, or with no blank line
/// between it and the headers. A mail that is only a picture or a file has none.
fn unparsed_body(message: &Message, bytes: &[u8]) -> String {
    let is_file = |part: &MessagePart| {
        part.content_type().is_some()
            && !has_type(part, "text", None)
            && !has_type(part, "multipart", None)
    };
    let parts = message.parts.len();
    if message.parts.iter().any(is_file) || parts == 1 && message.parts[0].is_text_html() {
        return String::new();
    }
    let is_header =
        |line: &&[u8]| header_name(line).is_some() || matches!(line, [b' ' | b'\t', ..]);
    let lines = bytes.split_inclusive(|&byte| byte == b'\n').skip(1).skip_while(is_header);
    let mut body = "\n".to_owned();
    body.extend(
        lines
            .take_while(|line| parts <= 1 || !line.starts_with(b"--"))
            .map(String::from_utf8_lossy),
    );
    body
}
