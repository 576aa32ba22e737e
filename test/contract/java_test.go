package contract_test

import (
	"os"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/testenv"
)

const javaHello = `package io.kubeless;

public class Main {
    public String handler(Event event, Context context) { return "hello"; }
}
`

func javaFunction(files map[string]string) function {
	return function{Runtime: "java", Handler: "Main.handler", Files: files}
}

func TestJavaContract(t *testing.T) {
	checkContract(t, dialect{
		Runtime: "java", Others: []string{"java1.8", "java11"},
		Dir: "java/contract", Handler: "Main.handler", Hello: javaHello,
		Program: map[string]string{"README": "", "src/main/java/app/Web.java": `package app;
public class Web {
    public static void main(String[] arguments) throws Exception {
        var address = new java.net.InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT")));
        var server = com.sun.net.httpserver.HttpServer.create(address, 0);
        server.createContext("/", exchange -> {
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write(System.getenv("GREETING").getBytes());
            exchange.close();
        });
        server.start();
    }
}
`},
		Command: "java app.Web", BodyLimit: 100 << 20, StrictURL: true,
	})
}

func TestJavaResults(t *testing.T) {
	i := deploy(t, function{Runtime: "java1.8", Handler: "Main.handler", Dir: "java/contract"})
	i.ask(t, "count").want(t, 200, "1")
	i.ask(t, "null").want(t, 500, "Error: 500 Internal Server Error")
	i.ask(t, "overflow").want(t, 500, "Error: 500 Internal Server Error")
	i.ask(t, "interrupt").want(t, 200, "interrupted")
	i.ask(t, "no content").want(t, 204, "")
	i.ask(t, "count").want(t, 200, "2")
}

func TestJavaAnswersWhenABodyFillsTheHeap(t *testing.T) {
	f := javaFunction(map[string]string{"Main.java": javaHello})
	f.Env = []string{"JAVA_TOOL_OPTIONS=-Xmx64m"}
	i := deploy(t, f)
	i.ask(t, strings.Repeat("x", 34<<20)).want(t, 500, "Error: 500 Internal Server Error")
	i.awaitLog(t, "OutOfMemoryError", 1)
	i.ask(t, "").want(t, 200, "hello")
}

func TestJavaNeedsNoMavenForKubelessAlone(t *testing.T) {
	f := javaFunction(map[string]string{
		"src/main/java/my app/Main.java": `package app;
import io.kubeless.*;
public class Main {
    public static String handler(Event event, Context context) throws Exception {
        return new String(Main.class.getResourceAsStream("/text").readAllBytes());
    }
}`,
		"src/main/resources/text": "a resource",
		"src/test/java/Test.java": "import org.junit.Test;",
		"pom.xml": savedOnWindows(`<project xmlns="http://maven.apache.org/POM/4.0.0">
  <parent><groupId>io.kubeless</groupId><artifactId>kubeless</artifactId><version>1.0-SNAPSHOT</version></parent>
  <dependencies>
    <!-- <dependency><groupId>not</groupId><artifactId>wanted</artifactId></dependency> -->
    <dependency><groupId>io.kubeless</groupId><artifactId>params</artifactId><version>1.0-SNAPSHOT</version></dependency>
  </dependencies>
  <build><plugins><plugin><artifactId>maven-shade-plugin</artifactId></plugin></plugins></build>
</project>
`),
	})
	f.Env = []string{"MAVEN_OPTS=--offline --no-such-flag"}
	i := deploy(t, f)
	if i.ask(t, "").want(t, 200, "a resource"); len(i.Warnings) != 1 || !strings.Contains(i.Warnings[0], "plugins") {
		t.Errorf("the warnings are %q, want one about plugins", i.Warnings)
	}
}

func TestJavaInstallsOnce(t *testing.T) {
	testenv.Tool(t, "mvn")
	if _, err := os.Stat("/usr/share/maven-repo/org/apache/maven/plugins/maven-dependency-plugin/3.5.0"); err != nil {
		testenv.Lacks(t, "needs Debian 12's libmaven-dependency-plugin-java; `make test` installs it")
	}
	f := function{Runtime: "java11", Handler: "Main.handler", Dir: "java/deps", Env: []string{"MAVEN_OPTS=-Xmx256m -Dunused=1 --show-version"}}
	first := deploy(t, f)
	first.ask(t, "").want(t, 200, "hello from a dependency")
	f.Files = map[string]string{"Other.java": "class Other { }"}
	second := deploy(t, f)
	second.ask(t, "").want(t, 200, "hello from a dependency")
	if !strings.Contains(first.BuildOutput, "Maven home") || strings.Contains(second.BuildOutput, "Maven home") {
		t.Errorf("Maven must run in the first build alone:\n%s\nand then:\n%s", first.BuildOutput, second.BuildOutput)
	}
}

func TestJavaRefusals(t *testing.T) {
	edited := func(old, text string) function {
		return javaFunction(map[string]string{"Main.java": strings.Replace(javaHello, old, text, 1)})
	}
	for want, f := range map[string]function{
		"public String handler(Event event, Context context)": edited(", Context context", ""),
		"Not found: io.kubeless.Main":                         edited("public class Main", "class Other"),
		"Main.<clinit>(Main.java:3)":                          edited("Main {", `Main { static int n = Integer.parseInt("x");`),
		"pom.xml:2:":                                          javaFunction(map[string]string{"Main.java": javaHello, "pom.xml": "<project>\n</wrong>\n"}),
		"There is nothing to run":                             {Runtime: "java", Files: map[string]string{"Main.java": "class Main { }"}},
	} {
		wantParts(t, refused(t, f), want)
	}
}
