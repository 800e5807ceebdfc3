<?xml version="1.0"?>
<!-- Laid over the site files in a driver. The driver's own code and -D override it. -->
<configuration>
  <property><name>mapreduce.framework.name</name><value>${howdah.framework}</value></property>
  <property><name>fs.file.impl</name><value>howdah.NioFileSystem</value></property>
  <!-- The calls between these pauses wait for news. Zero would mean the default. -->
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>${howdah.pause}</value></property>
  <property><name>mapreduce.client.completion.pollinterval</name><value>${howdah.pause}</value></property>
  <property><name>mapreduce.client.libjars.wildcard</name><value>false</value></property>
</configuration>
