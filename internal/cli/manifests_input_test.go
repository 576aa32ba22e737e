package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestManifestsComeFromURLsAndPatterns(t *testing.T) {
	u := newUser(t)
	dir := u.folder("a.yaml", coreYAML("ConfigMap", "name: a", "data: {<<: {k: merged}, k: own}"))
	site := httptest.NewServer(http.FileServerFS(os.DirFS(dir)))
	defer site.Close()
	u.runs("apply -f " + site.URL + "/a.yaml").prints(`configmap/a created`)
	u.runs("apply -f " + dir + "/*.yaml").prints(`configmap/a unchanged`)
	u.fails("delete -f " + site.URL + "/b.yaml").says(`404 Not Found; check the URL`)
	u.fails("apply -f " + u.folder()).says(`holds no .yaml`)
}
