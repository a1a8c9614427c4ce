use super::*;

#[test]
fn compare_ranks_the_models_and_names_a_next_command_that_works() {
    let sandbox = Sandbox::with(&[("p.csv", PENGUINS)]);
    let line = "compare p.csv --model knn --target species --model=naive-bayes --ignore year";
    let page = sandbox.ok(line);
    let table: Vec<&str> = page.lines().filter(|line| line.contains('±')).collect();
    assert!(table[0].starts_with("  knn ") && table[0].contains("k="), "{page}");
    assert!(table[2].starts_with("  zero-r") && table[2].contains("44.2% ±"), "{page}");
    assert!(table.iter().all(|row| row.find('±') == table[0].find('±')), "{page}");

    let report = sandbox.json(&format!("{line} --save best"));
    assert_eq!((&report["rows"], &report["best"]), (&344.into(), &"knn".into()));
    assert_eq!(report["warnings"][0]["code"], "missing");
    sandbox.ok(page.lines().last().unwrap().strip_prefix("Next: nabe ").unwrap());
    assert_eq!(
        sandbox.ok("predict model.nabe p.csv --proba"),
        sandbox.ok("predict best p.csv --proba")
    );
}

#[test]
fn a_test_file_may_be_laid_out_and_spelled_otherwise() {
    let test = "Fruit;Colour;Mass\nApple.;RED;95,5\nCherry.;RED;11\nCherry.;RED;90\n";
    let sandbox = Sandbox::with(&[("f.csv", FRUIT), ("t.csv", test)]);
    let report = sandbox.json("compare f.csv --test t.csv --model knn:k=1");
    let knn = report["models"].as_array().unwrap().iter().find(|model| model["name"] == "knn:k=1");
    assert_close(&[knn.unwrap()["score"].as_f64().unwrap()], &[2.0 / 3.0]);
}

#[test]
fn predictions_neighbours_and_scores() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT)]);
    sandbox.ok("train f.csv --model knn:k=2,scale=none -o m");
    let query = "tag,colour,mass\n\"0,7\",red,13\nNA,red,104\n";
    assert_eq!(
        sandbox.piped("predict m - --keep tag,mass --proba", query),
        "tag,mass,prediction,p_apple,p_cherry\n\"0,7\",13,cherry,0,1\nNA,104,apple,1,0\n"
    );
    assert_eq!(
        sandbox.piped("neighbors m - -k 1 --similarity", query),
        "query,rank,row,distance,label,similarity\n1,1,4,1,cherry,0.5\n2,1,1,4,apple,0.2\n"
    );
    let labelled = "mass,colour,kind\n11,red,cherry\n99,red,cherry\n99,red,apple\n";
    let scores: serde_json::Value =
        serde_json::from_str(&sandbox.piped("evaluate m - --target kind --json", labelled))
            .unwrap();
    assert_eq!(scores["confusion"], serde_json::json!([[1, 0], [1, 1]]));
    assert!(
        sandbox.ok("evaluate m f.csv").contains("  cherry      2      100.0%   100.0%   100.0%")
    );
}

#[test]
fn one_row_can_be_asked_about_by_name() {
    let sandbox =
        Sandbox::with(&[("t.csv", "title,bpm,genre\nOne,90,a\nTwo,120,b\nThree,124,b\n")]);
    sandbox.ok("train t.csv --id title --model knn:k=2,scale=none -o m");
    assert_eq!(
        sandbox.ok("neighbors m t.csv --query Three --names"),
        "query,rank,row,distance,label,name\n3,1,3,0,b,Three\n3,2,2,4,b,Two\n"
    );
    assert!(sandbox.fed("neighbors m t.csv --query Four", "").err.contains("no row has \"Four\""));
}

#[test]
fn weights_priors_and_costs_reach_the_model() {
    let arff = "@relation r\n@attribute sky {sun,rain}\n@attribute go {in,out}\n@data\nsun,in\nsun,out,{3}\nrain,in,{4}\n";
    let sandbox = Sandbox::with(&[
        ("w.csv", "sky,go,n\nsun,in,1\nsun,out,3\nrain,in,4\n"),
        ("w.arff", arff),
        ("costs.csv", ",in,out\nin,0,5\nout,1,0\n"),
    ]);
    for (source, expected) in
        [("w.csv --weight n", 0.25), ("w.arff", 0.25), ("w.arff --prior in=0.5", 1.0 / 6.0)]
    {
        sandbox.ok(&format!("train {source} --model naive-bayes:alpha=0 -o m"));
        assert_close(&sandbox.probabilities("m", "sky\nsun\n"), &[expected]);
    }
    assert_eq!(sandbox.json("evaluate m w.arff")["metrics"]["accuracy"], 7.0 / 8.0);
    sandbox.ok("train w.arff --model naive-bayes:alpha=0 --cost costs.csv -o m");
    assert_eq!(sandbox.piped("predict m -", "sky\nsun\n"), "prediction\nin\n");
}

