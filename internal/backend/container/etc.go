//go:build linux

package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend/container/network"
)

// etcFiles are mounted in /etc of every container.
var etcFiles = []string{"hostname", "hosts", "resolv.conf"}

func (s *sandbox) hostname() string {
	const longest = 63
	return strings.TrimRight(s.pod.Name[:min(len(s.pod.Name), longest)], "-")
}

func (s *sandbox) writeEtc() (err error) {
	revision := s.pod.Revision
	resolver := resolvConf(&revision.Spec.PodSpec, revision.Namespace, s.backend.network.Reserved().String(), network.SearchDomains())
	for i, content := range []string{s.hostname() + "\n", s.hosts(), resolver} {
		err = errors.Join(err, writeFile(filepath.Join(s.dir, etcFiles[i]), content, 0o644))
	}
	return err
}

func (s *sandbox) hosts() string {
	var text strings.Builder
	fmt.Fprintf(&text, "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n%s\t%s\n%s\t%s\n",
		s.pod.IP, s.hostname(), s.backend.network.Machine(), network.HostName)
	for _, alias := range s.pod.Revision.Spec.HostAliases {
		text.WriteString(line(alias.IP, alias.Hostnames...))
	}
	return text.String()
}

// resolvConf follows the kubelet, except that Rouse's name server stands in for the host's, which may
// be on a loopback that the instance cannot reach.
func resolvConf(spec *corev1.PodSpec, namespace, ownServer string, hostSearch []string) string {
	var servers, search, options []string
	switch spec.DNSPolicy {
	case corev1.DNSNone:
	case corev1.DNSDefault:
		servers, search = []string{ownServer}, hostSearch
	default:
		const services = "svc." + network.ClusterDomain
		servers, options = []string{ownServer}, []string{"ndots:5"}
		search = addNew([]string{namespace + "." + services, services, network.ClusterDomain}, hostSearch)
	}
	if config := spec.DNSConfig; config != nil {
		servers, search = addNew(servers, config.Nameservers), addNew(search, config.Searches)
		for _, option := range config.Options {
			options = slices.DeleteFunc(options, func(set string) bool { return strings.HasPrefix(set+":", option.Name+":") })
			if option.Value != nil {
				option.Name += ":" + *option.Value
			}
			options = append(options, option.Name)
		}
	}
	var text strings.Builder
	for _, server := range servers {
		text.WriteString(line("nameserver", server))
	}
	return text.String() + line("search", search...) + line("options", options...)
}

func addNew(list, more []string) []string {
	for _, value := range more {
		if !slices.Contains(list, value) {
			list = append(list, value)
		}
	}
	return list
}

// line is empty without values, and one line whatever they hold.
func line(key string, values ...string) string {
	if len(values) == 0 {
		return ""
	}
	return strings.Join(strings.Fields(key+" "+strings.Join(values, " ")), " ") + "\n"
}

// writeFile gives the file its mode whatever the umask.
func writeFile(path, content string, mode os.FileMode) error {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}
