//! Splitting text into terms: lower-cased Unicode words, and optionally pairs, shapes and fragments.

use unicode_segmentation::UnicodeSegmentation;

/// Only this many words of a text give fragments. They help short texts, and would multiply the
/// cost of long ones by ten.
const FRAGMENT_WORDS: usize = 48;
/// The lengths of the character n-grams, where a word's ends count as letters. Lengths of 2 to 5
/// score the same at twice the cost.
const RUNS: [usize; 2] = [3, 4];
/// Words up to this far apart are nearby, and are known by this many first letters.
const REACH: usize = 4;
const STEM: usize = 5;
/// A longer word is an address or a code, whose parts say nothing.
const MAX_WORD_BYTES: usize = 48;

/// The terms that a text gives besides its words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenizerOptions {
    pub pairs: bool,
    pub shapes: bool,
    /// Runs of letters, and nearby words.
    pub fragments: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermKind {
    /// A column of a sparse matrix.
    SparseInput,
    Word,
    /// Two words with a space between.
    Pair,
    /// A token's shape, such as `<5 digits>`, `<money>` or `<link>`.
    Shape,
    /// A character n-gram of a word, after `<#`.
    Letters,
    /// The starts of two nearby words in either order, after `<+`.
    Nearby,
}

impl TermKind {
    /// Returns the kind of a term. No word holds a space or starts with `<`, so a term's spelling
    /// tells its kind.
    pub(super) fn of(term: &str) -> Self {
        match term.as_bytes() {
            [b'<', b'#', ..] => Self::Letters,
            [b'<', b'+', ..] => Self::Nearby,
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
            TermKind::Letters | TermKind::Nearby => self.fragments,
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            pairs: self.pairs || other.pairs,
            shapes: self.shapes || other.shapes,
            fragments: self.fragments || other.fragments,
        }
    }

    pub(super) fn split(self, text: &str, mut emit: impl FnMut(&str)) {
        let lower = text.to_lowercase();
        let (mut previous, mut pair, mut stems) = (None, String::new(), Vec::new());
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
                if self.fragments && stems.len() < FRAGMENT_WORDS && word.len() <= MAX_WORD_BYTES {
                    fragments(word, &mut stems, &mut pair, &mut emit);
                }
            });
            if self.shapes {
                shapes(run, &mut emit);
            }
        }
    }
}

/// Emits a word's character n-grams and its pairs with nearby words. `stems` has the starts of the
/// words so far, and `term` is a scratch buffer.
fn fragments<'a>(
    word: &'a str,
    stems: &mut Vec<&'a str>,
    term: &mut String,
    emit: &mut impl FnMut(&str),
) {
    let letters = Vec::from_iter([' '].into_iter().chain(word.chars()).chain([' ']));
    for run in RUNS.into_iter().flat_map(|length| letters.windows(length)) {
        term.replace_range(.., "<#");
        term.extend(run);
        emit(term);
    }
    let stem = &word[..word.char_indices().nth(STEM).map_or(word.len(), |it| it.0)];
    for &other in stems.iter().rev().take(REACH) {
        term.clear();
        term.extend(["<+", stem.min(other), " ", stem.max(other)]);
        emit(term);
    }
    stems.push(stem);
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
        TokenizerOptions { pairs, shapes, fragments: false }
            .split(text, |term| found.push(term.to_owned()));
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
    fn fragments_are_runs_of_letters_and_nearby_words() {
        let (mut found, options) =
            (Vec::new(), TokenizerOptions { fragments: true, ..Default::default() });
        options.split("Zoë transferred", |term| found.push((TermKind::of(term), term.to_owned())));
        let of = |kind| Vec::from_iter(found.iter().filter(|it| it.0 == kind).map(|it| &it.1[2..]));
        assert_eq!(of(TermKind::Letters)[..5], [" zo", "zoë", "oë ", " zoë", "zoë "]);
        assert_eq!(of(TermKind::Nearby), ["trans zoë"]);
    }

    #[test]
    fn pairs_and_shapes_come_beside_the_words() {
        assert_eq!(terms("win £500", true, true), "win|500|win 500|<3 digits>|<money>");
        assert_eq!(terms("www.x", false, true), "www.x|<link>");
    }
}
