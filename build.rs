//! Compiles the JVM bridge, so that the installed binary needs only a Java runtime.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=jvm-bridge");
    println!("cargo::rerun-if-changed=driver-profiles");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    if let Err(error) = bundle_bridge(&out) {
        println!("cargo::error={error}");
    }
    if env::var_os("CARGO_CFG_UNIX").is_some() {
        // odbc-sys asks the linker for libodbc, but src/platform/odbc_forwarders.rs defines its functions and
        // loads the real library at first need. An empty archive answers the linker.
        fs::write(out.join("libodbc.a"), "!<arch>\n")?;
        println!("cargo::rustc-link-search=native={}", out.display());
    }
    Ok(())
}

/// Writes `bridge.bundle`: each class's name and code, with their lengths, as `Boot.java` reads them.
fn bundle_bridge(out: &Path) -> Result<(), Box<dyn Error>> {
    let classes = out.join("classes");
    if classes.exists() {
        fs::remove_dir_all(&classes)?;
    }
    fs::create_dir(&classes)?;
    compile(&files(Path::new("jvm-bridge/anydb"), "java")?, &classes)?;
    let mut bundle = Vec::new();
    for class in files(&classes.join("anydb"), "class")? {
        let name = format!("anydb.{}", class.file_stem().unwrap_or_default().display());
        let code = fs::read(&class)?;
        bundle.extend(u16::try_from(name.len())?.to_be_bytes());
        bundle.extend(name.as_bytes());
        bundle.extend(u32::try_from(code.len())?.to_be_bytes());
        bundle.extend(code);
    }
    Ok(fs::write(out.join("bridge.bundle"), bundle)?)
}

fn compile(sources: &[PathBuf], classes: &Path) -> Result<(), String> {
    let in_home = env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin").join("javac"));
    let javac = in_home.filter(|javac| javac.exists() || javac.with_extension("exe").exists());
    let javac = javac.unwrap_or_else(|| "javac".into());
    let is_java_8 = Command::new(&javac)
        .arg("-version")
        .output()
        .map_err(|error| {
            format!("Building anydb needs a JDK, 8 or later, but javac did not run: {error}. Run scripts/setup, or set JAVA_HOME.")
        })?
        .stderr
        .starts_with(b"javac 1.8");
    let release: &[&str] = if is_java_8 { &[] } else { &["--release", "8"] };
    let compiled = Command::new(&javac)
        .args(release)
        .args([
            "-J-XX:TieredStopAtLevel=1",
            "-encoding",
            "UTF-8",
            "-nowarn",
            "-d",
        ])
        .arg(classes)
        .args(sources)
        .status();
    match compiled {
        Ok(status) if status.success() => Ok(()),
        _ => Err("javac could not compile jvm-bridge; its messages follow.".into()),
    }
}

fn files(folder: &Path, extension: &str) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    paths.sort();
    Ok(paths)
}
