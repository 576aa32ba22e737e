package cli_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/cli"
)

// No controller builds the functions here; test/e2e has the commands that wait for one.

const helloPy = "def foo(event, context):\n    return 'hello'\n"

func (u user) function(name string) *functions.Function {
	u.Helper()
	fn := &functions.Function{}
	u.must(u.get(name, fn))
	return fn
}

func (u user) hasNoFunction(name string) {
	u.Helper()
	if err := u.get(name, &functions.Function{}); !apierrors.IsNotFound(err) {
		u.Errorf("there is a function %s (%v)", name, err)
	}
}

func (u user) deploysHello(flags string) *result {
	u.Helper()
	return u.runs("function deploy hello -r python3.8 --handler hello.foo -f " + u.folder("hello.py", helloPy) + "/hello.py " + flags)
}

// noise does not compress.
func noise(n int) string {
	return string(check(io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), int64(n)))))
}

func TestDeploySourceChangesOnlyWhatItsFlagsMention(t *testing.T) {
	u := newUser(t)
	dir := u.folder("Hello_World.py", helloPy, "requirements.txt", "\ufeffsix\r\n", ".env", "A=1\r\nB='$$x'\r\nPORT=3000\r\n")
	deploy := "deploy --wait=false " + dir + "/Hello_World.py "
	u.runs(deploy).says(`function hello-world \(python, handler Hello_World.foo\)`, `add --dependencies`)
	u.runs(deploy + "-d " + dir + "/requirements.txt --env-file " + dir + "/.env -e A=2 --secrets db,db --memory 64Mi --call-timeout 1m --max-scale 3 --private").says(`PORT in \S+ is left out`)
	before := u.function("hello-world")
	u.runs(deploy).says(`nothing has changed`).omits("--dependencies")
	if fn := u.function("hello-world"); fn.ResourceVersion != before.ResourceVersion || fn.Spec.Function != helloPy || fn.Spec.Deps != "six\n" || fn.Spec.Timeout != "60" {
		t.Errorf("the function is %+v", fn)
	}
	u.runs("function describe hello-world").prints(`\[{"name":"A","value":"2"},{"name":"B","value":"\$\$\$\$x"}\]`, `Memory: +64Mi`, `cluster-local`)
	u.runs("describe hello-world -o yaml").prints(`kind: Function`, `max-scale: "3"`, `volumeMounts:\n +- mountPath: /db\n +name: db-vol\n +readOnly: true\n +volumes:`)

	u.runs(deploy + "--min-scale 1")
	if fn := u.function("hello-world"); fn.Generation == before.Generation {
		t.Error("a wait could not tell a change of annotations from none")
	}
	u.runs("deploy --wait=false --name hello-world " + dir)
	if spec := u.function("hello-world").Spec; spec.FunctionContentType != "base64+compressedtar+deps" || spec.Deps != "" {
		t.Errorf("the spec is %+v", spec)
	}
	u.runs("list").prints(`hello-world .* Unknown +Pending`)
	u.runs("describe hello-world").prints(`Handler: +Hello_World.foo`)
	u.fails("rollback hello-world").says(`no revision yet`)
	u.runs("logs hello-world").says(`--build`)
	u.runs("delete hello-world").prints(`function.kubeless.io/hello-world deleted`)
	u.hasNoFunction("hello-world")
}

func TestALargeSourceIsUploadedOnce(t *testing.T) {
	u := newUser(t)
	dir := u.folder("main.py", helloPy, "data", noise(2<<20))
	u.runs("deploy --wait=false --name one " + dir).says(`Uploading 2.0MiB`)
	u.runs("function deploy two -r python -f " + dir).omits("Uploading")
	if spec := u.function("two").Spec; spec.FunctionContentType != "upload+compressedtar+deps" || !builds.HasSource(u.namespace, spec.Checksum) {
		t.Errorf("the spec is %+v", spec)
	}
}

func TestDeploySourceRefusesBadInput(t *testing.T) {
	u := newUser(t)
	file := u.folder("hello.py", helloPy) + "/hello.py "
	u.runs("deploy shop")
	u.runs("deploy --wait=false --name taken " + file)
	for args, message := range map[string]string{
		"helo.py":                    `helo.py does not exist`,
		"shop --runtime python":      `--runtime does not go with shop, which is an image`,
		"shop --watch":               `--watch does not go`,
		"shop --name taken":          `taken is a function`,
		file + "--name shop":         `shop is a service that runs an image`,
		file + "--concurrency 1":     `--concurrency does not go`,
		file + "--port h2c:80":       `--port is`,
		file + "--call-timeout 0":    `--call-timeout is`,
		file + "--timeout 30":        `--call-timeout`,
		file + "--runtime cobol":     `no runtime "cobol"`,
		file + "--handler a.b.c":     `MODULE.FUNCTION`,
		file + "--env-file absent":   `--env-file`,
		file + "-d absent":           `--dependencies`,
		file + "--secrets KEY=value": `names of Secrets`,
		file + "-n absent":           `no namespace "absent"`,
	} {
		u.fails("deploy " + args).says(message).prints(`^$`)
	}
	u.hasNoFunction("hello")
}

