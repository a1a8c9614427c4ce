use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn samples() -> Vec<Vec<u8>> {
    let texts = [
        "Title\n\nn;when;note\n1,5;31.01.2024;\"a\n\"\"b\"\n2 kg;;[1, 2]\n",
        "a\tb\n\"x\ty\"\n 1  2\n",
        "@relation r\n@attribute a real\n@attribute d date 'yyyy-MM'\n@attribute c {x,'y z'}\n@data\n1,2024-01,x,{2}\n{0 1, 2 'y z'}\n",
        "+1 1:0.5 7:2 # c\n-1 qid:1 2:1\n",
        "{\"a\": 1, \"b\": {\"c\": [1, 2]}}\n{\"a\": \"x\"}\n",
        "From a@b Thu Aug 22 12:36:23 2002\nSubject: s\nContent-Type: text/html\n\n<p>x\n",
    ];
    let arrays =
        [npy("<i2", "True", "(2, 2)", &[1; 8]), vec![0, 0, 8, 2, 0, 0, 0, 1, 0, 0, 0, 2, 5, 6]];
    texts.iter().map(|text| text.as_bytes().to_vec()).chain(arrays).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_is_read_back(
        rows in prop::collection::vec((prop::num::f64::NORMAL, "[a-zé]([a-z,;|\t\" \n]{0,6}[x\"])?"), 1..20),
        delimiter in prop::sample::select(vec![',', ';', '|']),
        end in "\n|\r\n",
    ) {
        let line = |(number, word): &(f64, String)| format!("{number:e}{delimiter}\"{}\"{end}", word.replace('"', "\"\""));
        let text = format!("n{delimiter}y{end}{}", rows.iter().map(line).collect::<String>());
        let data = read_with(text, &options(|options| {
            (options.exact_spelling, options.missing) = (true, Some(Vec::new()));
        })).unwrap();
        let numbers = Vec::from_iter(rows.iter().map(|(number, _)| number.to_string()));
        let words = Vec::from_iter(rows.iter().map(|(_, word)| format!("'{word}'")));
        prop_assert_eq!(shown(&data), [format!("n: {}", numbers.join(" ")), format!("y: {}", words.join(" "))]);
    }

    #[test]
    fn damage_gives_a_table_or_a_refusal(
        mut bytes in prop::sample::select(samples()),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..3usize, "[ -~\n\t\0é]{0,2}"), 1..5),
    ) {
        for (place, cut, insert) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + cut), insert.bytes());
        }
        match read_with(bytes, &Options::default()) {
            Ok(data) => prop_assert!(data.table.rows() > 0),
            // A caught panic is reported as data that is not valid.
            Err(error) => prop_assert!(!error.to_string().contains("not valid data"), "{error}"),
        }
    }
}
