//! The process's one JVM, started at first need.

use std::process::{Command, Stdio};

use jni::objects::{JByteArray, JClassLoader, JObject};
use jni::refs::Global;
use jni::{InitArgsBuilder, JNIVersion, JavaVM, jni_sig, jni_str};
use once_cell::sync::OnceCell;
use tempfile::TempDir;

use super::wire::{JavaReply, JavaRequest};
use crate::config::JavaSettings;
use crate::model::{Error, Result};
use crate::platform::java::{self, Java};

static BOOT_CLASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/classes/anydb/Boot.class"));
static BUNDLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/bridge.bundle"));
static JVM: OnceCell<Jvm> = OnceCell::new();

const SMALL_COLLECTOR: &str = "-XX:+UseSerialGC";
/// Leaves out the JVM's best compiler, which takes 30 MB and repays that only on many rows. A model
/// makes few calls, so the other starts after a fifth of the usual number.
const FOR_QUERIES: [&str; 5] = [
    "-XX:TieredStopAtLevel=1",
    "-XX:Tier0InvokeNotifyFreqLog=4",
    "-XX:Tier3InvocationThreshold=40",
    "-XX:Tier3MinInvocationThreshold=20",
    "-XX:Tier3CompileThreshold=400",
];
/// With less room for new objects, each fetch outlives a collection, and collecting takes a quarter of an export.
const HEAP_FOR_BULK: [&str; 2] = ["-Xms48m", "-Xmn32m"];
const OPTIONS: [&str; 8] = [
    "-Xms8m",
    "-Xmx512m",
    // Leaves signals to anydb.
    "-Xrs",
    "-XX:-UsePerfData",
    // Drivers pass wall clocks through the JVM's zone, and UTC is the one with no hour missing.
    "-Duser.timezone=UTC",
    "-Dfile.encoding=UTF-8",
    "-Djava.awt.headless=true",
    // Keeps the working folder off the class path.
    "-Djava.class.path=anydb-has-no-class-path",
];
/// The JVM reads further options from these.
const OPTION_VARIABLES: [&str; 2] = ["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"];

struct Jvm {
    machine: JavaVM,
    boot: Global<JObject<'static>>,
    /// Its temporary folder, where drivers unpack their native libraries.
    scratch: Option<TempDir>,
}

/// The process ends without the JVM's own clean-up, which would wait for any driver that hangs.
pub fn remove_scratch() {
    if let Some(scratch) = JVM.get().and_then(|jvm| jvm.scratch.as_ref()) {
        let _ = std::fs::remove_dir_all(scratch);
    }
}

/// The way to one connection's `Dispatcher` on the Java side.
pub struct Channel {
    machine: &'static JavaVM,
    object: Global<JObject<'static>>,
}

impl Channel {
    pub fn new(settings: &JavaSettings) -> Result<Self> {
        let jvm = JVM.get_or_try_init(|| start(settings))?;
        let object = jvm.machine.attach_current_thread(|env| {
            let dispatcher = env.call_method(
                &jvm.boot,
                jni_str!("newDispatcher"),
                jni_sig!("()Ljava/lang/Object;"),
                &[],
            )?;
            env.new_global_ref(dispatcher.l()?)
        });
        Ok(Self {
            machine: &jvm.machine,
            object: object.map_err(failed)?,
        })
    }

    pub fn call(&self, request: &JavaRequest) -> Result<JavaReply> {
        let bytes = self.machine.attach_current_thread(|env| {
            let request = env.byte_array_from_slice(request.bytes())?;
            let reply = env.call_method(
                &self.object,
                jni_str!("apply"),
                jni_sig!("([B)[B"),
                &[(&request).into()],
            )?;
            let reply = env.cast_local::<JByteArray<'_>>(reply.l()?)?;
            env.convert_byte_array(reply)
        });
        JavaReply::open(bytes.map_err(failed)?)
    }

