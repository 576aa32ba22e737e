package httptrigger

import (
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/tg123/go-htpasswd"
	"golang.org/x/net/http/httpguts"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

// A hash that is taken does not make the library that reads it panic, and belongs to a name that a client can send.
func FuzzHashes(f *testing.F) {
	f.Add("\ufeff# users\nann:$apr1$salt$" + strings.Repeat("a", 22) + ":note\r\nbob:{SHA}" + strings.Repeat("A", 27) + "=\ncy:{SSHA}" + strings.Repeat("A", 32))
	f.Add("a:$2y$04$" + strings.Repeat("a", 53) + "\nb:$5$rounds=1000$s$" + strings.Repeat("a", 43))
	f.Fuzz(func(t *testing.T, file string) {
		hashes, _ := Hashes([]byte(file))
		for user, hash := range hashes {
			if user == "" || strings.ContainsAny(user, ":\n") || !strings.Contains(file, user+":"+hash) {
				t.Errorf("got %q with %q", user, hash)
			}
			for _, cheap := range []htpasswd.PasswdParser{htpasswd.AcceptMd5, htpasswd.AcceptSha, htpasswd.AcceptSsha} {
				if parsed, _ := cheap(hash); parsed != nil && parsed.MatchesPassword("not the password of any seed") {
					t.Errorf("%q lets anyone in", hash)
				}
			}
			_, _ = htpasswd.AcceptBcrypt(hash)
			_, _ = htpasswd.AcceptCryptSha(hash)
		}
	})
}

// A prefix is whole segments, none of which climbs or is Rouse's.
func FuzzPrefix(f *testing.F) {
	f.Add("api//v%31/(.*)")
	f.Fuzz(func(t *testing.T, path string) {
		prefix, err := Prefix(&functions.HTTPTriggerSpec{Path: path})
		if err != nil || prefix == "" {
			return
		}
		for _, bad := range []string{"//", "/./", "/../", "/.rouse/", ";", `\`, "\n"} {
			if prefix[0] != '/' || strings.Contains(prefix+"/", bad) {
				t.Errorf("got %q", prefix)
			}
		}
	})
}

// Annotations give headers that can be sent, and a list of origins admits no host beyond those that it names.
func FuzzCORS(f *testing.F) {
	f.Add("https://*.example.com, http://a:81", "X-A, b", "https://x.example.com")
	f.Fuzz(func(t *testing.T, origins, names, origin string) {
		cors, _, err := takeCORS(true, map[string]string{nginx + "cors-allow-origin": origins, nginx + "cors-allow-headers": names})
		if err != nil || !httpguts.ValidHeaderFieldValue(origin) {
			return
		}
		w, r := httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil)
		r.Header.Set("Origin", origin)
		cors.Answer(w, r)
		if !httpguts.ValidHeaderFieldValue(w.Header().Get("Access-Control-Allow-Headers")) {
			t.Errorf("got %q", w.Header())
		}
		page, err := url.Parse(strings.ToLower(origin))
		if allowed := w.Header().Get("Access-Control-Allow-Origin"); err == nil && allowed != "" && allowed != "*" {
			if _, parent, _ := strings.Cut(page.Host, "."); !strings.Contains(strings.ToLower(origins), page.Host) && !strings.Contains(strings.ToLower(origins), "*."+parent) {
				t.Errorf("%q admits %q", origins, origin)
			}
		}
	})
}
