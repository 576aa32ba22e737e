// Package seaweed runs SeaweedFS as a real S3 server for a test.
package seaweed

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"rouse.dev/rouse/internal/testenv"
)

// Start runs it until the test ends, with one bucket, and returns the variables that lead to it.
func Start(t *testing.T, address, bucket string) []string {
	weed, dir := testenv.Tool(t, "weed"), t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "s3.json"),
		[]byte(`{"identities": [{"name": "test", "credentials": [{"accessKey": "user", "secretKey": "password"}], "actions": ["Admin"]}]}`), 0o600))
	args := []string{
		"server", "-dir=.", "-ip=" + address, "-ip.bind=" + address, "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	var endpoint string
	var held []net.Listener
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{".port.grpc", ".port"} {
			listener, err := net.Listen("tcp", address+":0")
			testenv.Must(t, err)
			held, endpoint = append(held, listener), "http://"+listener.Addr().String()
			args = append(args, fmt.Sprintf("-%s%s=%d", part, flag, listener.Addr().(*net.TCPAddr).Port))
		}
	}
	for _, listener := range held {
		testenv.Must(t, listener.Close())
	}
	var said bytes.Buffer
	command := exec.CommandContext(t.Context(), weed, args...)
	command.Dir, command.Stderr, command.Env = dir, &said, []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
	testenv.Must(t, command.Start())
	t.Cleanup(func() {
		if _ = command.Wait(); t.Failed() {
			t.Logf("SeaweedFS said:\n%s", said.Bytes()[max(0, said.Len()-4000):])
		}
	})
	client := s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("user", "password", ""),
	})
	testenv.Eventually(t, func() error {
		_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket})
		return err
	})
	testenv.Eventually(t, func() error { // its volumes come later
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: new("of rouse/not a blob"), Body: bytes.NewReader(make([]byte, 1<<20))})
		return err
	})
	return []string{"AWS_ENDPOINT_URL=" + endpoint, "AWS_ACCESS_KEY_ID=user", "AWS_SECRET_ACCESS_KEY=password"}
}
