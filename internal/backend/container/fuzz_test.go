//go:build linux

package container

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend/container/runc"
)

// No spelling of an image's user gets past runAsNonRoot. The image has no /etc/passwd, which a library reads.
func FuzzImageUser(f *testing.F) {
	for _, user := range []string{"", "root", "1000:0", "+0", "4294967296", "-1", "1:2:3"} {
		f.Add(user)
	}
	f.Fuzz(func(t *testing.T, imageUser string) {
		if user, err := userOf(imageUser, nil, &corev1.SecurityContext{RunAsNonRoot: new(true)}, new(runc.Rootfs)); err == nil && int32(user.UID) <= 0 {
			t.Errorf("got %+v", user)
		}
	})
}
