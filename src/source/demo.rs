//! The sample shop behind `--demo`.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::ToSpan;

use super::{Query, Session, Source, ToolCall};
use crate::bridge::{self, Rows};
use crate::config::{Endpoint, MetricsFile, SourceSettings};
use crate::model::{Error, Permissions, Result};
use crate::profile::parse_toml;

#[derive(serde::Deserialize)]
struct Shop {
    /// Profiles of embedded engines, in order of preference.
    engines: Vec<String>,
    description: String,
    tables: Vec<String>,
    cities: Vec<String>,
    names: Vec<String>,
    /// Each with its category and its price in cents.
    products: Vec<(String, String, u64)>,
    notes: indexmap::IndexMap<String, crate::config::TableNote>,
}

const CUSTOMERS: u64 = 40;
const ORDERS: u64 = 600;
const STATUSES: [&str; 8] = [
    "paid", "paid", "paid", "shipped", "shipped", "shipped", "pending", "refunded",
];
const CHANNELS: [&str; 6] = ["web", "web", "app", "app", "app", "store"];

fn shop() -> Result<Shop> {
    parse_toml("demo/shop.toml", include_str!("../../demo/shop.toml"))
}

/// The operator's own, to try them on the shop, or else the shop's.
fn metrics(template: &SourceSettings) -> Result<Arc<MetricsFile>> {
    if !template.metrics.metrics.is_empty() || !template.metrics.queries.is_empty() {
        return Ok(template.metrics.clone());
    }
    MetricsFile::parse("demo/metrics.toml", include_str!("../../demo/metrics.toml")).map(Arc::new)
}

/// The demo's settings, on the first embedded engine whose driver is present. Its file goes in
/// `folder`, and is filled at first use.
pub fn settings(template: &SourceSettings, folder: &Path) -> Result<SourceSettings> {
    let shop = shop()?;
    let endpoint = Endpoint {
        file: Some(folder.join("shop")),
        create: true,
        ..template.endpoint.clone()
    };
    let mut causes = Vec::new();
    for profile in shop
        .engines
        .iter()
        .filter_map(|name| template.registry.get(name).ok())
    {
        match bridge::choose(&profile, &endpoint) {
            Ok(_) => {
                let (profile, description) = (Some(Arc::new(profile)), Some(shop.description));
                return Ok(SourceSettings {
                    name: "demo".into(),
                    profile,
                    endpoint,
                    description,
                    notes: shop.notes,
                    metrics: metrics(template)?,
                    ..template.clone()
                });
            }
            Err(error) => causes.push(error.message),
        }
    }
    let missing = Error::setup(
        "The demo needs a driver for SQLite or H2. On Debian or Ubuntu: `sudo apt-get install libsqliteodbc`. Anywhere with Java: `anydb driver install h2`.",
    );
    Err(causes.iter().take(1).fold(missing, Error::advise))
}

/// Fills the demo's database through a source that may write, whatever the caller's may.
pub(super) fn fill(settings: &SourceSettings) -> Result<()> {
    const TIMEOUT: Duration = Duration::from_secs(60);
    let owner = SourceSettings {
        permissions: Permissions::FULL,
        masks: Vec::new(),
        tables: Vec::new(),
        audit_log: None,
        ..settings.clone()
    };
    let source = Source::new(owner)?;
    let _ = source.filled.set(());
    let work = ToolCall::new(Session::new("demo", Permissions::FULL, false), TIMEOUT);
    let filled = statements(&shop()?).iter().try_for_each(|text| {
        source
            .query(
                &work,
                &Query {
                    text,
                    may_write: true,
                    ..Query::default()
                },
                &mut Rows::default(),
            )
            .map(drop)
    });
    source.close(TIMEOUT);
    filled
}

/// The same shop every time, dated back from today so that "the last 7 days" has an answer.
fn statements(shop: &Shop) -> Vec<String> {
    let mut state = 7_u64;
    let mut below = |limit: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    };
    let money = |cents: u64| format!("{}.{:02}", cents / 100, cents % 100);
    let [mut customers, mut products, mut orders, mut items] =
        ["customers", "products", "orders", "order_items"]
            .map(|table| format!("INSERT INTO {table} VALUES "));
    for id in 1..=CUSTOMERS {
        let (name, city) = (
            &shop.names[below(shop.names.len())],
            &shop.cities[below(shop.cities.len())],
        );
        let _ = write!(
            customers,
            "({id}, '{name} {id}', '{city}', 'user{id}@example.com', '1380000{id:04}', {}),",
            id % 4 == 0
        );
    }
    for ((name, category, cents), id) in shop.products.iter().zip(1..) {
        let _ = write!(
            products,
            "({id}, '{name}', '{category}', {}),",
            money(*cents)
        );
    }
    let today = jiff::ZonedDateTime::now().date();
    for id in 1..=ORDERS {
        let mut total = 0;
        for line in 1..=1 + below(3) {
            let (product, quantity) = (below(shop.products.len()), 1 + below(3) as u64);
            let cents = shop.products[product].2;
            total += cents * quantity;
            let _ = write!(
                items,
                "({id}, {line}, {}, {quantity}, {}),",
                product + 1,
                money(cents)
            );
        }
        let day = today.saturating_sub((below(if id % 10 == 0 { 14 } else { 365 }) as i64).days());
        let (customer, city) = (
            1 + below(CUSTOMERS as usize),
            &shop.cities[below(shop.cities.len()).min(below(shop.cities.len() + 2))],
        );
        let (channel, status) = (
            CHANNELS[below(CHANNELS.len())],
            STATUSES[below(STATUSES.len())],
        );
        let _ = write!(
            orders,
            "({id}, {customer}, '{city}', '{channel}', '{status}', {}, '{day}', '{day} {:02}:{:02}:00'),",
            money(total),
            below(24),
            below(60)
        );
    }
    shop.tables
        .iter()
        .cloned()
        .chain(
            [customers, products, orders, items].map(|text| text.trim_end_matches(',').to_owned()),
        )
        .collect()
}
