//! The built bridge, in a cache that all of a user's clusters share.
//!
//! ```text
//! jars-DIGEST/               Hadoop's jars, fetched by Maven
//! bridge-DIGEST/lib/         bridge.jar, and links to those
//! bridge-DIGEST/JDK.jsa      that JDK's archive of the classes that a job loads
//! ```
//!
//! Each appears whole, in one rename, and never changes.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use protocol::{Context, Error, ErrorKind, Result};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::jdk::{self, Jdk};
use crate::sources::{FILES, POM};

/// Names a folder of jars to use in place of Maven's.
const OFFLINE_ENV: &str = "HOWDAH_JAVA_JARS";
const OWN_JAR: &str = "bridge.jar";
/// Where a packaged Howdah has its bridge's jars, from the binary's folder.
const PACKAGED: &str = "../share/howdah/java";

/// A folder whose `lib/` holds everything that a JVM of ours runs on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bridge {
    pub dir: PathBuf,
}

impl Bridge {
    /// The user's bridge, which is built if this is its first use.
    pub fn get(jdk: &Jdk) -> Result<Self> {
        let offline = env::var_os(OFFLINE_ENV).filter(|dir| !dir.is_empty());
        let offline = offline.map(std::path::absolute).transpose()?;
        let named = offline
            .as_deref()
            .unwrap_or(Path::new(""))
            .to_string_lossy();
        let recipe = FILES.iter().map(|(_, text)| *text).chain([POM, &named]);
        let name = format!("bridge-{}", digest(recipe));
        let dir = cached(&name, |dir| {
            // A copy, because the class archive goes beside it and an installation may be read-only.
            let packaged = env::current_exe()?.with_file_name(PACKAGED).join(&name);
            if packaged.exists() {
                return link_all(&jars_in(&packaged)?, &dir.join("lib"));
            }
            let jars = match &offline {
                Some(jars) => jars.clone(),
                None => cached(&format!("jars-{}", digest([POM])), |dir| fetch(jdk, dir))?,
            };
            build(jdk, &jars, dir)
        });
        dir.map(|dir| Self { dir })
    }

    /// Its jars, ours first, so that what it holds overrides Hadoop's.
    pub fn jars(&self) -> Result<Vec<PathBuf>> {
        let mut jars = jars_in(&self.dir.join("lib"))?;
        jars.sort_by_key(|jar| !jar.ends_with(OWN_JAR));
        Ok(jars)
    }

    /// Makes `java` run on the bridge and then `more`, and start from the archive if there is one.
    pub fn apply(&self, jdk: &Jdk, more: &[PathBuf], java: &mut Command) -> Result<()> {
        if self.archive(jdk).exists() {
            java.arg(option("-XX:SharedArchiveFile=", &self.archive(jdk)));
        }
        java.arg("-cp").arg(join(self.jars()?.iter().chain(more))?);
        Ok(())
    }

    /// Where the archive of classes for `jdk` is, or will be.
    pub fn archive(&self, jdk: &Jdk) -> PathBuf {
        let name = digest([&*jdk.home.to_string_lossy(), &jdk.version]);
        self.dir.join(format!("{name}.jsa"))
    }

    /// Archives the classes that a driver has listed, which halves the start of every later JVM.
    pub fn make_archive(&self, jdk: &Jdk, list: &Path) -> Result<()> {
        let lock = File::create(self.dir.join("archive.lock"))?;
        if lock.try_lock().is_err() || self.archive(jdk).exists() {
            return Ok(());
        }
        eprintln!("Preparing Java to start faster (once)");
        let partial = self.dir.join("partial.jsa");
        let mut dump = jdk.java(&["-Xshare:dump"], &[]);
        dump.arg(option("-XX:SharedClassListFile=", list));
        dump.arg(option("-XX:SharedArchiveFile=", &partial));
        dump.arg("-cp").arg(join(&self.jars()?)?);
        // If this JVM cannot, an empty archive, which it ignores, keeps it from trying again.
        if !dump.stdin(Stdio::null()).output()?.status.success() {
            let _ = fs::remove_file(&partial);
            File::create(&partial)?;
        }
        File::open(&partial)?.sync_all()?;
        Ok(fs::rename(partial, self.archive(jdk))?)
    }
}

/// An option that ends in a path.
pub fn option(name: &str, path: &Path) -> OsString {
    OsString::from_iter([name.as_ref(), path.as_os_str()])
}

/// A class path.
pub fn join<'a>(entries: impl IntoIterator<Item = &'a PathBuf>) -> Result<OsString> {
    env::join_paths(entries).map_err(|_| Error::invalid("a class path cannot hold a colon"))
}

/// The jars of a folder, by name.
pub fn jars_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir).context(|| dir.display())?.flatten();
    let mut jars: Vec<_> = entries.map(|entry| entry.path()).collect();
    jars.retain(|path| path.extension().is_some_and(|it| it == "jar"));
    jars.sort();
    Ok(jars)
}

