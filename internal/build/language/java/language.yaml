java:
  title: Java
  image: docker.io/library/maven:3-eclipse-temurin-21
  suffix: .java
  dependencyFile: pom.xml
  installInputs: [.mvn, settings.xml]
  localPaths: '\$\{(?:project\.)?basedir\}/([^<\s]+)'
  installed: [.rouse/lib]
  run: [java, "@.rouse/java.options", "@.rouse/server.options"]
java1.8: {like: java, version: "8"}
java11: {like: java, version: "11"}
