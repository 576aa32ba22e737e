package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
)

// Each message of grpc.health.v1 has one field, number 1. These are its tags in a request and in an answer.
const serviceTag, statusTag = 0x0a, 0x08

// frameHeader is a flag for compression and a length.
const frameHeader = 5

var servingStatus = map[byte]string{0: "UNKNOWN", 1: "SERVING", 2: "NOT_SERVING", 3: "SERVICE_UNKNOWN"}

// health makes the one call by hand, as gRPC's library would double the sidecar's memory.
func (t *Target) health(ctx context.Context, port uint16, service string) error {
	message := append(binary.AppendUvarint([]byte{serviceTag}, uint64(len(service))), service...)
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/grpc.health.v1.Health/Check", port), bytes.NewReader(frame))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {userAgent}}
	transport := t.transport(ctx, port)
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	if err != nil {
		return err
	}
	said := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	if code := said("Grpc-Status"); code != "0" {
		return fmt.Errorf("the gRPC health call fails with code %q: %s", code, cmp.Or(said("Grpc-Message"), response.Status))
	}
	var status byte // a zero is left out
	if len(answer) >= frameHeader+2 && answer[frameHeader] == statusTag {
		status = answer[frameHeader+1]
	}
	if name := servingStatus[status]; name != "SERVING" {
		return fmt.Errorf("the gRPC health service answers %s", cmp.Or(name, servingStatus[0]))
	}
	return nil
}
