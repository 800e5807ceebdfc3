<?xml version="1.0"?>
<!-- The jars that jobs run on. Hadoop's are shaded, so this list is complete. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>howdah</groupId>
  <artifactId>jars</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <build>
    <defaultGoal>dependency:copy</defaultGoal>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <outputDirectory>${project.basedir}</outputDirectory>
          <artifactItems>
            <item><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client-api</artifactId><version>3.5.0</version></item>
            <item><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client-runtime</artifactId><version>3.5.0</version></item>
            <item><groupId>org.apache.hadoop</groupId><artifactId>hadoop-streaming</artifactId><version>3.4.2</version></item>
            <item><groupId>commons-cli</groupId><artifactId>commons-cli</artifactId><version>1.9.0</version></item>
            <item><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.17</version></item>
            <item><groupId>org.slf4j</groupId><artifactId>slf4j-reload4j</artifactId><version>2.0.17</version></item>
            <item><groupId>org.slf4j</groupId><artifactId>jcl-over-slf4j</artifactId><version>2.0.17</version></item>
            <item><groupId>ch.qos.reload4j</groupId><artifactId>reload4j</artifactId><version>1.2.26</version></item>
            <item><groupId>org.xerial.snappy</groupId><artifactId>snappy-java</artifactId><version>1.1.10.8</version></item>
            <item><groupId>at.yawk.lz4</groupId><artifactId>lz4-java</artifactId><version>1.10.4</version></item>
            <item><groupId>com.github.luben</groupId><artifactId>zstd-jni</artifactId><version>1.5.6-3</version></item>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
