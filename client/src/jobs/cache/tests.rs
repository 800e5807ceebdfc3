use protocol::{ErrorKind, Settings};
use tempfile::TempDir;

use super::*;

/// A cache, a working directory and the user's own files, side by side.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        fs::create_dir(machine.path("work")).unwrap();
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn ship(&self, files: &[&str], archives: &[&str]) -> Result<()> {
        let full = |names: &[&str]| -> Vec<String> {
            let paths = names.iter().map(|name| self.path(name));
            paths.map(|path| path.display().to_string()).collect()
        };
        let cache = FileCache::new(&self.path("cache"))?;
        let file_systems = FileSystems::new(Settings::default(), "ann".into());
        let shipped = cache.add_files(&full(files), &full(archives), &file_systems)?;
        cache.link(&shipped, &self.path("work"))
    }
}

/// A tar of files, or of symbolic and hard links where the text starts with `->` and `=>`. Names go
/// in unchecked.
fn tar_of(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, mut text) in entries.iter().copied() {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        for (arrow, kind) in [
            ("->", tar::EntryType::Symlink),
            ("=>", tar::EntryType::Link),
        ] {
            if let Some(target) = text.strip_prefix(arrow) {
                header.set_entry_type(kind);
                header.set_link_name_literal(target).unwrap();
                text = "";
            }
        }
        header.set_mode(0o644);
        header.set_size(text.len() as u64);
        header.set_cksum();
        tar.append(&header, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

/// The same as a zip, which has no hard links.
fn zip_of(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default();
    for (name, text) in entries.iter().copied() {
        if let Some(target) = text.strip_prefix("->") {
            zip.add_symlink(name, target, options).unwrap();
        } else {
            zip.start_file(name, options).unwrap();
            zip.write_all(text.as_bytes()).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn files_folders_and_archives_appear_under_their_names() {
    let machine = Machine::new();
    machine.write("m.py", "script");
    machine.write("lib/deep/x", "in a folder");
    machine.write("a.zip", zip_of(&[("z", "zipped")]));
    let mut gzip = formats::Encoder::new(Some(Codec::Gzip), Vec::new()).unwrap();
    gzip.write_all(&tar_of(&[("t", "tarred")])).unwrap();
    machine.write("b.tgz", gzip.finish().unwrap());

    let files = ["m.py", "m.py", "m.py#bin/other", "lib"];
    machine.ship(&files, &["a.zip", "b.tgz#b"]).unwrap();
    assert_eq!(machine.read("work/bin/other"), "script");
    assert_eq!(machine.read("work/lib/deep/x"), "in a folder");
    assert_eq!(machine.read("work/a.zip/z"), "zipped");
    assert_eq!(machine.read("work/b/t"), "tarred");
    for name in ["work/m.py", "work/b/t"] {
        let mode = machine.path(name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o555);
    }
}

#[test]
fn archives_cannot_write_outside_their_folder() {
    let machine = Machine::new();
    machine.write("victim", "mine");
    let mode = || machine.path("victim").metadata().unwrap().permissions();
    let (root, before) = (machine.0.path().display(), mode());
    let [absolute, to_root, to_victim, hard] = [
        format!("{root}/escaped"),
        format!("->{root}"),
        format!("->{root}/victim"),
        format!("=>{root}/victim"),
    ];
    // An archive is unpacked three levels below the machine's folder.
    let escapes: [&[(&str, &str)]; 9] = [
        &[("../../../escaped", "x")],
        &[(&absolute, "x")],
        &[("l", &to_root), ("l/escaped", "x")],
        &[("l", "->../../.."), ("l/victim", "x")],
        &[("l", &to_victim), ("./l", "x")],
        &[("l", &to_victim)],
        &[("h", &hard)],
        &[("h", "=>../../../victim")],
        &[("l", &to_root), ("h", "=>l/victim")],
    ];
    for (number, entries) in escapes.into_iter().enumerate() {
        for (suffix, bytes) in [("tar", tar_of(entries)), ("zip", zip_of(entries))] {
            let archive = format!("{number}.{suffix}");
            machine.write(&archive, bytes);
            let _refused_or_skipped = machine.ship(&[], &[&archive]);
            assert!(!machine.path("escaped").exists(), "{archive}");
            let victim = (machine.read("victim"), mode());
            assert_eq!(victim, ("mine".into(), before.clone()), "{archive}");
        }
    }
}

#[test]
fn a_full_disk_is_not_blamed_on_the_archive() {
    let error = cannot_unpack(fs::write("/dev/full", "x").unwrap_err());
    assert!(!protocol::jobs::worker::Failure::from(error).fatal);
}

#[test]
fn bad_sources_are_named() {
    let machine = Machine::new();
    machine.write("a/x", "1");
    machine.write("b/x", "2");
    machine.write("text.zip", "not a zip");
    let refusals: [(&[&str], &[&str], &str); 6] = [
        (&["missing"], &[], "missing does not exist"),
        (&["a/x", "b/x"], &[], "two shipped files are named \"x\""),
        (
            &["a#d", "b/x#d/y"],
            &[],
            "two shipped files are named \"d\"",
        ),
        (&["a/x#../x"], &[], "not a name inside"),
        (&[], &["a/x"], "-files ships a file as it is"),
        (&[], &["text.zip"], "text.zip: cannot unpack"),
    ];
    for (files, archives, cause) in refusals {
        let error = machine.ship(files, archives).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn bytes_that_differ_from_their_digest_are_not_kept() {
    let machine = Machine::new();
    let cache = FileCache::new(&machine.path("cache")).unwrap();
    let digest = blake3::hash(b"sent").to_string();
    let inserted = cache.insert(&digest, ShippedKind::File, || Ok(&b"received"[..]));
    assert_eq!(inserted.unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(fs::read_dir(machine.path("cache")).unwrap().count(), 0);
}

#[test]
fn pruning_takes_the_oldest_that_are_not_spared() {
    let machine = Machine::new();
    for (name, seconds) in [("d/spared", 1), ("d/old", 2), ("d/new", 3)] {
        machine.write(name, [0; 10]);
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let file = File::open(machine.path(name)).unwrap();
        file.set_modified(changed).unwrap();
    }
    prune(&machine.path("d"), 25, 10, |name, _| name == "spared").unwrap();
    let kept = ["d/spared", "d/old", "d/new"].map(|name| machine.path(name).exists());
    assert_eq!(kept, [true, false, true]);
}
