package httptrigger

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"rouse.dev/rouse/internal/access"
)

var originForm = regexp.MustCompile(`^(\*|null|[a-z][a-z0-9+.-]*://((\*\.)?[a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]+)?)$`)

// takeCORS removes the annotations that it reads. It returns nil if CORS is off.
func takeCORS(enabled bool, annotations map[string]string) (cors *access.CORS, warnings []string, err error) {
	cors = &access.CORS{
		Methods: "GET, PUT, POST, DELETE, PATCH, OPTIONS", MaxAge: "1728000", Credentials: true,
		Headers: "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization",
	}
	take := func(name, form string, read func(string) bool) {
		text, set := annotations[nginx+name]
		if !set {
			return
		}
		delete(annotations, nginx+name)
		if !read(strings.TrimSpace(text)) {
			err = errors.Join(err, fmt.Errorf("the annotation %s is %.80q, but must be %s", nginx+name, text, form))
		} else if !enabled && name != "enable-cors" {
			warnings = append(warnings, fmt.Sprintf("the annotation %s has no effect while CORS is off: set spec.cors-enable", nginx+name))
		}
	}
	boolean := func(to *bool) func(string) bool {
		return func(text string) bool {
			value, err := strconv.ParseBool(text)
			*to = value
			return err == nil
		}
	}
	names := func(to *string) func(string) bool {
		return func(text string) bool {
			*to = strings.Join(listed(text), ", ")
			return !slices.ContainsFunc(listed(text), func(name string) bool { return !httpguts.ValidHeaderFieldName(name) })
		}
	}
	take("enable-cors", "true or false", boolean(&enabled))
	take("cors-allow-credentials", "true or false", boolean(&cors.Credentials))
	take("cors-allow-methods", "a list such as GET, POST", names(&cors.Methods))
	take("cors-allow-headers", "a list such as Content-Type, Prefer", names(&cors.Headers))
	take("cors-expose-headers", "a list such as Location, ETag", names(&cors.Expose))
	take("cors-max-age", "a number of seconds", func(text string) bool {
		_, err := strconv.ParseUint(text, 10, 31)
		cors.MaxAge = text
		return err == nil
	})
	take("cors-allow-origin", "* or a list such as https://example.com, https://*.example.org:8443, with no paths", func(text string) bool {
		origins := listed(strings.ToLower(text))
		if !slices.Contains(origins, "*") {
			cors.Origins = origins
		}
		return len(origins) > 0 && !slices.ContainsFunc(origins, func(origin string) bool { return !originForm.MatchString(origin) })
	})
	if !enabled {
		return nil, warnings, err
	}
	return cors, warnings, err
}

func listed(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
