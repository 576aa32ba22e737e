//go:build linux && cluster

package e2e

import (
	"strconv"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/sidecar"
)

// sidecarPorts returns the ports at which the Pod of a service has connections open, as its program sees them.
func (u *user) sidecarPorts(service string) map[int]bool {
	ports := map[int]bool{}
	for line := range strings.Lines(u.get(service, "/read?path=/proc/net/tcp") + u.get(service, "/read?path=/proc/net/tcp6")) {
		const established = "01"
		if fields := strings.Fields(line); fields[3] == established {
			_, hex, _ := strings.Cut(fields[1], ":")
			port, _ := strconv.ParseUint(hex, 16, 16)
			ports[int(port)] = true
		}
	}
	return ports
}

func TestSwitchingInternalTLSFailsNoRequestAndReplacesNoPod(t *testing.T) {
	u := soleUser(t)
	u.deployForCrowd()
	crowd, pods := u.startCrowd(), u.podNames("open")
	untilOnly := func(service string, port, not int) {
		t.Helper()
		u.until(service+" is called at "+strconv.Itoa(port)+" alone", func() bool {
			ports := u.sidecarPorts(service)
			return ports[port] && !ports[not]
		})
		crowd.awaitMore()
	}
	untilOnly("open", sidecar.Port, sidecar.TLSPort)
	u.configure("config-network", "system-internal-tls", "Enabled")
	untilOnly("open", sidecar.TLSPort, sidecar.Port)
	u.apply(ksvc("later", "{"+wakeful+", spec: {containers: [{image: APP}]}}"))
	untilOnly("later", sidecar.TLSPort, sidecar.Port)

	u.configure("config-network", "system-internal-tls", "Disabled")
	untilOnly("open", sidecar.Port, sidecar.TLSPort)
	untilOnly("later", sidecar.TLSPort, sidecar.Port)
	crowd.finish()
	equal(t, "the Pods", strings.Join(u.podNames("open"), " "), strings.Join(pods, " "))
}