    pub fn cancel(&self) {
        let cancelled = self.machine.attach_current_thread(|env| {
            env.call_method(&self.object, jni_str!("run"), jni_sig!("()V"), &[])?
                .v()
        });
        if let Err(error) = cancelled {
            tracing::warn!("could not cancel a statement: {error}");
        }
    }
}

fn failed(error: jni::errors::Error) -> Error {
    Error::internal(format!(
        "The JVM failed: {}",
        error.to_string().lines().next().unwrap_or_default()
    ))
}

fn start(settings: &JavaSettings) -> Result<Jvm> {
    let java = java::find(settings.home.as_deref())?;
    let inherited = OPTION_VARIABLES
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .collect::<Vec<_>>();
    let given = settings.options.iter().chain(&inherited);
    let added: Vec<_> = given
        .flat_map(|options| options.split_whitespace())
        .collect();
    let has_collector = added
        .iter()
        .any(|option| option.starts_with("-XX:+Use") && option.ends_with("GC"));
    let sizes_heap = added.iter().any(|option| option.starts_with("-Xm"));
    let scratch = TempDir::with_prefix("anydb-jvm-").ok();
    let scratch_option = scratch
        .as_ref()
        .map(|folder| format!("-Djava.io.tmpdir={}", folder.path().display()));
    let mut options = OPTIONS.to_vec();
    options.extend(scratch_option.as_deref());
    if !settings.is_for_bulk {
        options.extend(FOR_QUERIES);
    } else if !sizes_heap {
        options.extend(HEAP_FOR_BULK);
    }
    if !has_collector {
        options.push(SMALL_COLLECTOR);
    }
    options.extend(settings.options.iter().map(String::as_str));
    if !added.is_empty() {
        try_options(&java, &options)?;
    }

    let not_started = |cause: String| {
        Error::setup(format!(
            "The Java runtime in {} did not start: {cause}",
            java.home.display()
        ))
        .advise(
            "It must be Java 8 or later, built for this machine. Name another with --java-home.",
        )
    };
    let arguments = options
        .iter()
        .fold(InitArgsBuilder::new(), |arguments, option| {
            arguments.option(*option)
        });
    let arguments = arguments
        .version(JNIVersion::V1_8)
        .build()
        .map_err(|error| not_started(error.to_string()))?;
    java.prepare_loading();
    let machine = JavaVM::with_libjvm(arguments, || Ok(&java.library)).map_err(|error| {
        let cause = std::error::Error::source(&error)
            .map(|cause| format!(": {cause}"))
            .unwrap_or_default();
        not_started(format!("{error}{cause}"))
    })?;
    let boot = machine.attach_current_thread(|env| {
        let system = JClassLoader::get_system_class_loader(env)?;
        let class = env.define_class(Some(jni_str!("anydb/Boot")), &system, BOOT_CLASS)?;
        let bundle = env.byte_array_from_slice(BUNDLE)?;
        let boot = env.new_object(&class, jni_sig!("([B)V"), &[(&bundle).into()])?;
        env.new_global_ref(boot)
    });
    tracing::debug!("started the JVM in {}", java.home.display());
    Ok(Jvm {
        boot: boot.map_err(failed)?,
        machine,
        scratch,
    })
}

/// A JVM that cannot honour its options ends the whole process, so they are first tried in another.
fn try_options(java: &Java, options: &[&str]) -> Result<()> {
    let tried = Command::new(java.program())
        .args(options)
        .arg("-version")
        .stdin(Stdio::null())
        .output();
    match tried {
        Ok(output) if !output.status.success() => {
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
                .trim()
                .replace('\n', " ");
            Err(
                Error::setup(format!("Java does not start with its options: {said}")).advise(
                    format!(
                        "Correct --jvm-option, or {}.",
                        OPTION_VARIABLES.join(" or ")
                    ),
                ),
            )
        }
        _ => Ok(()),
    }
}