#[test]
fn inspect_sample_and_audit_speak_in_the_datas_names() {
    let sandbox = Sandbox::with(&[("f.csv", FRUIT), ("p.csv", PENGUINS)]);
    sandbox.ok("train f.csv --model naive-bayes -o m");
    let page = sandbox.ok("inspect m");
    assert!(
        page.contains("P(colour | class)") && page.contains("  mass    110.0       10.00"),
        "{page}"
    );
    let drawn = sandbox.ok("sample m -n 50 --class cherry");
    assert!(drawn.starts_with("mass,colour,fruit\n") && drawn.matches(",cherry\n").count() == 50);
    assert_ne!(drawn, sandbox.ok("sample m -n 50 --class cherry --seed 1"));
    assert!(sandbox.ok("audit p.csv --target species").contains("least possible error"));
}

#[test]
fn a_long_file_streams_to_the_same_answers() {
    let rows = FRUIT.split_once('\n').unwrap().1.replace(',', &format!(",{}", " ".repeat(100)));
    let long = format!("mass,colour,fruit\n{}", rows.repeat(12_000));
    let sandbox = Sandbox::with(&[
        ("f.csv", FRUIT),
        ("long.csv", &long),
        ("bad.csv", &(long.clone() + "inf,red,apple\n")),
    ]);
    sandbox.ok("train f.csv --model naive-bayes:alpha=0 -o short");
    assert_eq!(sandbox.json("train long.csv --model naive-bayes:alpha=0 -o long")["rows"], 48_000);
    let query = "mass,colour\n29,red\n";
    assert_close(&sandbox.probabilities("long", query), &sandbox.probabilities("short", query));
    assert_eq!(sandbox.json("evaluate long long.csv")["confusion"][0][0], 24_000);

    sandbox.ok("train f.csv --model knn:k=1 -o near");
    assert!(sandbox.ok("neighbors near long.csv").ends_with("\n48000,1,4,0,cherry\n"));
    let run = sandbox.fed("predict near bad.csv -o out.csv", "");
    assert!(run.err.contains("bad.csv:48002: ") && run.err.contains("row 48001"), "{}", run.err);
    assert!(!sandbox.path("out.csv").exists());
}

#[test]
fn the_manual_and_completions_cover_the_options() {
    let sandbox = Sandbox::with(&[]);
    assert!(sandbox.ok("man predict").contains("proba"));
    assert!(sandbox.ok("completions bash").contains("--column-weight"));
    let version = sandbox.command("--version").env("NABE_SIMD", "scalar").output().unwrap();
    assert!(Run::from(version).out.ends_with("(scalar)\n"));
}

#[test]
fn names_and_values_match_across_case_underscores_and_width() {
    let sandbox =
        Sandbox::with(&[("t.csv", "skin_colour,fruit\nred,cherry\nred,cherry\ngreen,apple\n")]);
    sandbox.ok("train t.csv --model naive-bayes -o m");
    let plain = sandbox.probabilities("m", "skin_colour\ngreen\n");
    assert_close(&sandbox.probabilities("m", "Skin Colour\nＧｒｅｅｎ\n"), &plain);
}

#[test]
fn a_missing_code_is_matched_by_value_in_the_target() {
    let sandbox = Sandbox::with(&[("rows.csv", "x,y\n1,1.5\n2,-999.0\n3,2.5\n4,-999\n")]);
    sandbox.ok("train rows.csv --missing=-999 --task regression --model mean -o m.nabe");
    assert_eq!(sandbox.piped("predict m.nabe -", "x\n2\n"), "prediction\n2\n");
}

#[test]
fn a_code_that_lost_its_zeros_is_matched_unless_that_is_ambiguous() {
    let rows =
        "zip,y\n".to_owned() + &"02134,a\n90210,b\n90210,b\n007,c\n07,c\n90210,b\n".repeat(4);
    let sandbox = Sandbox::with(&[("rows.csv", &rows)]);
    sandbox.ok("train rows.csv --model naive-bayes -o m.nabe");
    assert_eq!(sandbox.piped("predict m.nabe -", "zip\n2134\n7\n"), "prediction\na\nb\n");
}

#[test]
fn copies_do_not_shrink_a_radius() {
    let (header, rows) = crate::PENGUINS.split_once('\n').unwrap();
    let radius = |copies: usize| {
        let sandbox = Sandbox::with(&[("rows.csv", &format!("{header}\n{}", rows.repeat(copies)))]);
        let found = sandbox.json("train rows.csv --target species --model radius -o m.nabe");
        let after = found["spec"].as_str().unwrap().split_once(",r=").unwrap().1.to_owned();
        after.split(',').next().unwrap().parse::<f64>().unwrap()
    };
    assert!((radius(8) / radius(1) - 1.0).abs() < 0.1);
}
