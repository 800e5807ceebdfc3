//! The bridge's files, as the binary carries them.

macro_rules! carried {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../bridge/", $path)))),*]
    };
}

/// Names the jars that Maven fetches.
pub const POM: &str = include_str!("../bridge/pom.xml");

/// The path and text of each source and resource.
pub const FILES: &[(&str, &str)] = carried![
    "META-INF/services/org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider",
    "howdah-default.xml",
    "howdah/Attempt.java",
    "howdah/EngineSort.java",
    "howdah/Failures.java",
    "howdah/Groups.java",
    "howdah/Hadoop1.java",
    "howdah/Howdah.java",
    "howdah/HowdahClient.java",
    "howdah/HowdahProvider.java",
    "howdah/Input.java",
    "howdah/Isolation.java",
    "howdah/JobCommit.java",
    "howdah/JobFiles.java",
    "howdah/JobToken.java",
    "howdah/JvmSort.java",
    "howdah/KeyOrder.java",
    "howdah/Launcher.java",
    "howdah/Link.java",
    "howdah/Merger.java",
    "howdah/NewApi.java",
    "howdah/NioFileSystem.java",
    "howdah/OldApi.java",
    "howdah/Output.java",
    "howdah/Records.java",
    "howdah/RemoteJob.java",
    "howdah/Serde.java",
    "howdah/Shuffle.java",
    "howdah/StockKey.java",
    "howdah/Submitter.java",
    "howdah/TaskJvm.java",
    "howdah/TaskReporter.java",
    "log4j.properties",
    "org/apache/hadoop/io/compress/ZStandardCodec.java",
];
