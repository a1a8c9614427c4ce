//! Specs as text, and what a key means when a file leaves it out.
//!
//! A new model may get other defaults than these. A saved one never does.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::format::convert::{Opened, Sections, Stored};
use crate::spec::{self, Family};

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Spec(String);

const TOKENS: &str = "ngrams=1,shapes=false";
const KNN: &str = "scale=standard,relevance=equal,recall=1,median=false";
const BAYES: &str = "alpha=1,gaps=false,declared=false,text=multinomial,presence=false,\
                     fractions=false,norm=false";
const DISCRIMINANT: &str = "floor=1e-9,categories=independent,spherical=0,identity=0,\
                            ledoit-wolf=false";

/// Every key of this spec's model that has a fixed default. The rest are tuned, and so are stated
/// in what a model learned, except that no `distance` is Euclidean and no `smoothing` is none.
fn defaults(spec: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_minkowski = value(spec, "distance") == Some("minkowski");
    let is_cosine = value(spec, "distance") == Some("cosine");
    let states_components = value(spec, "components").is_some_and(|count| count != "auto");
    let lists: &[&str] = match spec.split(':').next().unwrap_or_default().trim() {
        "knn" if is_minkowski => &[TOKENS, KNN, "p=2"],
        "knn" if is_cosine => &[TOKENS, KNN, "centred=true"],
        "knn" => &[TOKENS, KNN],
        "naive-bayes" => &[TOKENS, BAYES, "floor=1e-9,numeric=gaussian"],
        "aode" => &[TOKENS, BAYES, "floor=1e-9,backoff=0"],
        "lda" => &[TOKENS, BAYES, DISCRIMINANT, "solver=cholesky,tol=1e-4"],
        "qda" => &[TOKENS, BAYES, DISCRIMINANT],
        "gmm" if states_components => {
            &[TOKENS, BAYES, "floor=1e-6,covariance=full,rounds=100,tolerance=1e-3"]
        }
        "gmm" => &[TOKENS, BAYES, "floor=1e-3,covariance=full,rounds=100,tolerance=1e-3"],
        "knn-density" => &[TOKENS, BAYES, "floor=1e-9,recall=1"],
        "additive" => &["link=identity"],
        "kriging" => &["trend=additive"],
        _ => &[],
    };
    lists.iter().flat_map(|list| settings(list))
}

fn settings(list: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = list.split(',').filter_map(|setting| setting.split_once('='));
    pairs.map(|(key, value)| (key.trim(), value.trim()))
}

fn value<'a>(spec: &'a str, key: &str) -> Option<&'a str> {
    settings(spec.split_once(':')?.1).find(|setting| setting.0 == key).map(|setting| setting.1)
}

fn with_setting(spec: String, key: &str, value: &str) -> String {
    format!("{spec}{}{key}={value}", if spec.contains(':') { ',' } else { ':' })
}

/// Adds to `text` each setting of `family` that it leaves out, unless a file reads it back alike.
fn write(text: &str, family: Family) -> Spec {
    let all = format!("{family:#}");
    let mut written = text.to_owned();
    for (key, default) in defaults(text).filter(|(key, _)| value(text, key).is_none()) {
        let is_default =
            |it: &str| it == default || it.parse() == Ok(default.parse().unwrap_or(f64::NAN));
        if let Some(actual) = value(&all, key).filter(|actual| !is_default(actual)) {
            written = with_setting(written, key, actual);
        }
    }
    Spec(written)
}

fn read(text: &str) -> Result<Family> {
    let absent = defaults(text).filter(|(key, _)| value(text, key).is_none());
    absent.fold(text.to_owned(), |text, (key, value)| with_setting(text, key, value)).parse()
}

impl Stored<Family> for Spec {
    fn store(live: &Family, _: &mut Sections) -> Self {
        write(&live.to_string(), *live)
    }

    fn load(self, _: &Opened) -> Result<Family> {
        read(&self.0)
    }
}

impl Stored<spec::Spec> for Spec {
    fn store(live: &spec::Spec, _: &mut Sections) -> Self {
        write(&live.text, live.family)
    }

    fn load(self, _: &Opened) -> Result<spec::Spec> {
        let family = read(&self.0)?;
        // The text is kept as it was typed, for as long as that still means the same.
        let mut forms = self.0.match_indices([',', ':']).map(|(at, _)| &self.0[..at]);
        let is_whole = |text: &&str| text.parse().is_ok_and(|it: Family| it == family);
        let typed = forms.rfind(|text| is_whole(text) && write(text, family).0 == self.0);
        Ok(spec::Spec { text: typed.unwrap_or(&self.0).to_owned(), family })
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::spec::{Distance, FamilyKind};

    #[test]
    fn every_key_with_a_default_is_written_down() {
        for &name in FamilyKind::VARIANTS.iter().flat_map(|kind| kind.names()) {
            let all = format!("{:#}", name.parse::<Family>().unwrap());
            for (key, value) in settings(all.split_once(':').unwrap_or_default().1) {
                let is_own_key = format!("{name}:{key}={value}").parse::<Family>().is_ok();
                assert_eq!(defaults(name).any(|it| it.0 == key), is_own_key, "{name}: {key}");
            }
        }
        assert_eq!(Distance::default(), Distance::Euclidean, "files leave this default out");
    }

    #[test]
    fn a_default_that_differs_from_the_files_is_stated() {
        let family: Family = "naive-bayes:alpha=0.5".parse().unwrap();
        let written = write("naive-bayes", family);
        assert_eq!(written.0, "naive-bayes:alpha=0.5");
        assert_eq!(read(&written.0).unwrap(), family);
        assert_eq!(write("lda", read("lda").unwrap()).0, "lda");
    }

    #[test]
    fn cosine_is_centred_in_a_file_that_does_not_say_otherwise() {
        let (text, is_centred) =
            ("knn:distance=cosine", |it| matches!(it, Family::Knn(spec) if spec.centred));
        assert!(is_centred(read(text).unwrap()));
        assert!(!is_centred(read(&write(text, text.parse().unwrap()).0).unwrap()));
    }
}
