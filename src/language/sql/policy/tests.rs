use super::super::testing::{prepare, profile};
use super::Policy;
use crate::model::{Permissions, TableName};

fn policy(masks: &[&str], tables: &[&str]) -> Policy {
    let owned = |items: &[&str]| {
        items
            .iter()
            .map(|item| (*item).to_owned())
            .collect::<Vec<_>>()
    };
    Policy::new(&owned(masks), &owned(tables)).unwrap()
}

#[test]
fn masks_follow_values_into_the_result() {
    let (profile, policy) = (profile("postgres"), policy(&["Customers.PHONE"], &[]));
    // One letter for each result column: `m` if it is masked.
    let cases = [
        (
            "SELECT id, phone AS remark, upper(c.phone) || 'x' FROM customers c",
            "-mm",
        ),
        (
            "SELECT count(phone), phone IS NULL, max(phone) FROM customers WHERE phone LIKE '1%' ORDER BY phone",
            "--m",
        ),
        (
            "SELECT c, to_json(c.*), c.to_json, (c).name, id FROM customers c",
            "mmmm-",
        ),
        (
            "SELECT note FROM orders UNION SELECT phone FROM customers",
            "m",
        ),
        (
            "WITH t(a, b) AS (SELECT phone, id FROM customers) SELECT b, a FROM t",
            "-m",
        ),
        ("SELECT e, a FROM customers AS t(a, b, c, d, e)", "m-"),
        (
            "SELECT upper, id FROM (SELECT id, upper(phone) FROM customers) t",
            "m-",
        ),
        (
            "SELECT (SELECT phone FROM (SELECT 1 AS \"PHONE\") t), o.id FROM customers, orders o",
            "m-",
        ),
        (
            "SELECT p, c.name FROM customers c, LATERAL unnest(ARRAY[phone]) p",
            "m-",
        ),
        (
            "SELECT v.a, v.b FROM customers, LATERAL (VALUES (id, phone)) v(a, b)",
            "-m",
        ),
        (
            "SELECT EXTRACT(YEAR FROM order_date), phone FROM orders JOIN customers USING (city)",
            "-m",
        ),
        (
            "SELECT phone.upper(), c.phone.upper(), c.to_json(), name.upper(), pg_catalog.now() FROM customers c",
            "mmm--",
        ),
        (
            "SELECT date, CAST(id AS date) FROM (SELECT id, phone AS date FROM customers) t",
            "m-",
        ),
        (
            "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY phone) FROM customers",
            "m",
        ),
        (
            "UPDATE customers SET name = 'x' WHERE id = 1 RETURNING id, phone",
            "-m",
        ),
        (
            "WITH RECURSIVE r(a, b, c) AS (SELECT phone, '', '' FROM customers UNION SELECT '', a, b FROM r) SELECT c FROM r",
            "m",
        ),
    ];
    for (text, expected) in cases {
        let prepared = prepare(&profile, text, |request| {
            (request.policy, request.permissions) = (&policy, Permissions::FULL)
        });
        let masked = prepared
            .expect(text)
            .masks
            .resolve(&vec!["x"; expected.len()])
            .expect(text);
        assert_eq!(
            masked
                .iter()
                .map(|one| if one.is_some() { 'm' } else { '-' })
                .collect::<String>(),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_star_is_checked_against_the_labels() {
    let policy = policy(&["phone"], &[]);
    let plan = prepare(&profile("postgres"), "SELECT * FROM customers", |request| {
        request.policy = &policy
    })
    .unwrap()
    .masks;
    assert_eq!(
        plan.resolve(&["id", "name", "city", "email", "PHONE", "vip"])
            .unwrap()[4]
            .as_deref(),
        Some("phone")
    );
}

#[test]
fn a_result_that_differs_from_the_plan_is_masked_by_label_or_refused() {
    let policy = policy(&["phone", "*_secret"], &[]);
    for (text, labels, expected) in [
        (
            "SELECT * FROM customers",
            "id name city phone email vip",
            "---m--",
        ),
        ("SELECT * FROM customers", "id name city email vip", "-----"),
        (
            "SELECT * FROM customers",
            "id name city email mobile vip",
            "----m-",
        ),
        (
            "SELECT 1, *, phone FROM customers",
            "1 id name_secret x",
            "--mm",
        ),
        ("SELECT * FROM \"OrderItems\"", "id unitprice phone", "--m"),
        ("SELECT * FROM \"OrderItems\"", "id unitprice_secret", "-m"),
        (
            "SELECT * FROM \"OrderItems\" a, \"OrderItems\" b",
            "id phone id:1 phone:1",
            "-m-m",
        ),
        (
            "SELECT o.*, upper(phone), o.* FROM orders o, customers",
            "id upper id",
            "refused",
        ),
        (
            "SELECT * FROM customers UNION SELECT * FROM customers",
            "id name",
            "refused",
        ),
        ("SELECT id, phone FROM customers", "id", "refused"),
    ] {
        let prepared = prepare(&profile("postgres"), text, |request| {
            request.policy = &policy
        });
        let labels: Vec<_> = labels.split(' ').collect();
        let found = match prepared.expect(text).masks.resolve(&labels) {
            Ok(origins) => origins
                .iter()
                .map(|one| if one.is_some() { 'm' } else { '-' })
                .collect(),
            Err(_) => "refused".to_owned(),
        };
        assert_eq!(found, expected, "{text}: {labels:?}");
    }
}

#[test]
fn a_name_of_three_parts_keeps_its_database() {
    let prepared = prepare(
        &profile("postgres"),
        "SELECT 1 FROM other.public.orders, shop.public.orders",
        |_| {},
    );
    assert_eq!(
        prepared.unwrap().tables,
        [
            TableName::new("other.public", "orders"),
            TableName::new("public", "orders")
        ]
    );
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let policy = policy(&["customers.phone"], &[]);
    for (engine, text) in [
        (
            "postgres",
            "INSERT INTO orders (note) SELECT phone FROM customers",
        ),
        ("postgres", "UPDATE customers SET name = phone WHERE id = 1"),
        ("postgres", "SELECT phone INTO copy FROM customers"),
        (
            "postgres",
            "CREATE VIEW v AS SELECT phone AS p FROM customers",
        ),
        ("postgres", "ALTER TABLE customers RENAME phone TO p"),
        ("postgres", "SELECT * FROM customers NATURAL JOIN orders"),
        ("postgres", "SELECT (c).* FROM customers c"),
        ("postgres", "SELECT histogram_bounds FROM pg_stats"),
        ("postgres", "SELECT * FROM my_function()"),
        ("postgres", "COPY customers TO STDOUT"),
        (
            "postgres",
            "WITH RECURSIVE a AS (SELECT p FROM b), b AS (SELECT phone p FROM customers) SELECT p FROM a",
        ),
        (
            "sqlite",
            "WITH a AS (SELECT id FROM orders), orders AS (SELECT phone id FROM customers) SELECT id FROM a",
        ),
        ("sqlite", "SELECT phone FROM 'customers'"),
        ("sqlite", "SELECT 'c'.phone FROM customers c"),
        (
            "sqlite",
            "SELECT interval - 0 day FROM (SELECT phone AS interval FROM customers)",
        ),
        (
            "postgres",
            "SELECT high_priority x FROM (SELECT phone AS high_priority, 1 AS x FROM customers) t",
        ),
        ("duckdb", "SELECT COLUMNS('ph.*') FROM customers"),
        (
            "mariadb",
            "EXPLAIN FORMAT=JSON SELECT 1 FROM orders, customers c WHERE c.id = 1 AND note = phone",
        ),
        ("sqlserver", "SELECT phone FROM customers FOR JSON PATH"),
        ("sqlserver", "SELECT name FROM other.public.customers"),
        ("sqlserver", "SELECT 1 FROM customers WHERE RAND(phone) > 0"),
        (
            "mariadb",
            "SELECT COUNT(LAST_INSERT_ID(p + 0)) FROM (SELECT phone p FROM customers) t",
        ),
        (
            "mariadb",
            "EXPLAIN SELECT 1 FROM customers JOIN customers b USING (phone)",
        ),
        (
            "mariadb",
            "EXPLAIN SELECT 1 FROM customers NATURAL JOIN customers b",
        ),
    ] {
        let result = prepare(&profile(engine), text, |request| {
            (request.policy, request.permissions) = (&policy, Permissions::FULL)
        });
        assert!(result.expect_err(text).message.contains("--mask"), "{text}");
    }
}

#[test]
fn scope_covers_every_way_to_name_a_table() {
    let policy = policy(&[], &["ord*", "p*"]);
    assert!(policy.allows_table(&TableName::new("public", "ORDERS")));
    for (engine, text, allowed) in [
        (
            "postgres",
            "WITH t AS (SELECT * FROM public.orders) SELECT * FROM t, generate_series(1, 2)",
            true,
        ),
        ("postgres", "SHOW server_version", true),
        ("postgres", "SELECT * FROM shop.public.orders", true),
        ("postgres", "SELECT * FROM other.public.orders", false),
        (
            "postgres",
            "SELECT * INTO other.public.orders FROM orders",
            false,
        ),
        ("postgres", "DROP TABLE prod.public.orders", false),
        ("postgres", "TRUNCATE orders, prod.public.orders", false),
        (
            "postgres",
            "COMMENT ON COLUMN public.orders.id IS 'x'",
            true,
        ),
        (
            "postgres",
            "CREATE TABLE orders_2 AS SELECT * FROM orders",
            true,
        ),
        (
            "postgres",
            "SELECT (SELECT 1 FROM ONLY customers) FROM orders",
            false,
        ),
        (
            "postgres",
            "SELECT 1 FROM orders WHERE id IN (TABLE customers)",
            false,
        ),
        (
            "postgres",
            "WITH customers AS (SELECT * FROM customers) SELECT * FROM customers",
            false,
        ),
        ("postgres", "SELECT * FROM pg_stats", false),
        (
            "postgres",
            "SELECT * FROM information_schema.parameters",
            false,
        ),
        ("postgres", "EXPLAIN SELECT * FROM customers", false),
        (
            "postgres",
            "DELETE FROM orders USING customers WHERE true",
            false,
        ),
        ("postgres", "DROP TABLE orders, customers", false),
        ("mariadb", "SELECT 1 FROM DUAL", true),
        ("mariadb", "SHOW CREATE TABLE orders", true),
        ("mariadb", "DESCRIBE customers", false),
        ("mariadb", "SHOW TABLES", false),
        ("sqlite", "PRAGMA table_info(orders)", true),
        ("sqlite", "PRAGMA table_info('customers')", false),
        (
            "sqlite",
            "SELECT 1 FROM orders WHERE id IN customers",
            false,
        ),
        (
            "sqlite",
            "SELECT * FROM pragma_table_info('customers')",
            false,
        ),
    ] {
        let result = prepare(&profile(engine), text, |request| {
            (request.policy, request.permissions) = (&policy, Permissions::FULL);
            request.confirm = true;
        });
        assert_eq!(
            result
                .as_ref()
                .err()
                .map(|error| error.message.contains("--tables")),
            (!allowed).then_some(true),
            "{text}: {result:?}"
        );
    }
}

#[test]
fn a_wrong_pattern_is_a_setup_error() {
    for mask in ["a.b.c.d", "a..b", "[", ""] {
        assert!(
            Policy::new(&[mask.to_owned()], &[])
                .unwrap_err()
                .message
                .contains("--mask")
        );
    }
}
