use std::fs;

use proptest::prelude::*;

use super::*;

fn load(files: &[(&str, &[u8])]) -> Result<Settings> {
    let dir = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        fs::write(dir.path().join(name), bytes).unwrap();
    }
    Settings::from_dir(dir.path())
}

fn core(properties: &str) -> Result<Settings> {
    let xml = format!("<configuration>{properties}</configuration>");
    load(&[("core-site.xml", xml.as_bytes())])
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "<?xml version=\"1.0\"?>\n<configuration>\n<property>\n<name>fs.default.name</name>\n\
        <value>hdfs://café:9000</value>\n</property>\n</configuration>\n";
    let marked = format!("\u{feff}{clean}");
    let saved: [Vec<u8>; 9] = [
        clean.into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        clean.chars().map(|c| c as u8).collect(),
        clean.replace('\n', "\r\n").into(),
        format!("\n  {clean}").into(),
        clean.replace("e>", "e>\n   ").replace("</", " </").into(),
        clean.replace("9000", "<!-- was 8020 -->9000").into(),
    ];
    for bytes in saved {
        let settings = load(&[("core-site.xml", &bytes), ("hdfs-site.xml", b"\n")]).unwrap();
        let expected = [(keys::DEFAULT_FS, "hdfs://café:9000")];
        assert_eq!(settings.iter().collect::<Vec<_>>(), expected);
    }
}

#[test]
fn an_ambiguous_file_is_refused_by_name_and_line() {
    for (properties, cause) in [
        ("\n<property>", "at 2:"),
        ("\n\n<proprety/>", "line 3: <proprety>"),
        (
            "<property><name>a</name><value>1</value><name>b</name></property>",
            "exactly one <name>",
        ),
        ("<include href='core-site.xml'/>", "cycle"),
    ] {
        let message = core(properties).unwrap_err().to_string();
        assert!(message.contains("core-site.xml"), "{message}");
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn variables_expand_as_in_hadoop() {
    let settings = core(
        "<property name='a' value='${${b}}/${env.CARGO_PKG_NAME}/${env.NOT_SET:-x}/${unbound}'/>\
         <property name='b' value='hadoop.tmp.dir'/>",
    );
    let user = crate::trust::current_user().unwrap();
    let expected = format!("/tmp/hadoop-{user}/protocol/x/${{unbound}}");
    assert_eq!(settings.unwrap().get("a"), Some(&*expected));

    let endless = core("<property name='a' value='${a}${a}'/>").unwrap_err();
    assert!(endless.message().contains("refer to itself"));
}

#[test]
fn later_files_win_unless_a_property_is_final() {
    let settings = load(&[
        (
            "core-site.xml",
            b"<configuration><property name='a' value='1' final='true'/>\
              <property name='b' value='1'/></configuration>",
        ),
        (
            "hdfs-site.xml",
            b"<configuration xmlns:xi='http://www.w3.org/2001/XInclude'><xi:include href='more'/>\
              <xi:include href='absent'><xi:fallback/></xi:include></configuration>",
        ),
        (
            "more",
            b"<configuration><property name='a' value='2'/><property name='b' value='2'/>\
              </configuration>",
        ),
    ]);
    let settings = settings.unwrap();
    assert_eq!(
        settings.iter().collect::<Vec<_>>(),
        [("a", "1"), ("b", "2")]
    );
}

#[test]
fn storing_keeps_what_the_user_wrote() {
    let dir = tempfile::tempdir().unwrap();
    let core = dir.path().join("core-site.xml");
    let written = "<?xml version='1.0' encoding='ISO-8859-1'?><!-- mine --><configuration>\
        <property name='dfs.block.size' value='1m'/><property name='a' value='${dfs.blocksize}'/>\
        </configuration><!-- end -->";
    fs::write(&core, written).unwrap();
    fs::write(dir.path().join("hdfs-site.xml"), "<configuration/>").unwrap();

    let mut changes = Settings::default();
    changes.set(keys::BLOCK_SIZE, "2m");
    changes.store(dir.path()).unwrap();

    let settings = Settings::from_dir(dir.path()).unwrap();
    assert_eq!(
        settings.iter().collect::<Vec<_>>(),
        [("a", "2m"), (keys::BLOCK_SIZE, "2m")]
    );
    assert_eq!(
        fs::read_to_string(core).unwrap(),
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!-- mine --><configuration>\
         <property name='a' value='${dfs.blocksize}'/>\n</configuration><!-- end -->"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn written_settings_read_back(value in "[ \t\r\n<>&\"'?;#a-cé語]{1,12}") {
        let mut settings = Settings::default();
        settings.set("field.separator", value);
        let dir = tempfile::tempdir().unwrap();
        settings.store(dir.path()).unwrap();
        prop_assert_eq!(Settings::from_dir(dir.path()).unwrap(), settings);
    }
}
