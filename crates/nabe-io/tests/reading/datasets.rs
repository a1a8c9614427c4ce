use nabe::Roles;

use super::*;

#[test]
fn test_rows_need_no_ignored_column_and_errors_have_their_line() {
    let mut roles = Roles::default();
    (roles.ignore, roles.weight) = (vec!["c".into()], Some("w".into()));
    let typed =
        options(|options| options.types = vec![("c".into(), Kind::Category)]).with_roles(&roles);
    let dataset = |text: &str| read_with(text, &typed).unwrap().dataset(&roles, &typed);
    let data = dataset("x,y,c,w\n1,a,u,1\n5,b,v,2\n").unwrap();
    assert_eq!(data.target(), "y");
    assert_eq!(
        shown(&read_with("y,x\nb,4\n", &typed.for_test(&data)).unwrap()),
        ["y: 'b'", "x: 4"]
    );
    let error = dataset("x,y,c,w\n1,a,u,1\n\n5,b,v,-2\n").unwrap_err();
    assert!(error.to_string().starts_with("t:4: column \"w\""), "{error}");
}

#[test]
fn a_group_is_text_only_if_it_looks_like_text() {
    let mut roles = Roles::default();
    roles.group = Some("g".into());
    let kind = |text: &str| {
        let data = read_with(text, &Options::default().with_roles(&roles)).unwrap();
        data.table.column("g").unwrap().cells.kind()
    };
    assert_eq!(kind("y,g\na,see you at noon\nb,win a big prize\n"), Kind::Text);
    assert_eq!(kind("y,g\na,01\nb,1\n"), Kind::Category);
}

#[test]
fn a_models_column_is_never_advised_away() {
    let error = read_with("x\n1\nlots\n", &expecting(&[("x", Kind::Number)])).unwrap_err();
    let advice = error.cause.advice().unwrap();
    assert_eq!(Vec::from_iter(advice.suggestions().map(flag)), ["--missing 'lots'"]);
}
