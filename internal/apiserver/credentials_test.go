package apiserver

import (
	"bytes"
	"crypto/tls"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"rouse.dev/rouse/internal/datadir"
)

func TestCertificatesRenewThemselves(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		c, err := newCredentials(Options{Dir: dir, Listener: listener, Names: []string{"rouse.example.com"}})
		if err != nil || c.publish() != nil {
			t.Fatal(err)
		}
		first, _ := c.CurrentCertKeyContent()
		for day := range 800 {
			cert, key := c.CurrentCertKeyContent()
			if bytes.Equal(cert, first) != (day < 30) {
				t.Fatalf("on day %d the first certificate is in use: %v", day, day >= 30)
			}
			config, err := clientcmd.LoadFromFile(datadir.Kubeconfig(dir))
			if err != nil {
				t.Fatal(err)
			}
			serving, err1 := tls.X509KeyPair(cert, key)
			admin, err2 := tls.X509KeyPair(config.AuthInfos["admin"].ClientCertificateData, config.AuthInfos["admin"].ClientKeyData)
			if err1 != nil || err2 != nil || serving.Leaf.VerifyHostname("rouse.example.com") != nil {
				t.Fatalf("on day %d: %v, %v, or the name is missing", day, err1, err2)
			}
			for _, pair := range []tls.Certificate{serving, admin} {
				if left := time.Until(pair.Leaf.NotAfter); left < certificateLife-renewal || left > certificateLife {
					t.Fatalf("on day %d %s has %v left", day, pair.Leaf.Subject, left)
				}
			}
			time.Sleep(24 * time.Hour)
		}
	})
}
