use std::fmt::Write;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::testing::{prepare, profile};
use super::expression::Sql;
use super::speller::Speller;
use super::target::Target;
use super::value_type::Type;
use super::vocabulary::{IDIOMS, OPERATIONS};
use crate::model::Value;
use crate::profile::dialect::{Dialect, Family};
use crate::profile::{Profile, Registry};

const PARTS: &str = "standard postgres mysql mariadb sqlite h2 oracle sqlserver dm hsqldb derby firebird duckdb db2 \
    informix access hive spark trino clickhouse doris cockroach";
static PROFILES: LazyLock<Vec<(&str, Profile)>> = LazyLock::new(|| {
    PARTS
        .split_whitespace()
        .map(|part| (part, profile(part)))
        .collect()
});

fn named(part: &str) -> &'static Profile {
    &PROFILES.iter().find(|(name, _)| *name == part).unwrap().1
}

fn sent(part: &str, text: &str) -> String {
    prepare(named(part), text, |_| {})
        .unwrap()
        .runnable
        .text()
        .to_owned()
}

/// These servers are not run, so the text is compared with what their manuals call for.
#[test]
fn oracle_sql_server_and_dm_get_their_own_spellings() {
    let cases: toml::Table = include_str!("../../../../tests/cases/spellings.toml")
        .parse()
        .unwrap();
    let mut faults = String::new();
    for case in cases["case"].as_array().unwrap() {
        let text = case["sql"].as_str().unwrap();
        for part in ["oracle", "sqlserver", "dm"] {
            let (got, wanted) = (
                sent(part, text),
                case.get(part).map_or(text, |own| own.as_str().unwrap()),
            );
            if got != wanted {
                writeln!(faults, "{text}\n{part} = {got:?}").unwrap();
            }
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn what_only_looks_foreign_goes_as_written() {
    let cases = [
        (
            "postgres",
            "SELECT id FROM items ORDER BY embedding <=> '[1,2]' LIMIT 5",
        ),
        (
            "postgres",
            "SELECT note IS JSON, tags [i], CAST(a AS int []), ARRAY[[id, id], [id, id]], city::char FROM orders",
        ),
        (
            "postgres",
            "SELECT format(note, '-'), decode(note, 'hex'), name % 'ada', tags && tags, id || tags FROM orders",
        ),
        (
            "mysql",
            "SELECT CONVERT(text USING utf8mb4), CONVERT(date, CHAR), CURDATE() + 0, FORMAT(amount, 2) FROM orders",
        ),
        (
            "mysql",
            "SELECT '2024-02-01' + INTERVAL 1 DAY, note->>'$.a' + 1 FROM orders WHERE ISNULL(id) || city = 'x' || ISNULL(id)",
        ),
        (
            "mysql",
            "SELECT id FROM orders WHERE !id || city OR id = 1 || NOT note || EXISTS (SELECT 1)",
        ),
        (
            "mysql",
            r#"SELECT EXTRACT(YEAR FROM "2024-02-29"), SUBSTRING(note FROM "2"), TRIM("x" FROM "xy") FROM orders"#,
        ),
        (
            "mysql",
            "WITH x AS (SELECT 1 a) SELECT (WITH x AS (SELECT 2 a UNION SELECT a FROM x) SELECT 3)",
        ),
        (
            "sqlite",
            "SELECT group_concat(note, char(10)), group_concat(note, city), note ->> 'a' FROM orders",
        ),
        (
            "postgres",
            "WITH dual AS (SELECT 1) SELECT make_interval(days := 7), jsonb '{}' -> 'a' FROM dual",
        ),
        (
            "mysql",
            "SELECT GROUP_CONCAT(id, ':', city), order_date + INTERVAL '1:1' MINUTE_SECOND FROM orders WHERE city = \"x\"",
        ),
        (
            "sqlite",
            "SELECT [id], `city`, note IS city, max(id, 2), date(order_date, '+1 month') FROM orders LIMIT 1, 2",
        ),
        (
            "sqlserver",
            "SELECT TOP 5 total = SUM(amount), CONVERT(varchar, date), IIF(id > 1, 1, 0) FROM orders WITH (NOLOCK)",
        ),
        (
            "oracle",
            "SELECT CONCAT(city, note), created_at - 1 FROM orders o WHERE LNNVL(id = 1) AND note IS JSON AND ROWNUM < 3",
        ),
        (
            "oracle",
            "SELECT CAST(created_at AS DATE) - CAST(order_date AS DATE) FROM orders CONNECT BY PRIOR id = customer_id",
        ),
    ];
    for (part, text) in cases {
        assert_eq!(sent(part, text), text, "{part}");
    }
}

#[test]
fn an_unknown_engine_gets_the_text_as_written_until_it_objects() {
    let text = "SELECT IFNULL(note, 'x') AS n FROM orders LIMIT 2";
    assert_eq!(sent("standard", text), text);
    let again = prepare(named("standard"), text, |request| {
        request.repair_names = true
    })
    .unwrap();
    assert_eq!(
        again.rewritten.unwrap(),
        r#"SELECT COALESCE("note", 'x') AS n FROM "orders" FETCH FIRST 2 ROWS ONLY"#
    );
}

#[test]
fn a_repeated_parameter_is_bound_each_time() {
    let params = [Value::Int(1), Value::Text("a".into())];
    let text = "SELECT id FROM orders WHERE NVL2($2, $1, 0) = SQUARE($1)";
    let prepared = prepare(named("postgres"), text, |request| request.params = &params).unwrap();
    assert_eq!(
        prepared.runnable.params(),
        [1, 0, 0, 0].map(|at| params[at].clone())
    );
}

#[test]
fn nested_calls_do_not_grow_exponentially() {
    let nest = |open: &str, close: &str| {
        format!(
            "SELECT {}`id`{} AS v FROM orders",
            open.repeat(30),
            close.repeat(30)
        )
    };
    for (part, profile) in PROFILES.iter() {
        for text in [
            nest("GREATEST(", ", customer_id)"),
            nest("LEAST(GREATEST(", ", customer_id), amount)"),
            nest("GREATEST(", ", customer_id)").replace("`id`", "id::int"),
            nest("LEAST(GREATEST(", ", customer_id), amount)").replace("`id`", "id::int"),
            nest("ADD_MONTHS(", ", 1)").replace("`id`", "created_at"),
            nest("SQUARE(", ")"),
            nest("DECODE(", ", note, 1, city, 2)"),
            nest("CONCAT_WS(", ", note, city)"),
        ] {
            let prepared = prepare(profile, &text, |request| request.repair_names = true).unwrap();
            let size = prepared.runnable.text().len();
            assert!(size < 64 * 1024, "{part}: {size} bytes for {text}");
        }
    }
    let sent = sent(
        "postgres",
        &nest("LEAST(GREATEST(", ", customer_id), amount)"),
    );
    assert_eq!(sent.matches("CASE").count(), 1);
}

#[test]
fn a_profile_that_only_names_a_family_has_its_traits() {
    let named = |family| Profile {
        dialect: Dialect {
            family,
            ..Dialect::default()
        },
        ..Profile::default()
    };
    let supports = |profile: &Profile, form| Target::new(profile, false).supports(form);
    assert!(supports(&named(Family::Sqlite), "printf-format"));
    let mut profile = named(Family::Oracle);
    assert!(supports(&profile, "two-argument-concat") && !supports(&profile, "printf-format"));
    profile.dialect.lacks = vec!["two-argument-concat".to_owned()].into();
    assert!(!supports(&profile, "two-argument-concat"));
}

#[test]
fn empty_parts_end_the_walk() {
    for text in [
        "SELECT 1 FROM orders GROUP BY ROLLUP()",
        "SELECT CAST(id AS), COUNT(id AS) FILTER (WHERE 1) LIMIT 1, 2",
    ] {
        for (_, profile) in PROFILES.iter() {
            let fitted = prepare(profile, text, |request| request.repair_names = true);
            assert!(fitted.unwrap().runnable.text().len() < 1000);
        }
    }
}

#[test]
fn every_name_in_a_profile_is_an_idiom_or_an_operation() {
    let types = IDIOMS
        .types
        .keys()
        .map(|name| format!("cast-{}", name.replace("/n", "-n")));
    let idioms: Vec<_> = IDIOMS
        .forms
        .keys()
        .chain(IDIOMS.functions.keys())
        .cloned()
        .chain(types)
        .collect();
    for (part, profile) in PROFILES.iter() {
        let dialect = &profile.dialect;
        for word in dialect.also.iter().chain(dialect.lacks.iter()) {
            let name = word.split(':').next().unwrap();
            let takes_unit = name
                .split_once('-')
                .is_some_and(|(function, _)| IDIOMS.unit_arguments.contains_key(function));
            let fits =
                |idiom: &String| match name.strip_suffix('*').filter(|start| !start.ends_with('/'))
                {
                    Some(start) => idiom.starts_with(start),
                    None => idiom == name || idiom.split('/').next() == Some(name),
                };
            assert!(takes_unit || idioms.iter().any(fits), "{part}: {word}");
        }
        assert!(
            dialect
                .formats
                .keys()
                .all(|field| IDIOMS.fields.contains_key(field)),
            "{part}"
        );
        for (operation, spelling) in &dialect.spell {
            assert!(OPERATIONS.contains_key(operation), "{part}: {operation}");
            let text = toml::Value::try_from(spelling).unwrap().to_string();
            assert_eq!(
                text.matches('(').count(),
                text.matches(')').count(),
                "{part}: {operation}"
            );
        }
    }
}

/// With ANYDB_WRITE_DOCS set, writes the table instead of comparing it.
#[test]
fn the_manual_has_the_table_of_operations() {
    let mut table = format!(
        "| Operation | {} |\n|---|{}\n",
        PARTS.split_whitespace().collect::<Vec<_>>().join(" | "),
        "---|".repeat(PROFILES.len())
    );
    let standard = &named("standard").dialect.spell;
    for (operation, entry) in OPERATIONS
        .iter()
        .filter(|(name, _)| !name.contains("packed") && *name != "sorted_at")
    {
        let mark = |(part, profile): &(&str, Profile)| {
            let argument = Sql {
                constant: Some(
                    if operation.starts_with("json") {
                        "$"
                    } else {
                        "2"
                    }
                    .into(),
                ),
                ..Sql::new("x", Type::Unknown)
            };
            let exists = Speller::new(profile)
                .apply(operation, &vec![argument; 3])
                .is_some();
            let is_own = *part != "standard"
                && profile.dialect.spell.get(operation) != standard.get(operation);
            [["", ""], ["○", "●"]][usize::from(exists)][usize::from(is_own)]
        };
        let example = entry[1]
            .split(" THEN")
            .next()
            .unwrap()
            .replace("CASE WHEN ", "");
        let title = if example.starts_with('@') && example.len() < 48 {
            example.replace('@', "")
        } else {
            operation.clone()
        };
        writeln!(
            table,
            "| `{title}` | {} |",
            PROFILES.iter().map(mark).collect::<Vec<_>>().join(" | ")
        )
        .unwrap();
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/dialect.md");
    let manual = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (prose, written) = manual.split_at(manual.find("| Operation |").unwrap());
    if std::env::var_os("ANYDB_WRITE_DOCS").is_some() {
        return std::fs::write(path, format!("{prose}{table}")).unwrap();
    }
    assert!(
        written == table,
        "docs/dialect.md is stale: run `ANYDB_WRITE_DOCS=1 cargo test the_manual`"
    );
}

/// The statements of the row tests, to be damaged.
static STATEMENTS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let cases: toml::Table = include_str!("../../../../tests/cases/idioms.toml")
        .parse()
        .unwrap();
    let all = cases
        .values()
        .filter_map(toml::Value::as_array)
        .flatten()
        .filter_map(|case| case.get(0).unwrap_or(case).as_str());
    all.map(|text| {
        if text.contains("SELECT ") {
            text.to_owned()
        } else {
            format!("SELECT {text} FROM orders")
        }
    })
    .collect()
});

const SPLINTERS: [&str; 24] = [
    "",
    "()",
    ",",
    "-",
    "*",
    "''",
    "'é'",
    "NULL",
    "?",
    "0",
    "9223372036854775807",
    "-9223372036854775808",
    "1.5",
    "[]",
    "\"\"",
    "``",
    "ROWNUM",
    "DISTINCT",
    "(SELECT 1)",
    "x y",
    "::",
    "||",
    "INTERVAL",
    "ORDER BY 1",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_statement_never_panics_and_a_read_stays_a_read(
        (statement, engine, repair) in any::<(prop::sample::Index, prop::sample::Index, bool)>(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(&SPLINTERS[..])), 1..3),
    ) {
        static PIECE: LazyLock<regex::Regex> = LazyLock::new(|| regex::Regex::new(r"'[^']*'|\w+|\S").unwrap());
        let mut text = statement.get(&STATEMENTS).clone();
        for (place, splinter) in damage {
            let pieces: Vec<_> = PIECE.find_iter(&text).map(|piece| piece.range()).collect();
            text.replace_range(place.get(&pieces).clone(), splinter);
        }
        let (profile, params) = (&engine.get(&PROFILES).1, vec![Value::Int(-1); text.matches('?').count()]);
        let run = |rewrite| prepare(profile, &text, |request| (request.rewrite, request.repair_names, request.params) = (rewrite, repair, &params));
        let fitted = run(true);
        if run(false).is_ok() && !text.contains(['`', '[', '"', '\\']) {
            prop_assert!(fitted.is_ok(), "{text}: {:?}", fitted.err());
        }
    }
}

#[test]
fn hive_gets_backslashes_before_quotes_and_in_bound_text() {
    assert_eq!(
        sent(
            "hive",
            r#"SELECT 'O''Neil', '', '\'''', "a""b" FROM orders"#
        ),
        r#"SELECT 'O\'Neil', '', '\'\'', "a\"b" FROM orders"#
    );
    let formatted = sent(
        "hive",
        "SELECT DATE_FORMAT(created_at, '%Y-%m-%dT%H') AS t FROM orders",
    );
    assert!(
        formatted.contains(r"\'T\'") && !formatted.contains("''"),
        "{formatted}"
    );
    let values = [Value::Text(r"a\b".into())];
    let bound = prepare(named("hive"), "SELECT ?", |request| {
        request.params = &values
    })
    .unwrap();
    assert_eq!(bound.runnable.params(), [Value::Text(r"a\\b".into())]);
}

/// What a whole profile sends to a server that gives these answers to its probes.
fn sent_to(name: &str, answers: &[(&str, &str)], text: &str) -> String {
    let registry = Registry::built_in();
    let answers = answers
        .iter()
        .map(|(probe, answer)| (probe.to_string(), answer.to_string()));
    let base = registry.get(name).unwrap();
    let (profile, _) = registry.settle(&base, &answers.collect()).unwrap();
    let prepared = prepare(&profile, text, |_| {}).unwrap();
    prepared.runnable.text().to_owned()
}

#[test]
fn sql_server_gets_only_what_its_release_has() {
    let cases = [
        ("GROUP_CONCAT(city)", "STRING_AGG(", "14.0.1000.169"),
        ("CONCAT_WS('/', city, note)", "CONCAT_WS(", "14.0.1000.169"),
        ("TRIM(city)", " TRIM(", "14.0.1000.169"),
        (
            "TIMESTAMPDIFF(SECOND, order_date, created_at)",
            "DATEDIFF_BIG(",
            "13.0.5026.0",
        ),
        ("note ->> '$.a'", "JSON_VALUE(", "13.0.5026.0"),
        ("DATETRUNC(month, created_at)", "DATETRUNC(", "16.0.1000.6"),
        ("BTRIM(city, 'x')", "LTRIM(city, 'x')", "16.0.1000.6"),
    ];
    let releases =
        "11.0.2100.60 12.0.2000.8 13.0.5026.0 14.0.1000.169 15.0.2000.5 16.0.1000.6 azure";
    for (written, part, first) in cases {
        for release in releases.split(' ') {
            let answers = [("release", release), ("compatibility", "160")];
            let text = format!("SELECT {written} AS v FROM orders");
            let text = sent_to("sqlserver", &answers, &text);
            assert_eq!(text.contains(part), release >= first, "{release}: {text}");
        }
    }
}

#[test]
fn mysql_5_gets_only_regular_expressions_that_hold_for_bytes() {
    let answers = [
        ("sql_mode", "mode:NO_BACKSLASH_ESCAPES"),
        ("regexps", "posix"),
    ];
    let cases = [
        (r"^\d{3}[\d_]\.", Some(r"^[0-9]{3}[0-9_]\.")),
        ("^加+.*[^0-9]", Some("^(加)+.*[^0-9]")),
        ("^.{2}$", None),
        ("^[^a]$", None),
        ("[加急]", None),
        ("é", None),
        (r"\w", None),
    ];
    for (pattern, wanted) in cases {
        let written = format!("SELECT id FROM orders WHERE note ~ '{pattern}'");
        let wanted = wanted.map_or(written.clone(), |pattern| {
            format!(
                "SELECT id FROM orders WHERE CONVERT(note USING utf8mb4) REGEXP BINARY '{pattern}'"
            )
        });
        assert_eq!(sent_to("mysql", &answers, &written), wanted);
    }
}

#[test]
fn where_quotes_swap_letter_case_names_keep_their_meaning() {
    let answers = [("quoted_case", "swapped")];
    assert_eq!(
        sent_to(
            "highgo",
            &answers,
            "SELECT `id` AS `no`, `unitprice` FROM `orderitems`"
        ),
        r#"SELECT "Id" AS "NO", "UnitPrice" FROM "OrderItems""#
    );
}

#[test]
fn oracles_own_readings_come_with_a_warning() {
    for value in ["city || note", "NULLIF(note, '')", "LAST_DAY(created_at)"] {
        let text = format!("SELECT {value} FROM orders");
        let prepared = prepare(named("oracle"), &text, |_| {}).unwrap();
        assert_eq!(prepared.warnings.len(), 1, "{value}");
    }
}
