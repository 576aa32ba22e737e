package contract_test

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func TestDotnetContract(t *testing.T) {
	checkContract(t, dialect{
		Runtime: "dotnet", Others: []string{"dotnetcore2.0", "dotnetcore2.1", "dotnetcore2.2", "dotnetcore3.1"},
		Dir: "dotnet/contract", Handler: "module.handler",
		Hello: `using Kubeless.Functions;
public class module
{
    public static ValueTask<string> handler(Event call, Context context) => new("hello");
}
`,
		Program: map[string]string{"Program.cs": `var app = WebApplication.Create();
app.MapGet("/", () => Environment.GetEnvironmentVariable("GREETING"));
app.Run();
`},
		Command: "dotnet project.dll", BodyLimit: 100 << 20, Label: `{method="POST"}`, ParsesJSON: true, StrictURL: true,
	})
}

func TestDotnetResults(t *testing.T) {
	i := deploy(t, function{Runtime: "dotnet", Handler: "module.handler", Dir: "dotnet/contract"})
	// Each call has an object of its own.
	for range 2 {
		got := i.ask(t, "object")
		if got.want(t, 200, `{"firstName":"Zoë","count":1}`); !strings.HasPrefix(got.Header.Get("Content-Type"), "application/json") {
			t.Errorf("the headers are %v", got.Header)
		}
	}
	i.ask(t, "null").want(t, 200, "")
	i.send(t, "POST", "/?"+strings.Repeat("a", 20_000), "long").want(t, 200, "text:long")
	i.ask(t, "interim").want(t, 500, "Internal Server Error")
	i.ask(t, "field=form", "Content-Type", "application/x-www-form-urlencoded").want(t, 200, "form")
	if got := i.ask(t, "{", "Content-Type", "application/json"); got.Status != 400 {
		t.Errorf("malformed JSON got %d %q", got.Status, got.Body)
	}
	i.ask(t, "throw")
	i.awaitLog(t, "./module.cs:line 28", 1)

	left := i.connect(t)
	left.request(t, "POST", "/", "abandoned")
	i.awaitLog(t, "until the caller leaves", 1)
	must(t, left.Conn.(*net.TCPConn).CloseWrite())
	left.reply(t, "POST").want(t, 200, "noticed")

	// Kestrel looks for idle connections once a second.
	w := i.connect(t)
	for _, pause := range []time.Duration{0, 2500 * time.Millisecond} {
		time.Sleep(pause)
		w.request(t, "POST", "/", "kept")
		w.reply(t, "POST").want(t, 200, "text:kept")
	}
}

func TestDotnetBuildsAnOldProjectOffline(t *testing.T) {
	deploy(t, function{
		Runtime: "dotnetcore2.0", Handler: "module.handler", Env: []string{"https_proxy=http://127.0.0.1:1"},
		Files: map[string]string{"module.cs": `using Kubeless.Functions;
public class module { public int handler(Event call, Context context) { return ((string)call.Data).Length; } }`},
		Deps: savedOnWindows(`<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><TargetFramework>netcoreapp2.0</TargetFramework></PropertyGroup>
  <ItemGroup><PackageReference Include="kubeless.functions" Version="0.*" /></ItemGroup>
</Project>
`),
	}).ask(t, `{"a":1}`, "Content-Type", "application/json").want(t, 200, "7")
}

func TestDotnetRestoresOnce(t *testing.T) {
	f := function{Runtime: "dotnetcore3.1", Handler: "module.handler", Dir: "dotnet/deps"}
	deploy(t, f).ask(t, "").want(t, 200, "hello from a dependency")

	// Now the feed has no package.
	f.Dir, f.Files = "", map[string]string{}
	for _, name := range []string{"module.cs", "project.csproj", "nuget.config", "library/library.csproj", "library/Library.cs"} {
		content, err := os.ReadFile("testdata/dotnet/deps/" + name)
		must(t, err)
		f.Files[name] = string(content)
	}
	deploy(t, f).ask(t, "").want(t, 200, "hello from a dependency")
}

func TestDotnetProgramWithAProject(t *testing.T) {
	deploy(t, function{Runtime: "dotnet", Files: map[string]string{
		"Program.cs": "var app = Microsoft.AspNetCore.Builder.WebApplication.Create();\napp.MapGet(\"/\", () => \"web\");\napp.Run();\n",
		"site.csproj": `<Project Sdk="Microsoft.NET.Sdk.Web">
  <PropertyGroup><TargetFramework>net8.0</TargetFramework><ImplicitUsings>enable</ImplicitUsings></PropertyGroup>
</Project>`,
	}}).send(t, "GET", "/", "").want(t, 200, "web")
}

func TestDotnetNamesWhatFailsToLoad(t *testing.T) {
	message := refused(t, function{Runtime: "dotnet", Handler: "module.handler", Files: map[string]string{"module.cs": `using Kubeless.Functions;
public class module
{
    static readonly int Number = int.Parse("no number");
    public int handler(Event call, Context context) => Number;
}`}})
	wantParts(t, message, "no number", "module.cs:line 4")
}
