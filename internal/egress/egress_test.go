package egress

import (
	"net"
	"net/http"
	"net/url"
	"testing"
)

// The checks are called directly, so that one which fails sends nothing anywhere.
func TestWhatIsRefused(t *testing.T) {
	confined := Confined([]uint16{5432})
	for address, want := range map[string][2]bool{
		"192.0.2.1:80": {true, true}, "127.0.0.1:5432": {true, true},
		"127.0.0.1:8081": {true, false}, "127.9.9.9:80": {true, false}, "[::1]:80": {true, false},
		"0.0.0.0:80": {true, false}, "[::]:80": {true, false}, "[::%lo]:80": {true, false}, "[::ffff:127.0.0.1]:80": {true, false},
		"169.254.169.254:5432": {}, "[::ffff:169.254.169.254]:80": {}, "[fe80::1%eth0]:80": {}, "[fd00:ec2::254]:80": {},
	} {
		for i, dialer := range []*net.Dialer{Dialer, confined} {
			if err := dialer.Control("tcp", address, nil); (err == nil) != want[i] {
				t.Errorf("dialer %d, %s: %v", i, address, err)
			}
		}
		if _, err := Proxy(&http.Request{URL: &url.URL{Scheme: "http", Host: address}}); (err == nil) != want[0] {
			t.Errorf("by proxy, %s: %v", address, err)
		}
	}
}
