//! Splitting text into terms: lower-cased Unicode words, and optionally pairs and shapes.

use unicode_segmentation::UnicodeSegmentation;

/// Which terms a text gives besides its words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenizerOptions {
    pub pairs: bool,
    pub shapes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermKind {
    /// A column of a sparse matrix.
    SparseInput,
    Word,
    /// Two words with a space between.
    Pair,
    /// Such as `<5 digits>`, `<money>` or `<link>`.
    Shape,
}

impl TermKind {
    /// No word holds a space or starts with `<`, so a term's spelling tells its kind.
    pub(super) fn of(term: &str) -> Self {
        match term.as_bytes() {
            [b'<', ..] => Self::Shape,
            bytes if bytes.contains(&b' ') => Self::Pair,
            _ => Self::Word,
        }
    }
}

impl TokenizerOptions {
    pub fn includes(self, kind: TermKind) -> bool {
        match kind {
            TermKind::SparseInput | TermKind::Word => true,
            TermKind::Pair => self.pairs,
            TermKind::Shape => self.shapes,
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self { pairs: self.pairs || other.pairs, shapes: self.shapes || other.shapes }
    }

    pub(super) fn split(self, text: &str, mut emit: impl FnMut(&str)) {
        let lower = text.to_lowercase();
        let (mut previous, mut pair) = (None, String::new());
        for run in lower.split_ascii_whitespace() {
            words(run, |word| {
                emit(word);
                if self.pairs
                    && let Some(previous) = previous.replace(word)
                {
                    pair.clear();
                    pair.extend([previous, " ", word]);
                    emit(&pair);
                }
            });
            if self.shapes {
                shapes(run, &mut emit);
            }
        }
    }
}

fn words<'a>(run: &'a str, mut emit: impl FnMut(&'a str)) {
    // Most runs are one plain word, perhaps between punctuation, and need no Unicode tables.
    let is_mark = |byte: &u8| byte.is_ascii_punctuation() && *byte != b'_';
    let start = run.bytes().take_while(is_mark).count();
    let end = run.len() - run[start..].bytes().rev().take_while(is_mark).count();
    match &run.as_bytes()[start..end] {
        [] => {}
        bytes if bytes.iter().all(u8::is_ascii_alphanumeric) => emit(&run[start..end]),
        // Unicode segmentation splits the other unspaced scripts into characters, but keeps
        // katakana together.
        _ => run.unicode_words().for_each(|word| match word.starts_with(is_katakana) {
            true => word.graphemes(true).for_each(&mut emit),
            false => emit(word),
        }),
    }
}

fn is_katakana(letter: char) -> bool {
    matches!(letter, '\u{30a0}'..='\u{30ff}' | '\u{ff66}'..='\u{ff9f}')
}

fn shapes(run: &str, emit: &mut impl FnMut(&str)) {
    // Numbers longer than a telephone number all have one shape.
    const LONGEST: usize = 12;
    if run.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return;
    }
    for digits in run.split(|c: char| !c.is_numeric()).filter(|digits| !digits.is_empty()) {
        emit(&format!("<{} digits>", digits.chars().count().min(LONGEST)));
    }
    if run.contains(|c| matches!(c, '$' | '¢'..='¥' | '₠'..='₿')) {
        emit("<money>");
    }
    if run.contains("://") || run.contains("www.") {
        emit("<link>");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str, pairs: bool, shapes: bool) -> String {
        let mut found = Vec::new();
        TokenizerOptions { pairs, shapes }.split(text, |term| found.push(term.to_owned()));
        found.join("|")
    }

    #[test]
    fn words_are_lower_case_and_unspaced_scripts_part_into_characters() {
        assert_eq!(
            terms("Don't GO - Zoë! 现金 メール", false, false),
            "don't|go|zoë|现|金|メ|ー|ル"
        );
    }

    proptest::proptest! {
        #[test]
        fn the_short_cut_finds_the_words_that_unicode_does(text in "[a1é_.,:' (\"-]{0,12}") {
            assert_eq!(terms(&text, false, false), Vec::from_iter(text.unicode_words()).join("|"));
        }
    }

    #[test]
    fn pairs_and_shapes_come_beside_the_words() {
        assert_eq!(terms("win £500", true, true), "win|500|win 500|<3 digits>|<money>");
        assert_eq!(terms("www.x", false, true), "www.x|<link>");
    }
}
