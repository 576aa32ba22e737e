package kinesis

import (
	"strings"
	"testing"
	"time"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

func TestCheck(t *testing.T) {
	type spec = functions.KinesisTriggerSpec
	for _, c := range []struct {
		edit func(*spec)
		want string
	}{
		{func(*spec) {}, ""},
		{func(s *spec) { s.Shard, s.Endpoint = id(3), "http://localhost:4567/" }, ""},
		{func(s *spec) { s.Endpoint = "kinesis.example.com:8443" }, ""},
		{func(s *spec) { s.FunctionName = "" }, "spec.function-name"},
		{func(s *spec) { s.Secret = "" }, "spec.secret"},
		{func(s *spec) { s.Shard = "0" }, "spec.shard"},
		{func(s *spec) { s.Region = "example.com/" }, "spec.aws-region"},
		{func(s *spec) { s.Stream = "arn:aws:kinesis:us-east-1:1:stream/a" }, "not its ARN"},
		{func(s *spec) { s.Endpoint = "ftp://example.com" }, "spec.endpoint"},
		{func(s *spec) { s.Endpoint = "https://me:hunter2@example.com" }, "spec.endpoint"},
	} {
		obj := &functions.KinesisTrigger{Spec: spec{FunctionName: "f", Region: "us-east-1", Stream: stream, Secret: "aws"}}
		c.edit(&obj.Spec)
		_, err := Kind.Check(obj)
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%+v: got %v, want %q", obj.Spec, err, c.want)
		}
	}
}

func TestReadKeys(t *testing.T) {
	keys, err := ReadKeys("aws", map[string][]byte{"aws_access_key_id": []byte("\ufeffid\r\n"), "aws_secret_access_key": []byte("a/b+c\n")})
	if err != nil || keys != (Keys{ID: "id", Secret: "a/b+c"}) {
		t.Errorf("got %+v and %v", keys, err)
	}
	_, err = ReadKeys("aws", map[string][]byte{"aws_secret_access_key": []byte("# mine\nhunter2")})
	if err == nil || !strings.Contains(err.Error(), "has no aws_access_key_id") || !strings.Contains(err.Error(), "several lines") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestOldStreamOfAnotherAccountIsNotReplayed(t *testing.T) {
	now := time.Now()
	p := progress{Began: now.Add(-time.Hour), Created: now.Add(-48 * time.Hour), Shards: map[string]position{id(0): {After: "1"}}}
	newest := p.adopt(&layout{created: now.Add(-24 * time.Hour), shards: []shard{{id: id(0)}}}, "", now)
	if len(newest) != 1 || p.Shards[id(0)] != (position{Since: now}) {
		t.Errorf("%q start at the newest record, and the progress is %+v", newest, p)
	}
}
