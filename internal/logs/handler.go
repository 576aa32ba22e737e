package logs

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"rouse.dev/rouse/internal/apistatus"
)

// maxSearch bounds the work for each line.
const maxSearch = 256

var route = regexp.MustCompile(`^/apis/rouse\.dev/v1/namespaces/([^/]+)/services/([^/]+)/log$`)

// Handler serves GET /apis/rouse.dev/v1/namespaces/NAMESPACE/services/SERVICE/log as JSON lines, and
// leaves authentication to its caller. The parameters are revision, instance, container, search,
// since (a duration such as 10m), tail and follow.
func Handler(s *Store) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		names := route.FindStringSubmatch(r.URL.Path)
		if names == nil {
			apistatus.Write(w, http.StatusNotFound, "logs are served at /apis/rouse.dev/v1/namespaces/NAMESPACE/services/SERVICE/log")
			return
		}
		if r.Method != http.MethodGet {
			w.Header().Set("Allow", http.MethodGet)
			apistatus.Write(w, http.StatusMethodNotAllowed, "logs can only be read, with GET")
			return
		}
		q, err := parseQuery(names[1], names[2], r.URL.Query())
		if err != nil {
			apistatus.Write(w, http.StatusBadRequest, err.Error())
			return
		}

		w.Header().Set("Content-Type", "application/x-ndjson")
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		begun := false
		err = s.Read(r.Context(), q, func(l Line) error {
			begun = true
			return encoder.Encode(l)
		}, func() {
			begun = true
			_ = http.NewResponseController(w).Flush()
		})
		switch {
		case err == nil || r.Context().Err() != nil:
		case begun:
			panic(http.ErrAbortHandler) // a clean end would pass for the whole log
		case errors.Is(err, ErrNoLogs):
			apistatus.Write(w, http.StatusNotFound, fmt.Sprintf("%v for %q in namespace %q", err, q.Service, q.Namespace))
		default:
			apistatus.Write(w, http.StatusInternalServerError, "cannot read the logs: "+err.Error())
		}
	})
}

func parseQuery(namespace, service string, params url.Values) (Query, error) {
	q := Query{
		Namespace: namespace, Service: service,
		Revision: params.Get("revision"), Instance: params.Get("instance"), Container: params.Get("container"), Search: params.Get("search"),
	}
	if len(q.Search) > maxSearch {
		return q, fmt.Errorf("search has %d bytes; give at most %d", len(q.Search), maxSearch)
	}
	for _, name := range []string{q.Namespace, q.Service, q.Revision, q.Instance, q.Container} {
		if name != "" && !validName.MatchString(name) {
			return q, fmt.Errorf("%q is not a valid name; names hold lower-case letters, digits and dashes", name)
		}
	}
	if v := params.Get("since"); v != "" {
		d, err := time.ParseDuration(v)
		if err != nil || d < 0 {
			return q, fmt.Errorf("since is %q; give a duration such as 10m", v)
		}
		q.Since = time.Now().Add(-d)
	}
	if v := params.Get("tail"); v != "" {
		n, err := strconv.Atoi(v)
		if err != nil || n < 0 {
			return q, fmt.Errorf("tail is %q; give a number of lines, 0 or more", v)
		}
		q.Tail = &n
	}
	if v := params.Get("follow"); v != "" {
		var err error
		if q.Follow, err = strconv.ParseBool(v); err != nil {
			return q, fmt.Errorf("follow is %q; give true or false", v)
		}
	}
	return q, nil
}