/// The folder `name` of the cache, which `fill` makes if nobody has.
fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let no_home = || Error::invalid("there is no home directory: set XDG_CACHE_HOME");
    let cache = dirs::cache_dir().ok_or_else(no_home)?.join("howdah/java");
    let dir = cache.join(name);
    if dir.exists() {
        return Ok(dir);
    }
    fs::create_dir_all(&cache).context(|| cache.display())?;
    let lock = File::create(dir.with_extension("lock"))?;
    lock.lock()?;
    if !dir.exists() {
        let partial = dir.with_extension("partial");
        if partial.exists() {
            fs::remove_dir_all(&partial)?;
        }
        fs::create_dir(&partial)?;
        fill(&partial)?;
        for entry in walkdir::WalkDir::new(&partial).into_iter().flatten() {
            File::open(entry.path())?.sync_all()?;
        }
        fs::rename(partial, &dir)?;
    }
    Ok(dir)
}

fn fetch(jdk: &Jdk, dir: &Path) -> Result<()> {
    eprintln!("Fetching Hadoop's client jars with Maven (once, about 65 MB)");
    fs::write(dir.join("pom.xml"), POM)?;
    let mut maven = Command::new("mvn");
    maven.arg("--batch-mode").current_dir(dir);
    run(maven.env("JAVA_HOME", &jdk.home)).map_err(|error| {
        let cause = match error.kind() {
            ErrorKind::NotFound => "Maven is missing: install it (apt install maven)",
            _ => "Maven could not fetch Hadoop's jars: see its message above",
        };
        Error::other(format!(
            "{cause}, or name a folder of jars with {OFFLINE_ENV}"
        ))
    })
}

fn build(jdk: &Jdk, jars: &Path, dir: &Path) -> Result<()> {
    let mut javac = jdk.javac()?;
    let found = jars_in(jars)?;
    let is_api = |jar: &&PathBuf| jar.to_string_lossy().contains("/hadoop-client-api");
    let api = found.iter().find(is_api).ok_or_else(|| {
        let jars = jars.display();
        Error::invalid(format!(
            "{jars} has no hadoop-client-api jar; docs/java-jobs.md lists the jars"
        ))
    })?;
    eprintln!("Building the Java bridge (once)");
    let (lib, work) = (dir.join("lib"), tempfile::tempdir_in(dir)?);
    link_all(&found, &lib)?;

    javac.args([
        "-J-XX:TieredStopAtLevel=1",
        "-nowarn",
        "-proc:none",
        "--release",
    ]);
    javac.arg(jdk::OLDEST.to_string());
    javac.arg("-cp").arg(join(&found)?);
    for (name, text) in FILES {
        let path = work.path().join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(&path, text)?;
        javac.args(name.ends_with(".java").then_some(path));
    }
    run(&mut javac).context(|| "cannot build the Java bridge")?;
    copy_defaults(api, work.path()).context(|| api.display())?;
    Ok(pack(work.path(), &lib.join(OWN_JAR))?)
}

fn link_all(jars: &[PathBuf], lib: &Path) -> Result<()> {
    fs::create_dir(lib)?;
    for jar in jars {
        let copy = lib.join(jar.file_name().unwrap_or_default());
        fs::hard_link(jar.canonicalize()?, &copy).or_else(|_| fs::copy(jar, &copy).map(drop))?;
    }
    Ok(())
}

/// Every `new Configuration()` parses Hadoop's defaults, of which two thirds are descriptions.
fn copy_defaults(api: &Path, into: &Path) -> io::Result<()> {
    let mut api = ZipArchive::new(File::open(api)?)?;
    for name in ["core-default.xml", "mapred-default.xml", "yarn-default.xml"] {
        let mut text = String::new();
        api.by_name(name)?.read_to_string(&mut text)?;
        for (open, close) in [("<!--", "-->"), ("<description>", "</description>")] {
            let pieces = text.split(close);
            let kept = pieces.map(|piece| piece.split_once(open).map_or(piece, |(kept, _)| kept));
            text = kept.collect();
        }
        fs::write(into.join(name), text)?;
    }
    Ok(())
}

fn pack(dir: &Path, jar: &Path) -> io::Result<()> {
    let mut jar = ZipWriter::new(File::create(jar)?);
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for entry in walkdir::WalkDir::new(dir).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() && path.extension().is_none_or(|it| it != "java") {
            let name = path.strip_prefix(dir).map_err(io::Error::other)?;
            jar.start_file(name.to_string_lossy(), stored)?;
            jar.write_all(&fs::read(path)?)?;
        }
    }
    Ok(jar.finish().map(drop)?)
}

/// Standard output may be on its way into `$(hadoop classpath)`, so a tool's goes to standard error.
fn run(tool: &mut Command) -> Result<()> {
    match tool.stdin(Stdio::null()).stdout(io::stderr()).status()? {
        status if status.success() => Ok(()),
        status => Err(Error::other(status)),
    }
}

fn digest<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = blake3::Hasher::new();
    for text in texts {
        hasher.update(text.as_bytes());
    }
    hasher.finalize().to_hex()[..16].to_owned()
}
