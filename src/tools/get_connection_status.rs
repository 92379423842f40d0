//! `get_connection_status`: what a source is, what it allows and how well it is protected.

use serde_json::{Value, json};

use super::budget::{unless_empty, without_nulls};
use super::{Context, Offer, Reply, Tool};
use crate::model::{ErrorKind, Permission, Result};
use crate::pool::{Access, Mode};
use crate::source::Source;

pub struct GetConnectionStatus;

impl Tool for GetConnectionStatus {
    fn name(&self) -> &str {
        "get_connection_status"
    }

    fn description(&self, _: &Offer) -> String {
        "The database's type, version, permissions and read-only protection.".into()
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let sources = context.toolbox.offer(&context.caller).sources;
        Ok(match context.source() {
            Ok(source) => status(context, source, check(context, source).err().map(|error| error.message)),
            // An overview connects to nothing, so that one dead source cannot hold it up.
            Err(_) if sources.len() > 1 && context.arguments.get("source").is_none() => {
                let unopened = |source: &Source| {
                    source
                        .pool
                        .connector
                        .settled()
                        .is_none()
                        .then(|| "Not connected yet. Name this source to check it.".to_owned())
                };
                let all: Vec<_> = sources.iter().map(|source| status(context, source, unopened(source))).collect();
                json!({ "connected": all.iter().any(|status| status["connected"] == true), "sources": all })
            }
            Err(error) if sources.is_empty() => json!({ "connected": false, "message": error.message }),
            Err(error) => return Err(error),
        }
        .into())
    }
}

/// Asks the database, so that "connected" is true of this moment.
fn check(context: &Context, source: &Source) -> Result<()> {
    source.tables_for(&context.work)?;
    if !context.work.session.slot(&source.pool).is_free() {
        return Ok(());
    }
    loop {
        let mut lease = source.pool.acquire(&context.work.call, Access::Catalog)?;
        if lease.held.is_anything() {
            return Ok(());
        }
        match lease.enter(Mode::Read) {
            Ok(()) if !lease.is_reused() || lease.is_alive() => return Ok(()),
            Err(error) if error.kind != ErrorKind::Connection || !lease.is_reused() => {
                return Err(error);
            }
            _ => {}
        }
    }
}

fn status(context: &Context, source: &Source, trouble: Option<String>) -> Value {
    let (settings, endpoint) = (&source.settings, &source.settings.endpoint);
    let (profile, settled) = (
        source.pool.connector.profile(),
        source.pool.connector.settled(),
    );
    let permissions = context.caller.principal().permissions_on(settings);
    let slot = source.pool.slot(context.work.session.id);
    let (cache, server) = (
        source.catalog.status(),
        settled.as_ref().map(|settled| &settled.server),
    );
    let by_parts = endpoint.file.is_none()
        && endpoint.url.is_none()
        && endpoint.dsn.is_none()
        && endpoint.connection_string.is_none();
    without_nulls(json!({
        "connected": trouble.is_none(),
        "message": trouble,
        "source": settings.name,
        "description": settings.description,
        "type": profile.as_ref().map(|profile| &profile.name),
        "host": endpoint.host.as_deref().or(by_parts.then_some("localhost")),
        "port": endpoint.port.or_else(|| profile.as_ref().filter(|_| by_parts)?.default_port),
        "database": endpoint.database,
        "filePath": endpoint.file,
        "dsn": endpoint.dsn,
        "schema": settled.as_ref().map(|settled| &settled.default_schema).filter(|schema| !schema.is_empty()),
        "product": server.map(|server| &server.product),
        "version": server.map(|server| &server.version),
        "via": server.map(|server| server.bridge),
        "driver": server.map(|server| &server.driver),
        "variants": settled.as_ref().and_then(|settled| unless_empty(settled.variants.clone())),
        "permissionMode": permissions.mode(),
        "permissions": permissions.iter().map(Permission::name).collect::<Vec<_>>(),
        "readOnlyProtection": profile.as_ref().map(|profile| json!({ "strength": profile.read_only.strength, "summary": profile.read_only.summary })),
        "behindPooler": settled.as_ref().and_then(|settled| settled.is_behind_pooler().then_some(true)),
        "leftOnConnection": settled.as_ref().and_then(|settled| unless_empty(settled.left_on_connection(endpoint))),
        "inTransaction": slot.state().transaction.then_some(true),
        "lost": slot.loss().map(|loss| format!("{} {}", loss.account, loss.next_step())),
        "pool": source.pool.status(),
        "schemaCache": { "cached": cache.cached_at.is_some(), "hitRate": cache.hit_rate() },
    }))
}
