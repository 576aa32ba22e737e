package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

var httpTriggers = &triggerKind{
	GroupVersionKind: functions.GroupVersion.WithKind("HTTPTrigger"),
	word:             "http",
	short:            "Give a function a host and a path",
	example:          "--function-name hello --hostname api.example.com --path hello",
	change:           "--basic-auth-secret users",
	fields: []triggerField{
		functionField("function-name"),
		{flag: "hostname", path: inSpec("host-name"), parse: func(_ *client, text string) (any, error) { return hostName(text), nil },
			usage: "the `host` to answer for; at first, the trigger's name before the function's own host"},
		{flag: "path", path: inSpec("path"), usage: "the `prefix` of the paths to answer for"},
		{flag: "gateway", path: inSpec("gateway"), initial: "nginx", usage: "whose treatment of the path to follow, `nginx|traefik|kong`"},
		{flag: "enableTLSAcme", path: inSpec("tls"), isSwitch: true, usage: "order a certificate, and redirect plain HTTP"},
		{flag: "cors-enable", path: inSpec("cors-enable"), isSwitch: true, usage: "let pages of other origins call the function"},
		{flag: "tls-secret", path: inSpec("tls-secret"), usage: "the `name` of the Secret with the host's certificate"},
		{flag: "basic-auth-secret", path: inSpec("basic-auth-secret"), usage: "the `name` of a Secret whose key auth holds an htpasswd file"},
	},
	complete: chooseHost,
	columns:  []string{"FUNCTION NAME"},
	cells:    func(s *triggerSpec) []string { return []string{s.FunctionName} },
	source:   func(s *triggerSpec) string { return cmp.Or(s.Host, "*") + "/" + strings.TrimPrefix(s.Path, "/") },
}

// chooseHost puts a trigger without a host below its function's, where the wildcard that serves functions serves it too.
func chooseHost(ctx context.Context, c *client, obj *unstructured.Unstructured) error {
	if specText(obj, "host-name") != "" {
		return nil
	}
	fn, err := c.function(ctx, specText(obj, "function-name"))
	if err != nil {
		return err
	}
	if fn, err = c.awaitAddress(ctx, usualWait, fn); err != nil {
		return fmt.Errorf("without --hostname the trigger's host comes from the function's, but %w", err)
	}
	host := hostOf(fn.Status.URL)
	if fn.Status.Address != nil && hostOf(fn.Status.Address.URL) == host {
		// The function has no public host, so the API server's address must do, as it did for Kubeless.
		server := hostOf(c.config.Host)
		switch ip, _ := netip.ParseAddr(server); {
		case ip.IsLoopback() || server == "localhost":
			host = fn.Name + "." + fn.Namespace + ".localhost"
		case ip.Is4():
			host = fn.Name + "." + fn.Namespace + "." + server + ".nip.io"
		default:
			return fmt.Errorf("function %s has no public host to go by; give the trigger one with --hostname", fn.Name)
		}
	}
	return unstructured.SetNestedField(obj.Object, obj.GetName()+"."+host, inSpec("host-name")...)
}

func hostOf(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return parsed.Hostname()
	}
	return ""
}
