use super::super::testing::{prepare, profile};
use crate::language::Effect;
use crate::model::{Bridge, Permissions, Value};

#[test]
fn the_cases_are_refused_and_allowed_on_both_bridges() {
    let mut wrong = Vec::new();
    for file in [
        include_str!("../../../../tests/cases/guard.toml"),
        include_str!("../../../../tests/cases/guard-kinds.toml"),
    ] {
        for (engine, cases) in file.parse::<toml::Table>().unwrap() {
            let profile = profile(&engine);
            for (list, bridge) in ["refuse", "allow"]
                .into_iter()
                .flat_map(|list| [(list, Bridge::Jdbc), (list, Bridge::Odbc)])
            {
                // What a user's own function does is for the engine's read-only mode to find.
                let texts = cases[list]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter_map(toml::Value::as_str);
                for text in texts.filter(|text| !text.starts_with("SELECT purge")) {
                    let result = prepare(&profile, text, |request| request.bridge = bridge);
                    if result.is_ok() != (list == "allow") {
                        wrong.push(format!("{engine}, {list}: {text}: {:?}", result.err()));
                    }
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_statement_needs_exactly_the_permissions_that_it_uses() {
    use Effect::*;
    const ALL: &str = "insert update delete ddl";
    let cases = [
        (
            "postgres",
            "INSERT INTO t (a) VALUES (nextval('s')) RETURNING a",
            "insert",
            Write,
        ),
        (
            "postgres",
            "INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING",
            "insert",
            Write,
        ),
        (
            "postgres",
            "INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET a = 2",
            "insert update",
            Write,
        ),
        (
            "postgres",
            "WITH d AS (DELETE FROM t WHERE a RETURNING *) INSERT INTO u SELECT * FROM d",
            "insert delete",
            Write,
        ),
        (
            "postgres",
            "MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE",
            "delete",
            Write,
        ),
        (
            "postgres",
            "MERGE INTO t USING u ON true WHEN NOT MATCHED THEN INSERT (a) VALUES (1)",
            "insert",
            Write,
        ),
        ("postgres", "SELECT * FROM t FOR UPDATE", "update", Write),
        ("postgres", "SELECT * INTO u FROM t", "ddl", Ddl),
        (
            "postgres",
            "CREATE TABLE t (a int REFERENCES u ON DELETE CASCADE ON UPDATE SET NULL)",
            "ddl",
            Ddl,
        ),
        (
            "postgres",
            "CREATE TEMP TABLE t (a int) ON COMMIT DELETE ROWS",
            "ddl",
            TemporaryDdl,
        ),
        (
            "postgres",
            "CREATE OR REPLACE VIEW v AS SELECT 1",
            "ddl",
            Ddl,
        ),
        ("postgres", "COMMENT ON COLUMN t.a IS 'x'", "ddl", Ddl),
        ("postgres", "TRUNCATE t", "delete", Ddl),
        (
            "postgres",
            "CREATE FUNCTION f(int) RETURNS int AS $$ SELECT $1; $$ LANGUAGE sql",
            ALL,
            Ddl,
        ),
        ("postgres", "CREATE ROLE r", ALL, Unknown),
        ("postgres", "ALTER SYSTEM SET a = 1", ALL, Unknown),
        ("postgres", "SET a = 1", ALL, Unknown),
        (
            "postgres",
            "INSERT INTO t SELECT pg_read_file('x')",
            ALL,
            Unknown,
        ),
        (
            "mariadb",
            "INSERT INTO t VALUES (1) ON DUPLICATE KEY UPDATE a = 2",
            "insert update",
            Write,
        ),
        ("mariadb", "INSERT IGNORE t SET a = 1", "insert", Write),
        (
            "mariadb",
            "INSERT t SELECT 1 INTO OUTFILE 'x'",
            ALL,
            Unknown,
        ),
        (
            "mariadb",
            "REPLACE INTO t VALUES (1)",
            "insert delete",
            Write,
        ),
        (
            "mariadb",
            "CREATE TABLE t (a timestamp ON UPDATE CURRENT_TIMESTAMP)",
            "ddl",
            Ddl,
        ),
        (
            "mariadb",
            "CREATE PROCEDURE p() BEGIN IF a THEN DELETE FROM t; END IF; END",
            ALL,
            Ddl,
        ),
        (
            "sqlite",
            "INSERT OR REPLACE INTO t VALUES (1)",
            "insert delete",
            Write,
        ),
        (
            "h2",
            "MERGE INTO t KEY (a) VALUES (1)",
            "insert update",
            Write,
        ),
        (
            "oracle",
            "INSERT ALL INTO t VALUES (s.nextval) INTO u VALUES (2) SELECT 1 FROM dual",
            "insert",
            Write,
        ),
        (
            "sqlserver",
            "UPDATE t SET a = 1 WHERE b = 2",
            "update",
            Write,
        ),
        (
            "sqlserver",
            "INSERT INTO t SELECT 1 UNION SELECT 2",
            "insert",
            Write,
        ),
        ("sqlserver", "CREATE TABLE #t (a int)", "ddl", TemporaryDdl),
        ("sqlserver", "DROP TABLE IF EXISTS t", "ddl", Ddl),
        ("sqlserver", "ALTER TABLE t DROP COLUMN a", "ddl", Ddl),
    ];
    for (engine, text, needed, effect) in cases {
        let profile = profile(engine);
        let with = |names: Vec<&str>| {
            prepare(&profile, text, |request| {
                request.permissions = Permissions::from_names(&names).unwrap();
                request.confirm = true;
            })
        };
        assert_eq!(
            with(needed.split(' ').collect())
                .map(|prepared| prepared.effect)
                .map_err(|error| error.message),
            Ok(effect),
            "{text}"
        );
        for one in needed.split(' ') {
            let error =
                with(ALL.split(' ').filter(|other| *other != one).collect()).expect_err(text);
            assert!(error.message.contains("--permission"), "{text}: {error}");
        }
    }
}

#[test]
fn transactions_need_a_write_permission() {
    let profile = profile("postgres");
    let cases = [
        ("BEGIN ISOLATION LEVEL SERIALIZABLE;", Effect::Begin),
        ("start transaction", Effect::Begin),
        ("COMMIT WORK", Effect::Commit),
        ("ROLLBACK", Effect::Rollback),
        ("ROLLBACK TO SAVEPOINT a", Effect::Savepoint),
    ];
    for (text, effect) in cases {
        assert!(prepare(&profile, text, |_| {}).is_err());
        assert_eq!(
            prepare(&profile, text, |request| request.permissions =
                Permissions::READ_WRITE)
            .unwrap()
            .effect,
            effect
        );
    }
}

#[test]
fn a_write_that_can_affect_every_row_needs_confirming() {
    let profile = profile("postgres");
    let run = |text, confirm| {
        prepare(&profile, text, |request| {
            (request.permissions, request.confirm) = (Permissions::FULL, confirm)
        })
    };
    for text in [
        "DELETE FROM t -- WHERE a",
        "TRUNCATE t",
        "ALTER TABLE t TRUNCATE PARTITION p",
        "INSERT OVERWRITE TABLE t SELECT 1",
        "MERGE INTO t USING u ON (1 = 1) WHEN MATCHED THEN DELETE",
        "DELETE FROM t WHERE true",
        "DELETE FROM t WHERE (1) RETURNING a INTO b",
        "DELETE FROM t WHERE 2 > 1 AND 'a' = 'a' AND NOT false",
        "DELETE FROM t WHERE a = 1 OR 1 = 1",
        "DELETE FROM t WHERE t.a = T.\"a\"",
        "DELETE FROM t WHERE a IN (1, a)",
        "DELETE FROM t WHERE a LIKE '%%'",
        "DELETE FROM t WHERE a IS NULL OR b OR a IS NOT NULL",
        "DELETE FROM t WHERE a > 1 OR NOT (a > 1)",
        "DELETE FROM t WHERE a = COALESCE(NULL, a)",
        "DELETE FROM t WHERE NOT (a = 1 AND 1 = 0)",
        "DELETE FROM t WHERE (a <> a) IS NOT TRUE",
        "DELETE FROM t WHERE EXISTS (SELECT 1)",
        "DELETE FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.id = 1)",
        "DELETE FROM t USING u WHERE u.id = 1",
        "DELETE t FROM t JOIN u x ON x.id = 1 WHERE x.id > 0",
        "UPDATE t SET a = u.a FROM u WHERE u.id = 1",
        "UPDATE t, u SET t.a = 0 WHERE u.id = 1",
        "UPDATE t SET a = 1 WHERE current_date > '2020-01-01'",
        "UPDATE t SET a = 1 WHERE NULL::int IS NULL OR a = 1",
        "UPDATE t SET a = (SELECT 1 WHERE true)",
        "WITH d AS (DELETE FROM t RETURNING a) SELECT * FROM d WHERE a",
    ] {
        assert!(
            run(text, false).unwrap_err().message.contains("confirm"),
            "{text}"
        );
        assert!(run(text, true).is_ok());
    }
    for text in [
        "DELETE FROM t WHERE 1 = 1 AND a = 2",
        "DELETE FROM t WHERE 1 = 0",
        "DELETE FROM t WHERE 1 = 0 OR a = b",
        "DELETE FROM t WHERE a LIKE 'x%' OR a IS NULL",
        "DELETE FROM t WHERE a < 1 OR a >= 2",
        "DELETE FROM t WHERE 'x' IS NULL OR a = 1",
        "DELETE FROM t WHERE a IN (SELECT a FROM u WHERE true)",
        "DELETE FROM t WHERE CURRENT OF c",
        "DELETE FROM t WHERE address.city = 'x'",
        "DELETE FROM t USING u WHERE u.id = 1 AND u.a = b",
        "DELETE t FROM t JOIN u USING (id) WHERE u.a = 1",
        "UPDATE t SET a = 0 FROM t x JOIN u ON u.id = x.id WHERE u.a = 1",
        "UPDATE t, u SET u.a = 0 WHERE u.id = 1",
        "INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET a = 2 WHERE true",
        "MERGE INTO t USING u ON t.a = u.a WHEN MATCHED THEN DELETE",
        "MERGE INTO t USING u ON true WHEN NOT MATCHED THEN INSERT (a) VALUES (1)",
    ] {
        assert!(run(text, false).is_ok(), "{text}");
    }
    assert!(run("DELETE FROM t WHERE a; DELETE FROM t", true).is_err());
    assert!(run("BEGIN; DELETE FROM t; END", true).is_err());
}

#[test]
fn markers_of_every_style_become_question_marks() {
    let (profile, values) = (profile("postgres"), [Value::Int(1), Value::Int(2)]);
    let cases = [
        ("SELECT ?, ?", "SELECT ?, ?", vec![1, 2]),
        (
            "SELECT $2, '$1', $1::int, $2",
            "SELECT ?, '$1', ?::int, ?",
            vec![2, 1, 2],
        ),
        ("SELECT :2, :1", "SELECT ?, ?", vec![2, 1]),
        (
            "SELECT :b, a[1:n], :a, :b",
            "SELECT ?, a[1:n], ?, ?",
            vec![1, 2, 1],
        ),
        ("SELECT :a, :a", "SELECT ?, ?", vec![1, 2]),
        ("SELECT @param1, @param0", "SELECT ?, ?", vec![2, 1]),
        (
            "SELECT {param1:UInt8}, {param2:Nullable(String)}",
            "SELECT ?, ?",
            vec![1, 2],
        ),
        (
            "SELECT a ? ? /* ? */ LIMIT ?;",
            "SELECT a ?? ?   LIMIT ?",
            vec![1, 2],
        ),
    ];
    for (text, sent, order) in cases {
        let runnable = prepare(&profile, text, |request| request.params = &values)
            .unwrap()
            .runnable;
        assert_eq!(runnable.text(), sent);
        assert_eq!(
            runnable.params(),
            order.into_iter().map(Value::Int).collect::<Vec<_>>()
        );
    }
    for text in [
        "SELECT ?",
        "SELECT $1, $3",
        "SELECT $2",
        "SELECT ?, $1",
        "SELECT '?', '?'",
    ] {
        assert!(
            prepare(&profile, text, |request| request.params = &values).is_err(),
            "{text}"
        );
    }
}

#[test]
fn size_and_nesting_have_limits() {
    let profile = profile("postgres");
    let numbers: Vec<_> = (0..20_000).map(|number| number.to_string()).collect();
    assert!(
        prepare(
            &profile,
            &format!("SELECT 1 WHERE 1 IN ({})", numbers.join(", ")),
            |_| {}
        )
        .is_ok()
    );
    let nested = format!("SELECT {}1{}", "(".repeat(100_000), ")".repeat(100_000));
    assert!(
        prepare(&profile, &nested, |_| {})
            .unwrap_err()
            .message
            .contains("limit")
    );
    let long = format!("SELECT '{}'", "x".repeat(1 << 20));
    assert!(
        prepare(&profile, &long, |_| {})
            .unwrap_err()
            .message
            .contains("1 MB")
    );
}
