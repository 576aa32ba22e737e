package function

import (
	"strings"
	"testing"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

// A handler that is taken is safe in a file's name and in generated code, a timeout is within its bounds, and a source is in one place.
func FuzzSpec(f *testing.F) {
	f.Add("naïve-1.$run", "0.5", "base64+zip", "QQ ==")
	f.Add("", "1e3", "url", "https://example.com/a")
	f.Fuzz(func(t *testing.T, handler, timeout, contentType, text string) {
		spec := &functions.FunctionSpec{Handler: handler, Timeout: timeout, FunctionContentType: contentType, Function: text}
		if module, name, _ := Handler(spec); strings.ContainsAny(module+name, "./\\\"'`;() \n\x00") || strings.HasPrefix(module, "-") {
			t.Errorf("got the handler %q and %q", module, name)
		}
		if limit, err := Timeout(spec); err == nil && (limit <= 0 || limit > MaxTimeout) {
			t.Errorf("got the timeout %v", limit)
		}
		if source, err := Source(spec); err == nil && source.URL != "" && (source.Inline != nil || !strings.HasPrefix(strings.ToLower(source.URL), "http")) {
			t.Errorf("got the source %+v", source)
		}
	})
}
