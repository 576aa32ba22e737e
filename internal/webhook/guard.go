package webhook

import (
	"crypto/x509"
	"encoding/json"
	"net/http"
	"slices"

	"rouse.dev/rouse/internal/workload"
)

// The ConfigMap in which a cluster says how to know its API server.
const TrustNamespace, TrustConfigMap = "kube-system", "extension-apiserver-authentication"

// FromAPIServer reports whether a request comes through the aggregation layer, which has authenticated
// its user and asked RBAC.
func FromAPIServer(r *http.Request, sources workload.Sources) bool {
	trust := sources.ConfigMap(TrustNamespace, TrustConfigMap)
	if trust == nil || r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return false
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	options.Roots.AppendCertsFromPEM([]byte(trust.Data["requestheader-client-ca-file"]))
	for _, cert := range r.TLS.PeerCertificates[1:] {
		options.Intermediates.AddCert(cert)
	}
	var names []string // none means any
	if listed := trust.Data["requestheader-allowed-names"]; listed != "" && json.Unmarshal([]byte(listed), &names) != nil {
		return false
	}
	leaf := r.TLS.PeerCertificates[0]
	_, err := leaf.Verify(options)
	return err == nil && (len(names) == 0 || slices.Contains(names, leaf.Subject.CommonName))
}