func TestFunctionUpdateKeepsWhatIsOmitted(t *testing.T) {
	u := newUser(t)
	u.deploysHello("-e A:b=c,B -l x=y --memory 128Mi --timeout 3 --port 8083 --secrets one").prints(`^$`)
	u.runs("function list -o wide").prints(`^NAME +NAMESPACE +HANDLER +RUNTIME +DEPENDENCIES +STATUS +MEMORY +ENV +LABEL\n`,
		`hello +\S+ +hello.foo +python3.8 +- +0/1 NOT READY +128Mi +A = b=c, B = +created-by : kubeless, function : hello, x : y\n$`)
	u.runs("function update hello -l z --secrets two,one --servicePort 80")
	u.runs("function describe hello -o yaml").prints(`timeout: "3"`, `port: 80\n`, `targetPort: 8083`, `name: A`, `x: "y"`, `z: ""`,
		`limits:\n +memory: 128Mi\n +requests:\n +memory: 128Mi\n`, `secretName: one\n.*\n.*\n +secretName: two\n +status`)
	u.runs("function update hello -e C=1 --port 9000 --dryrun -o json").prints(`"name": "C"`, `"port": 80,`, `"targetPort": 9000`).omits(`"A"`).omits("resourceVersion")
	u.runs("function ls hello -o json").prints(`^\[\n`, `"name": "A"`)
	u.runs("function top").prints(`^NAME +NAMESPACE +METHOD +TOTAL_CALLS`, `hello +\S+ +- +0 +0 .* No calls yet`)
	u.runs("function delete hello").prints(`^$`)
	u.runs("function list").prints(`^NAME .* STATUS\n$`)
}

func TestFunctionDeployNamesTheContent(t *testing.T) {
	u := newUser(t)
	files := httptest.NewServer(http.FileServer(http.Dir(u.folder("a.tar.bz2", "packed", "deps", "six"))))
	defer files.Close()
	dir := u.folder("a.py", helloPy, "a.zip", "packed", "a.bin", "\xff")
	for from, want := range map[string]string{
		dir + "/a.py": "text", dir + "/a.zip": `base64\+zip`, dir + "/a.bin": "base64", files.URL + "/a.tar.bz2?raw=1": `url\+compressedtar`,
	} {
		out := u.runs("function deploy hello -r python --handler a.foo --dryrun -d "+files.URL+"/deps -f "+from).prints(`function-content-type: `+want+`\n`, `deps: six`, `timeout: "180"`)
		if strings.Contains(want, "+") {
			out.prints(fmt.Sprintf("checksum: sha256:%x", sha256.Sum256([]byte("packed"))))
		}
	}
	u.fails("function deploy hello -r python -f " + files.URL + "/absent").says(`404`)
	u.hasNoFunction("hello")
}

func TestKubelessCommandsRefuseBadInput(t *testing.T) {
	u := newUser(t)
	u.deploysHello("")
	deploy := "function deploy other --handler a.foo -f " + u.folder("a.py", helloPy) + "/a.py "
	for line, message := range map[string]string{
		deploy:              `--runtime, or --runtime-image`,
		deploy + "-r cobol": `cobol`,
		deploy + "-r python --image-pull-policy Maybe": `IfNotPresent`,
		deploy + "-r python --memory lots":             `--memory is`,
		deploy + "-r python --timeout soon":            `number of seconds`,
		"function deploy other -r python":              `--from-file`,
		"function deploy hello --runtime-image a":      `already exists`,
		"function update other":                        `no function "other"`,
		"function call other":                          `no function "other"`,
		"function list hello other":                    `no function "other"`,
		"function list -o xml":                         `json, yaml and wide`,
		"function logs other":                          `no function "other"`,
		"function delete other":                        `no function "other"`,
		"autoscale create hello":                       `"value" not set`,
		"autoscale create hello --value 2k":            `whole percentage`,
		"autoscale create hello --value 1 --min 0":     `at least 1`,
		"autoscale create hello --value 1 --min 2":     `at least --min`,
		"autoscale create hello --value 1 --metric io": `cpu or qps`,
		"autoscale create other --value 1":             `no function "other"`,
		"autoscale delete hello":                       `has no autoscaler`,
	} {
		u.fails(line).says(message).prints(`^$`)
	}
	u.hasNoFunction("other")
}

func TestAutoscale(t *testing.T) {
	u := newUser(t)
	u.deploysHello("")
	u.runs("autoscale create hello --max 4 --value 70")
	u.runs("autoscale list").prints(`^NAME +NAMESPACE +TARGET +MIN +MAX +METRIC +VALUE\nhello +\S+ +hello +1 +4 +cpu +70\n$`)
	u.runs("autoscale create hello --min 2 --max 3 --metric qps --value 2k")
	u.runs("autoscale ls").prints(`2 +3 +function_calls +2k\n$`)
	u.runs("autoscale list -o yaml").prints(`^apiVersion: autoscaling/v2beta1`, `targetValue: 2k`)
	u.runs("deploy --wait=false --max-scale 9 " + u.folder("hello.py", helloPy) + "/hello.py").says(`no effect while the function has an autoscaler`)
	u.runs("autoscale delete hello")
	u.runs("autoscale list").prints(`VALUE\n$`)
}

func TestUnderKubelessName(t *testing.T) {
	u := newUser(t)
	kubeless := func(want int, line string) *result {
		t.Helper()
		out := &result{T: t}
		if code := cli.RunAs(t.Context(), "/usr/local/bin/kubeless", strings.Fields(line), nil, &out.stdout, &out.stderr); code != want {
			t.Errorf("kubeless %s: status %d\n%s", line, code, &out.stderr)
		}
		return out
	}
	kubeless(0, "version").prints(`^Kubeless version: \S+\n$`)
	kubeless(0, "completion bash").prints(`__start_kubeless`)
	kubeless(0, "get-server-config --kubeconfig "+kubeconfig).says(`Supported Runtimes are: .*python3.8, `)
	kubeless(1, "function deploy a -r python -f a.py --kubeconfig "+kubeconfig).says(`^kubeless: a runtime needs --handler`)
	kubeless(0, "trigger http create a --function-name a --hostname a.test --dryrun --kubeconfig "+kubeconfig).prints(`kind: HTTPTrigger`)
	u.runs("get-server-config").prints(`^Supported Runtimes are: `)
}
