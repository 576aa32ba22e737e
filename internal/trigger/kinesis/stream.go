package kinesis

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// A Stream says where to find a Kinesis stream.
type Stream struct {
	Name, Region string
	// Endpoint is empty for the region's own.
	Endpoint string
}

var (
	streamName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,128}$`)
	regionName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,61}[a-z0-9]$`)
	keyText    = regexp.MustCompile(`^[!-~]*$`)
)

// Check judges the fields. Its errors call them by the given names.
func (s Stream) Check(name, region, endpoint string) (err error) {
	if !streamName.MatchString(s.Name) {
		err = fmt.Errorf("%s is %.140q, but must be a stream's name, not its ARN: up to 128 letters, digits, dots, dashes and underscores", name, s.Name)
	}
	if !regionName.MatchString(s.Region) {
		err = errors.Join(err, fmt.Errorf("%s is %.40q, but must be a region such as us-east-1", region, s.Region))
	}
	if s.Endpoint == "" {
		return err
	}
	// It is not quoted, since it may hold a password.
	if u, bad := url.Parse(s.url()); bad != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(s.Endpoint, "?#") {
		err = errors.Join(err, fmt.Errorf("%s must be an http or https URL with no user name or query, such as https://kinesis.example.com", endpoint))
	}
	return err
}

// url takes a bare host for HTTPS, as the AWS library in Kubeless does.
func (s Stream) url() string {
	if s.Endpoint != "" && !strings.Contains(s.Endpoint, "://") {
		return "https://" + strings.TrimRight(s.Endpoint, "/")
	}
	return strings.TrimRight(s.Endpoint, "/")
}

// Keys sign requests. Token is empty unless they are temporary.
type Keys struct{ ID, Secret, Token string }

// ReadKeys takes the keys from the data of the named Secret, without what an editor adds to a file.
func ReadKeys(secret string, data map[string][]byte) (keys Keys, err error) {
	read := func(key string, needed bool) string {
		value := strings.TrimSpace(strings.TrimPrefix(string(data[key]), "\ufeff"))
		if value == "" && needed {
			err = errors.Join(err, fmt.Errorf("the Secret %s has no %s: add that key", secret, key))
		} else if !keyText.MatchString(value) {
			err = errors.Join(err, fmt.Errorf("%s of the Secret %s has spaces, several lines or bytes that are not ASCII: store the value alone", key, secret))
		}
		return value
	}
	keys = Keys{read("aws_access_key_id", true), read("aws_secret_access_key", true), read("aws_session_token", false)}
	return keys, err
}
